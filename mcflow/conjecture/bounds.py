"""Bounds on the FDR of BH, each with the conditions under which it is proved.

Every bound is a function of (alpha, m, m0) that broadcasts over arrays and xarray coordinates.
Theorems are numbered as in Roux's thesis (2018).
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from mcflow.arrays import Bools, Floats
from mcflow.covariance.conditional import residual_variances
from mcflow.covariance.dense import dense_root
from mcflow.errors import InputError
from mcflow.kernels import kernel
from mcflow.procedures.stepwise import harmonic


def independent(alpha: Any, m: Any, m0: Any) -> Any:
    return alpha * m0 / m


def reiner(alpha: Any, m: Any, m0: Any) -> Any:
    return independent(alpha, m, m0) * (1 + (1 - m0 / m) / 2)


def cohen(alpha: Any, m: Any, m0: Any) -> Any:
    return independent(alpha, m, m0) * (1 + (harmonic(m) - harmonic(m0)) / 2)


def cohen_2(alpha: Any, m: Any, m0: Any) -> Any:
    return independent(alpha, m, m0) * (1 + harmonic(m) - harmonic(m0))


def lei(alpha: Any, m: Any, m0: Any) -> Any:
    excess = (1 - alpha) / 2 - special.ndtri(alpha / 2) / math.sqrt(2 * math.pi)
    return alpha * (1 + m0 / m * excess)


def benjamini_yekutieli(alpha: Any, m: Any, m0: Any) -> Any:
    return independent(alpha, m, m0) * harmonic(m)


def partly_prds(alpha: Any, m: Any, m0: Any, prds: Any) -> Any:
    """Theorem 3.8: the bound when the p-values are PRDS on `prds` of the m0 nulls."""
    return independent(alpha, m, prds) + benjamini_yekutieli(alpha, m, m0 - prds)


def most_nulls_without_prds(m: Any, m0: Any) -> Any:
    """Corollary 3.1: FDR <= alpha if PRDS fails on at most this many nulls (m >= 2)."""
    return np.floor((m - m0) / (harmonic(m) - 1) + 1e-9)


def given_sigma(covariance: Any, alpha: float, is_null: Any = True) -> float:
    """Ghosh and Sarkar's bound (arXiv:2608.21267) for two-sided z tests with this covariance."""
    m = len(matrix := _square(covariance))
    deviations = np.sqrt(residual_variances(dense_root(matrix, m)))
    log_tails = special.log_ndtr(special.ndtri(alpha / 2) / deviations) - math.log(m)
    return float(np.sum(2 * special.ndtr(deviations * special.ndtri_exp(log_tails)) * is_null))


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


def is_mtp2(covariance: Any, *, two_sided: bool = True, tolerance: float = 1e-10) -> Any:
    """Whether |X|, or X if not `two_sided`, is MTP2 for X ~ N(0, covariance).

    For |X| (Theorem 4.1), some change of signs must leave no positive entry off the diagonal of
    the inverse; for X, the inverse itself must have none. Matrices may be stacked: (..., m, m).
    Partial correlations within `tolerance` of 0 count as 0.
    """
    matrices = _square(covariance)
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        raise InputError("the MTP2 test needs a positive definite covariance") from None
    inverses = np.linalg.inv(matrices).reshape(-1, *matrices.shape[-2:])
    return _signs_exist(inverses, two_sided, tolerance).reshape(matrices.shape[:-2])[()]


def prds_nulls(covariance: Any, is_null: Any, *, two_sided: bool = True) -> Bools:
    """The nulls on which the p-values of X ~ N(mu, covariance) are known to be PRDS.

    One-sided, these are the nulls with no negative correlation (Example 3.6), and no others.
    Two-sided, the test is sufficient only: the null belongs to a set of nulls that is independent
    of all else and whose sizes are MTP2.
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
