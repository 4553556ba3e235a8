"""Series in the cosine basis, and the bands of frequency over which their spectra are flat.

The cosine coefficients of a stationary series are close to independent, with the spectrum for
variance, and a drift leaks far less between them than between Fourier coefficients. Within a flat
band they are as good as independent rows.
"""

import numpy as np
from scipy import fft, special

from mcflow.arrays import Bools, Floats, Ints
from mcflow.kernels import kernel

# What halving a band must gain, in standard deviations of the gain on white noise. Needless bands
# cost power and missed ones cost validity: so ask much for the first cut, and little after it.
_FIRST_CUT = 2.0
_LATER_CUTS = 0.5
_ROUNDING = 1e-20


def cosine_rows(centred: Floats) -> Floats:
    """The n - 1 coefficients of centred series (..., n, d); they have the same correlations."""
    return fft.dct(centred, axis=-2, norm="ortho")[..., 1:, :]


def band_starts(rows: Floats) -> Bools:
    """Whether each of the cosine rows (replicates, n, d) starts a band; shape (replicates, n).

    All regions share the bands, which are the dyadic partition of best penalised likelihood.
    """
    replicates, n, d = rows.shape
    depth = (n - 1).bit_length()
    edges = np.arange(2**depth + 1) * n >> depth
    sizes = np.diff(edges)  # 0 or 1
    tree, counts = np.ones((replicates, 2 ** (depth + 1), d)), np.zeros(2 ** (depth + 1), int)
    tree[:, 2**depth :], counts[2**depth :] = 0, sizes
    tree[:, 2**depth + np.flatnonzero(sizes)] = rows**2 + _ROUNDING
    _sum_children(tree, counts)
    tree[:, counts == 0] = 1
    # -2 log likelihood of a flat spectrum in each band, less its mean on white noise.
    logs = np.log(tree, out=tree) @ np.ones(d)
    deviance = counts * (logs - d * special.digamma(np.maximum(counts, 1) / 2))
    starts = np.zeros((replicates, n + 1), bool)
    _prune(deviance, edges, np.sqrt(2 * d), starts)
    return starts[:, :n]


@kernel
def _sum_children(tree: Floats, counts: Ints) -> None:
    """Node k has the children 2k and 2k + 1."""
    for node in range(len(counts) // 2 - 1, 0, -1):
        counts[node] = counts[2 * node] + counts[2 * node + 1]
        for one in tree:
            for i in range(one.shape[1]):
                one[node, i] = one[2 * node, i] + one[2 * node + 1, i]


@kernel
def _prune(deviance: Floats, edges: Ints, unit: float, starts: Bools) -> None:
    leaves = len(edges) - 1
    is_halved = np.zeros(leaves, np.bool_)
    for k in range(len(starts)):
        for penalty in (_FIRST_CUT, _LATER_CUTS):
            least = deviance[k].copy()
            for node in range(leaves - 1, 0, -1):
                halved = least[2 * node] + least[2 * node + 1] + penalty * unit
                is_halved[node], least[node] = halved < least[node], min(halved, least[node])
            if not is_halved[1]:
                break
        starts[k, 0], width = True, 2 * leaves
        for node in range(1, leaves):
            width >>= node & (node - 1) == 0
            is_halved[node] &= node == 1 or is_halved[node // 2]
            if is_halved[node]:
                starts[k, edges[node * width - leaves + width // 2]] = True


def band_edges(starts: Bools) -> Ints:
    """The rows at which one replicate's bands start, and then the end of the last."""
    return np.append(np.flatnonzero(starts), len(starts))


def usual_power(power: Floats) -> float:
    """The power at the frequencies that hold the energy, bar the very few that a drift fills."""
    place = max(len(power) - 1 - max(3, len(power) // 33), 0)
    return min(power @ power / power.sum(), np.partition(power, place)[place])
