"""What is left of each statistic's variance once all the others are known."""

import numpy as np

from mcflow.arrays import Floats
from mcflow.covariance.roots import Ar1Root, BandRoot, BlockRoot, DifferenceRoot, FactorRoot, Root
from mcflow.kernels import kernel

LEAST = 1e-8
"""It stands for 0, where Sigma is singular."""


def residual_variances(root: Root) -> Floats:
    """One over the diagonal of Sigma's inverse, which is not formed if Sigma has a structure."""
    return np.clip(_residual_variances(root), LEAST, 1)


def _residual_variances(root: Root) -> Floats:
    m = root.m
    if type(root) is Root or m == 1:
        return np.ones(m)
    if isinstance(root, DifferenceRoot):
        return np.zeros(m)
    if isinstance(root, BlockRoot):
        others = np.minimum(m - np.arange(m) // root.size * root.size, root.size) - 1
        return 1 - others * root.rho**2 / np.maximum(1 + (others - 1) * root.rho, LEAST)
    if isinstance(root, Ar1Root):
        return (1 - root.rho**2) / np.r_[1, np.full(m - 2, 1 + root.rho**2), 1]
    if isinstance(root, BandRoot):
        return 1 / _inverse_diagonal(root.bands)
    if isinstance(root, FactorRoot):
        own = np.maximum(1 - np.sum(root.loadings**2, axis=1), LEAST)
        stacked = np.vstack([root.loadings / np.sqrt(own)[:, None], np.eye(root.width - m)])
        return own / (1 - np.sum(np.linalg.qr(stacked).Q[:m] ** 2, axis=1))
    eigenvalues, vectors = np.linalg.eigh(root.matrix())
    return 1 / (vectors**2 @ (1 / np.maximum(eigenvalues, LEAST / m)))


@kernel
def _inverse_diagonal(bands: Floats) -> Floats:
    """Takahashi's recursion, which needs only those entries of the inverse within the band."""
    width, m = bands.shape
    inverse = np.zeros((m, width))
    for i in range(m - 1, -1, -1):
        reach, pivot = min(width, m - i), max(bands[0, i], LEAST)
        for lag in range(reach - 1, -1, -1):
            total = (lag == 0) / pivot
            for k in range(1, reach):
                total -= bands[k, i] * inverse[i + min(k, lag), abs(k - lag)]
            inverse[i, lag] = total / pivot
    return inverse[:, 0].copy()
