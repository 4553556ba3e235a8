"""Sample correlations of Gaussian data at a cost that does not grow with n.

Bartlett: the scatter matrix of n rows with covariance L L' is (L A)(L A)'. A is lower triangular,
with normals below the diagonal, and on it the roots of chi-squares with n - 1, ..., n - d degrees
of freedom.
"""

import numpy as np

from mcflow.arrays import Floats
from mcflow.kernels import kernel
from mcflow.statistics.pairwise.correlations import (
    centre,
    cholesky,
    from_upper,
    to_correlation,
    upper,
)

_LANES = 32
_MOST_FOR_LANES = 64


def lanes_for(d: int) -> int:
    """Replicates worked on side by side. Small matrices are too small for BLAS or for vectors."""
    return _LANES if d <= _MOST_FOR_LANES else 1


def fill_sample_correlations(factor: Floats, normals: Floats, chi2: Floats, out: Floats) -> None:
    """Fill `out` (replicates, m) from `normals` (tiles, m, lanes) and `chi2` (replicates, d)."""
    if normals.shape[-1] > 1:
        _side_by_side(factor, normals, chi2, out)
        return
    d = len(factor)
    bartlett = np.tril(from_upper(normals[..., 0], d))
    bartlett[:, range(d), range(d)] = np.sqrt(chi2)
    root = factor @ bartlett
    out[:] = upper(to_correlation(root @ root.mT))


@kernel(reorder=True)
def _side_by_side(factor: Floats, normals: Floats, chi2: Floats, out: Floats) -> None:
    """Each sum takes four terms at a pass, so the arrays end in three zeros."""
    tiles, m, lanes = normals.shape
    d = len(factor)
    padded, root = np.zeros((d, d + 3)), np.zeros((d, d + 3, lanes))
    column, scale, total = np.zeros((d + 3, lanes)), np.empty((d, lanes)), np.empty(lanes)
    for i in range(d):
        for k in range(d):
            padded[i, k] = factor[i, k]
    for tile in range(tiles):
        rows, pair = out[tile * lanes :], 0
        for j in range(d):
            for b in range(lanes):
                column[j, b] = np.sqrt(chi2[tile * lanes + b, j])
            for k in range(j + 1, d):
                for b in range(lanes):
                    column[k, b] = normals[tile, pair, b]
                pair += 1
            for i in range(j, d):
                for b in range(lanes):
                    root[i, j, b] = 0
                for k in range(j, i + 1, 4):
                    p, q, r, s = padded[i, k], padded[i, k + 1], padded[i, k + 2], padded[i, k + 3]
                    if p or q or r or s:
                        for b in range(lanes):
                            near = p * column[k, b] + q * column[k + 1, b]
                            root[i, j, b] += near + r * column[k + 2, b] + s * column[k + 3, b]
        for i in range(d - 1, -1, -1):
            pair = m - (d - i) * (d - i - 1) // 2
            for j in range(i, d):
                for b in range(lanes):
                    total[b] = 0
                for k in range(0, i + 1, 4):
                    for b in range(lanes):
                        for step in range(4):
                            total[b] += root[i, k + step, b] * root[j, k + step, b]
                if i == j:
                    for b in range(lanes):
                        scale[i, b] = 1 / np.sqrt(total[b])
                    continue
                for b in range(lanes):
                    rows[b, np.uint64(pair)] = total[b] * scale[i, b] * scale[j, b]
                pair += 1


def rows_with_correlation(correlation: Floats, normals: Floats) -> Floats:
    """Gaussian data given its sample correlations, up to each column's mean and scale.

    Whitened noise is a uniformly random frame, as the whitened data would be, and that frame is
    independent of the sample covariance.
    """
    centred = centre(normals)
    theirs, ours = np.linalg.cholesky(centred.mT @ centred), cholesky(correlation)
    return centred @ np.linalg.solve(theirs.mT, ours.mT)
