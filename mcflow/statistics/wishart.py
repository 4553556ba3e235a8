"""Sample correlations of Gaussian data at a cost that does not grow with n."""

import numpy as np

from mcflow.arrays import Floats
from mcflow.kernels import kernel


@kernel(reorder=True)
def fill_sample_correlations(factor: Floats, normals: Floats, chi2: Floats, out: Floats) -> None:
    """Bartlett: the scatter matrix of n rows with covariance L L' is (L A)(L A)'.

    A is lower triangular. For each replicate, `normals` holds its m entries below the diagonal,
    and `chi2` the squares of its diagonal, with n - 1, ..., n - d degrees of freedom.
    """
    replicates, d = chi2.shape
    bartlett, root, scale = np.zeros((d, d)), np.empty((d, d)), np.empty(d)
    for row in range(replicates):
        used = 0
        for i in range(d):
            for j in range(i):
                bartlett[i, j] = normals[row, used]
                used += 1
            bartlett[i, i] = np.sqrt(chi2[row, i])
        scatter = out[row]
        np.dot(factor, bartlett, root)
        np.dot(root, root.T, scatter)
        for i in range(d):
            scale[i] = 1 / np.sqrt(scatter[i, i])
        for i in range(d):
            for j in range(d):
                scatter[i, j] *= scale[i] * scale[j]


def rows_with_correlation(correlation: Floats, normals: Floats) -> Floats:
    """Gaussian data given its sample correlations, up to each column's mean and scale.

    Whitened noise is a uniformly random frame, as the whitened data would be, and that frame is
    independent of the sample covariance.
    """
    centred = normals - normals.mean(axis=-2, keepdims=True)
    theirs, ours = np.linalg.cholesky(centred.mT @ centred), np.linalg.cholesky(correlation)
    return centred @ np.linalg.solve(theirs.mT, ours.mT)
