"""Bounds on the FDR of BH, each with the conditions under which it is proved.

Every bound is a function of (alpha, m, m0) that broadcasts over arrays and xarray coordinates.
Theorems are numbered as in Roux's thesis (2018).
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from mcflow.arrays import Bools, Floats
from mcflow.covariance.conditional import residual_variances
from mcflow.covariance.dense import dense_root
from mcflow.errors import InputError
from mcflow.inputs.types import Numbers
from mcflow.kernels import kernel
from mcflow.procedures.stepwise import harmonic


def independent(alpha: Numbers, m: Numbers, m0: Numbers) -> Numbers:
    """alpha m0 / m, for p-values that are independent or PRDS on the nulls (Theorem 3.5).

    The level is `alpha`, and `m0` of the `m` hypotheses are null.

    Example:
        >>> from mcflow.conjecture import bounds
        >>> print(round(bounds.independent(0.05, 100, 80), 4))
        0.04
    """
    return alpha * m0 / m


def reiner(alpha: Numbers, m: Numbers, m0: Numbers) -> Numbers:
    """Reiner's bound: correlation 1 among the nulls and among equal non-nulls (Proposition 4.4).

    The level is `alpha`, and `m0` of the `m` hypotheses are null.

    Example:
        >>> from mcflow.conjecture import bounds
        >>> print(round(bounds.reiner(0.05, 100, 80), 4))
        0.044
    """
    return independent(alpha, m, m0) * (1 + (1 - m0 / m) / 2)


def cohen(alpha: Numbers, m: Numbers, m0: Numbers) -> Numbers:
    """Cohen's bound, for two-sided Gaussian tests whose every correlation is 1 (Proposition 4.1).

    The level is `alpha`, and `m0` of the `m` hypotheses are null.

    Example:
        >>> from mcflow.conjecture import bounds
        >>> print(round(bounds.cohen(0.05, 100, 80), 4))
        0.0444
    """
    return independent(alpha, m, m0) * (1 + (harmonic(m) - harmonic(m0)) / 2)


def cohen_2(alpha: Numbers, m: Numbers, m0: Numbers) -> Numbers:
    """Cohen's second bound, for nulls whose p-values are all equal (Proposition 4.2).

    The level is `alpha`, and `m0` of the `m` hypotheses are null.

    Example:
        >>> from mcflow.conjecture import bounds
        >>> print(round(bounds.cohen_2(0.05, 100, 80), 4))
        0.0489
    """
    return independent(alpha, m, m0) * (1 + harmonic(m) - harmonic(m0))


def lei(alpha: Numbers, m: Numbers, m0: Numbers) -> Numbers:
    """Lei's bound, for two-sided Gaussian tests with one factor.

    The level is `alpha`, and `m0` of the `m` hypotheses are null.

    Example:
        >>> from mcflow.conjecture import bounds
        >>> print(round(bounds.lei(0.05, 100, 80), 4))
        0.1003
    """
    excess = (1 - alpha) / 2 - special.ndtri(alpha / 2) / math.sqrt(2 * math.pi)
    return alpha * (1 + m0 / m * excess)


def benjamini_yekutieli(alpha: Numbers, m: Numbers, m0: Numbers) -> Numbers:
    """Benjamini and Yekutieli's bound, for any dependence (Theorem 3.6).

    The level is `alpha`, and `m0` of the `m` hypotheses are null.

    Example:
        >>> from mcflow.conjecture import bounds
        >>> print(round(bounds.benjamini_yekutieli(0.05, 100, 80), 4))
        0.2075
    """
    return independent(alpha, m, m0) * harmonic(m)


def partly_prds(alpha: Numbers, m: Numbers, m0: Numbers, prds: Numbers) -> Numbers:
    """The bound when the p-values are PRDS on `prds` of the nulls (Theorem 3.8).

    The level is `alpha`, and `m0` of the `m` hypotheses are null.

    Example:
        >>> from mcflow.conjecture import bounds
        >>> print(round(bounds.partly_prds(0.05, 100, 80, 78), 4))
        0.0442
    """
    return independent(alpha, m, prds) + benjamini_yekutieli(alpha, m, m0 - prds)


def most_nulls_without_prds(m: Numbers, m0: Numbers) -> Numbers:
    """How many of `m0` nulls, among `m` >= 2 tests, may lack PRDS if FDR <= alpha (Corollary 3.1).

    Example:
        >>> from mcflow.conjecture import bounds
        >>> print(round(bounds.most_nulls_without_prds(100, 80), 4))
        4.0
    """
    return np.floor((m - m0) / (harmonic(m) - 1) + 1e-9)


def given_sigma(covariance: ArrayLike, alpha: float, is_null: ArrayLike = True) -> float:
    """Ghosh and Sarkar's bound (arXiv:2608.21267), for two-sided z tests.

    Args:
        covariance: Of the statistics.
        alpha: The level.
        is_null: Which hypotheses are null. The default is all.

    Example:
        >>> from mcflow.conjecture import bounds
        >>> print(round(bounds.given_sigma([[1, 0.5], [0.5, 1]], 0.05), 4))
        0.0585
    """
    m = len(matrix := _square(covariance))
    deviations = np.sqrt(residual_variances(dense_root(matrix, m)))
    log_tails = special.log_ndtr(special.ndtri(alpha / 2) / deviations) - math.log(m)
    return float(
        np.sum(2 * special.ndtr(deviations * special.ndtri_exp(log_tails)) * np.asarray(is_null))
    )


class Bound(NamedTuple):
    value: Callable[[Any, Any, Any], Any]
    conditions: str


BOUNDS = {
    "independent": Bound(independent, "p-values independent or PRDS on the nulls (Theorem 3.5)"),
    "reiner": Bound(
        reiner,
        "two-sided Gaussian; equal non-null means; correlation 1 among the nulls and among the"
        " non-nulls (Proposition 4.4)",
    ),
    "cohen": Bound(cohen, "two-sided Gaussian; every correlation is 1 (Proposition 4.1)"),
    "cohen_2": Bound(cohen_2, "the nulls' p-values are all equal (Proposition 4.2)"),
    "lei": Bound(lei, "two-sided Gaussian with one factor (Lei, 2026, a preprint)"),
    "benjamini_yekutieli": Bound(benjamini_yekutieli, "any dependence (Theorem 3.6)"),
}


def is_mtp2(covariance: ArrayLike, *, two_sided: bool = True, tolerance: float = 1e-10) -> Bools:
    """Whether abs(X) is MTP2 for centred Gaussian X, so that Simes's inequality holds.

    For that, some change of signs must leave no positive entry off the diagonal of the inverse
    (Theorem 4.1). For X, the inverse itself must have none.

    Args:
        covariance: Of X. Matrices may be stacked: (..., m, m).
        two_sided: False asks about X, and not its size.
        tolerance: Partial correlations this near to 0 count as 0.

    Example:
        >>> from mcflow.conjecture import bounds
        >>> print(bounds.is_mtp2([[1, -0.5], [-0.5, 1]]))
        True
    """
    matrices = _square(covariance)
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        raise InputError("the MTP2 test needs a positive definite covariance") from None
    inverses = np.linalg.inv(matrices).reshape(-1, *matrices.shape[-2:])
    return _signs_exist(inverses, two_sided, tolerance).reshape(matrices.shape[:-2])[()]


def prds_nulls(covariance: ArrayLike, is_null: ArrayLike, *, two_sided: bool = True) -> Bools:
    """The nulls on which the p-values of Gaussian statistics are known to be PRDS.

    One-sided, these are the nulls with no negative correlation (Example 3.6), and no others.
    Two-sided, the test is sufficient only: the null belongs to a set of nulls that is independent
    of all else and whose sizes are MTP2.

    Args:
        covariance: Of the statistics.
        is_null: Which hypotheses are null.
        two_sided: Of the tests.

    Example:
        >>> from mcflow.conjecture import bounds
        >>> bounds.prds_nulls([[1, 0.5], [0.5, 1]], [True, False], two_sided=False).tolist()
        [True, False]
    """
    from scipy.sparse.csgraph import connected_components

    matrix, is_null = _square(covariance), np.asarray(is_null, bool)
    if matrix.ndim != 2 or is_null.shape != matrix.shape[:1]:
        raise InputError("is_null needs one entry for each row of one covariance")
    if not two_sided:
        return is_null & (matrix >= 0).all(axis=1)
    count, parts = connected_components(matrix != 0, directed=False)
    known = np.zeros(len(matrix), bool)
    for members in (np.flatnonzero(parts == part) for part in range(count)):
        if is_null[members].all():
            part = matrix[np.ix_(members, members)]
            rank = np.linalg.matrix_rank(part, hermitian=True)
            known[members] = rank == 1 or (rank == len(part) and is_mtp2(part))
    return known


def _square(covariance: Any) -> Floats:
    matrices = np.asarray(covariance, float)
    if matrices.ndim < 2 or matrices.shape[-1] != matrices.shape[-2]:
        raise InputError(f"a covariance is square, not of shape {matrices.shape}")
    if not (np.isfinite(matrices).all() and np.allclose(matrices, matrices.swapaxes(-1, -2))):
        raise InputError("a covariance is finite and symmetric")
    return matrices


@kernel
def _signs_exist(inverses: Floats, may_flip: bool, tolerance: float) -> Bools:
    """Each non-zero entry fixes one sign from another: follow them, and look for a conflict."""
    count, m, _ = inverses.shape
    found, signs, queue = np.ones(count, np.bool_), np.empty(m), np.empty(m, np.int64)
    for index in range(count):
        signs[:] = 0
        done = queued = 0
        for start in range(m):
            if signs[start] == 0:
                signs[start], queue[queued], queued = 1, start, queued + 1
            while done < queued:
                i, done = queue[done], done + 1
                for j in range(m):
                    entry = inverses[index, i, j]
                    scale = inverses[index, i, i] * inverses[index, j, j]
                    if j == i or entry * entry <= tolerance * tolerance * scale:
                        continue
                    if signs[j] == 0:
                        signs[j] = -signs[i] if may_flip and entry > 0 else signs[i]
                        queue[queued], queued = j, queued + 1
                    found[index] &= signs[i] * signs[j] * entry < 0
    return found
