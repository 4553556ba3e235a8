"""The FDR of BH in a block one-factor model as all sizes grow in proportion.

Given Z the share G(t) of p-values below t is no longer random, and BH's threshold tends to the
largest t with alpha G(t) >= t. The FDR tends to alpha E[G0(t) / t], G0 being the nulls' part of G.
Where t is 0, the ratio is taken at its limit: 0, save for nulls that ignore the factor.
"""

from typing import Literal, NamedTuple

import numpy as np

from mcflow.arrays import Bools, Floats
from mcflow.conjecture.exact import Settings, one_factor_groups
from mcflow.conjecture.exact.factor_integral import normal_density
from mcflow.conjecture.exact.quadrature import integrate
from mcflow.contracts import Law
from mcflow.errors import InputError
from mcflow.inputs import defaults
from mcflow.inputs.types import Blocks
from mcflow.models.groups import Groups

_HIGHEST_CUTOFF = 37.0
_TOLERANCE = 1e-7


class Limit(NamedTuple):
    """What `limit_fdr` returns."""

    value: float
    error: float


def limit_fdr(
    model: Blocks | Law | Groups,
    alpha: float = defaults.ALPHA,
    *,
    sided: Literal["two", "one"] | None = None,
) -> Limit:
    """The limit of BH's FDR as all blocks grow in proportion.

    `model`, `alpha` and `sided` are as for `exact_fdr`.

    Example:
        >>> round(mcflow.limit_fdr([(80, 0, 0), (20, 3, 0)], alpha=0.1).value, 4)
        0.08
    """
    alpha = Settings(alpha=alpha).alpha
    groups = one_factor_groups(model, alpha, sided)
    if groups.law.df < np.inf:
        raise InputError("the limit is for z statistics")
    reach = float(np.ceil(groups.law.score(np.array(alpha * _TOLERANCE / 100))))

    def with_grid(points: int) -> tuple[float, float]:
        def integrand(z: Floats) -> Floats:
            chunks = np.array_split(z, 1 + len(z) * len(groups.sizes) // 1000)
            ratios = np.concatenate([_ratio(groups, alpha, chunk, points) for chunk in chunks])
            return alpha * ratios * normal_density(z)

        edges = np.arange(-reach, reach + 0.5)
        value, error = integrate(integrand, edges, np.array([alpha * _TOLERANCE]), order=4)
        return float(value[0]), float(error[0])

    # A grid can step over a place where alpha G only just reaches t; a coarser one shows the cost.
    (value, error), (coarse, _) = with_grid(1000), with_grid(400)
    return Limit(value, error + abs(value - coarse))


def _ratio(groups: Groups, alpha: float, z: Floats, points: int) -> Floats:
    """G0(t) / t at BH's threshold."""
    shares, centres = groups.sizes / groups.m, groups.centres(z[:, None, None])

    def passes(cutoffs: Floats) -> Bools:
        below = np.tensordot(shares, groups.chances(centres, cutoffs), 1)
        return alpha * below >= groups.law.p_value(cutoffs)

    lowest = float(groups.law.score(np.array(alpha))) - 1e-9
    grid = lowest + (_HIGHEST_CUTOFF - lowest) * np.linspace(0, 1, points) ** 2
    steps = np.abs(centres[groups.spreads == 0, :, 0].T) - 1e-12  # where G jumps
    cutoffs = np.column_stack([np.tile(grid, (len(z), 1)), steps.clip(lowest, _HIGHEST_CUTOFF)])
    cutoffs.sort(axis=1)
    first = passes(cutoffs).argmax(axis=1, keepdims=True)  # 0 if none does
    low, high = np.take_along_axis(cutoffs, first - 1, 1), np.take_along_axis(cutoffs, first, 1)
    for _ in range(30):
        middle = (low + high) / 2
        passed = passes(middle)
        low, high = np.where(passed, low, middle), np.where(passed, middle, high)
    nulls = np.tensordot(shares * groups.is_null, groups.chances(centres, high), 1)
    independent = shares[groups.is_null & (groups.means == 0) & (groups.spreads == 1)].sum()
    return np.where(first > 0, nulls / groups.law.p_value(high), independent)[:, 0]
