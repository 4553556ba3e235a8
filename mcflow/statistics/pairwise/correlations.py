"""Sample and partial correlations. Data has shape (..., n, d); pairs i < j run row by row."""

from functools import lru_cache

import numpy as np

from mcflow.arrays import Floats, Ints


@lru_cache(maxsize=4)
def pairs(d: int) -> tuple[Ints, Ints]:
    """The two ends of each of the hypotheses about `d` variables, of which there are d (d - 1) / 2.

    Example:
        >>> mcflow.statistics.pairs(3)
        (array([0, 0, 1]), array([1, 2, 2]))
    """
    first, second = np.triu_indices(d, 1)
    return first, second


def upper(matrix: Floats) -> Floats:
    """The entry of each pair of a `matrix`, of shape (..., m).

    Example:
        >>> mcflow.statistics.upper(np.array([[1, 0.5], [0.5, 1]])).tolist()
        [0.5]
    """
    d = matrix.shape[-1]
    first, second = pairs(d)
    return np.take(matrix.reshape(*matrix.shape[:-2], d * d), first * d + second, axis=-1)


def from_upper(values: Floats, d: int) -> Floats:
    """The symmetric matrices of size `d`, with a unit diagonal, whose pairs hold `values`.

    Example:
        >>> mcflow.statistics.from_upper(np.array([0.5]), 2).tolist()
        [[1.0, 0.5], [0.5, 1.0]]
    """
    padded = np.concatenate([values, np.ones((*values.shape[:-1], 1))], axis=-1)
    return np.take(padded, _pair_numbers(d), axis=-1)


@lru_cache(maxsize=4)
def _pair_numbers(d: int) -> Ints:
    """The pair that each entry of a matrix belongs to; m on the diagonal."""
    first, second = pairs(d)
    numbers = np.full((d, d), len(first))
    numbers[first, second] = numbers[second, first] = np.arange(len(first))
    return numbers


def cholesky(correlation: Floats) -> Floats:
    """The lower factor. A ridge too small to show in any statistic admits singular matrices."""
    return np.linalg.cholesky(correlation + 1e-10 * np.eye(correlation.shape[-1]))


def centre(data: Floats) -> Floats:
    n = data.shape[-2]
    return data - np.ones((1, n)) @ data / n  # `mean` is several times slower on short rows


def standardise(data: Floats) -> Floats:
    """The columns of `data` with mean 0 and mean square 1. None may be flat.

    Example:
        >>> mcflow.statistics.standardise(np.array([[1.0], [5.0]])).tolist()
        [[-1.0], [1.0]]
    """
    centred = centre(data)
    squares = np.einsum("...ki,...ki->...i", centred, centred)
    centred *= np.sqrt(data.shape[-2] / squares)[..., None, :]
    return centred


def to_correlation(covariance: Floats) -> Floats:
    scale = np.diagonal(covariance, axis1=-2, axis2=-1) ** -0.5
    return covariance * scale[..., :, None] * scale[..., None, :]


def correlation_matrix(data: Floats) -> Floats:
    """The sample correlations of `data`, which has the shape (..., rows, d).

    Example:
        >>> data = np.array([[0, 1.0], [1, 3], [2, 5]])
        >>> mcflow.statistics.correlation_matrix(data).round(9).tolist()
        [[1.0, 1.0], [1.0, 1.0]]
    """
    centred = centre(data)
    return to_correlation(centred.mT @ centred)


def dual_matrix(correlation: Floats) -> Floats:
    """The inverse of `correlation`, scaled: off the diagonal, minus the partial correlations.

    Example:
        >>> mcflow.statistics.dual_matrix(np.array([[1, 0.5], [0.5, 1]])).round(9).tolist()
        [[1.0, -0.5], [-0.5, 1.0]]
    """
    return to_correlation(np.linalg.inv(correlation))


def residuals(data: Floats) -> Floats:
    """The standardised residual of each column of `data` on all the others; its rank must be d.

    Their correlation matrix is `dual_matrix` of the data's. So a test of partial correlations
    is a test of the correlations of the residuals, with the sign changed.

    Example:
        >>> mcflow.statistics.residuals(np.random.default_rng(0).random((9, 3))).std(axis=0)
        array([1., 1., 1.])
    """
    standard = standardise(data)
    return standardise(standard @ np.linalg.inv(standard.mT @ standard))


def effective_regions(standard: Floats) -> float:
    """How many independent columns (n, d) are worth: d^2 over their sum of squared correlations,
    less what chance adds to it."""
    n, d = standard.shape
    cross = standard.T @ standard if d <= n else standard @ standard.T
    return d**2 / max(d, np.vdot(cross, cross) / n**2 - d * (d - 1) / n)
