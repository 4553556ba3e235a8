"""A covariance given entry by entry: checked, standardised and factored."""

import logging
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from mcflow.arrays import Floats
from mcflow.covariance.roots import DenseRoot
from mcflow.errors import InputError

log = logging.getLogger(__name__)

MAX_DENSE = 10_000
ROUNDING_NOISE = 1e-9
LEAST_PIVOT = 1e-3


def check_dense_size(m: int) -> None:
    if m > MAX_DENSE:
        raise InputError(
            f"m = {m:,} is past the limit of {MAX_DENSE:,} for a dense covariance;"
            " a structured family has no such limit"
        )


def dense_root(matrix: ArrayLike, m: int, repair: float = 0.0) -> DenseRoot:
    """Cholesky's factor, or near a singular Sigma the symmetric root. Unlike a basis of
    eigenvectors, each is unique and continuous. `repair` is how far an entry may be moved, beyond
    what rounding explains."""
    sigma = np.asarray(matrix, float)
    if sigma.shape != (m, m):
        raise InputError(f"the covariance has shape {sigma.shape}, but m = {m}")
    correlation, slack = _standardised(sigma, repair)
    deviations = np.sqrt(sigma.diagonal())
    with suppress(np.linalg.LinAlgError):
        lower = np.linalg.cholesky(correlation)
        if lower.diagonal().min() > LEAST_PIVOT:
            return DenseRoot(m, lower, deviations=deviations)
    eigenvalues, vectors = np.linalg.eigh(correlation)
    rows = (vectors * np.sqrt(np.maximum(eigenvalues, 0))) @ vectors.T
    rows /= np.linalg.norm(rows, axis=0)
    if eigenvalues[0] < -ROUNDING_NOISE * m:
        moved = np.abs(rows.T @ rows - correlation).max()
        # Rounding errors that are unrelated shift an eigenvalue by about 0.6 sqrt(m) units.
        if moved > max(slack, repair) and eigenvalues[0] < -slack * np.sqrt(m):
            raise InputError(
                "the covariance is not positive semi-definite: as a correlation matrix it has the"
                f" eigenvalue {eigenvalues[0]:.3g}. The key `repair` lets a matrix's entries move;"
                f" this one's would by up to {moved:.2g}"
            )
        log.warning("The covariance was not quite valid; moved its entries by up to %.1g.", moved)
    return DenseRoot(m, rows.T, deviations=deviations)


def _standardised(sigma: Floats, repair: float) -> tuple[Floats, float]:
    """The correlation matrix, and how far the rounding of the input may have moved an entry."""
    if not np.isfinite(sigma).all():
        i, j = np.argwhere(~np.isfinite(sigma))[0] + 1
        raise InputError(f"the covariance has no number in row {i}, column {j}")
    variances = np.diag(sigma)
    if variances.min() <= 0:
        row = variances.argmin() + 1
        raise InputError(f"the covariance has the variance {variances.min():g} in row {row}")
    if np.abs(variances - 1).max() > ROUNDING_NOISE:
        log.warning("The covariance's diagonal is not 1; standardised it to a correlation matrix.")
    correlation = sigma / np.sqrt(np.outer(variances, variances))
    # Single precision is a rounding too. Past 2%, a repair would be another matrix.
    slack = min(max(_last_decimal(sigma) / variances.min(), 1e-6), 0.02)
    asymmetry = np.abs(correlation - correlation.T)
    if asymmetry.max() > max(slack, repair) * (1 + ROUNDING_NOISE):
        i, j = np.unravel_index(asymmetry.argmax(), sigma.shape)
        raise InputError(
            f"the covariance is not symmetric: row {i + 1}, column {j + 1} has {sigma[i, j]:g},"
            f" but row {j + 1}, column {i + 1} has {sigma[j, i]:g}"
        )
    return (correlation + correlation.T) / 2, slack


def _last_decimal(sigma: Floats) -> float:
    """The unit that the large entries were rounded to, be it by decimals or by significant digits.
    One decimal is taken as typed, and exact."""
    large = abs(sigma).max() / 10
    for decimals in range(1, 7):
        rounded = (np.isclose(row, row.round(decimals), 0, 1e-12) for row in sigma)
        exempt = (abs(row) < large * (decimals > 1) for row in sigma)
        if all((ours | small).all() for ours, small in zip(rounded, exempt, strict=True)):
            return 10.0**-decimals if decimals > 1 else 0.0
    return 0.0
