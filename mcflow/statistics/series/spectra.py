"""Series in the cosine basis, and the bands of frequency over which their spectra are flat.

The cosine coefficients of a stationary series are close to independent, with the spectrum for
variance, and a drift leaks far less between them than between Fourier coefficients. Within a flat
band they are as good as independent rows.
"""

import numpy as np
from scipy import fft, special

from mcflow.arrays import Bools, Floats, Ints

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
    energy = np.zeros((replicates, 2**depth, d))
    energy[:, sizes == 1] = rows**2 + _ROUNDING
    penalties = np.sqrt(2 * d) * np.array([_FIRST_CUT, _LATER_CUTS])[:, None, None]

    least, is_halved = np.stack([_deviance(energy, sizes)] * 2), []
    for _ in range(depth):
        energy, sizes = energy[:, ::2] + energy[:, 1::2], sizes[::2] + sizes[1::2]
        whole, halved = _deviance(energy, sizes), least[..., ::2] + least[..., 1::2] + penalties
        is_halved.append(halved < whole)
        least = np.minimum(whole, halved)

    starts = np.zeros((replicates, n + 1), bool)
    starts[:, 0] = True
    is_open = is_halved[-1][0]
    for level, (_, halves) in enumerate(reversed(is_halved)):
        is_open, step = is_open & halves, 2 ** (depth - level)
        replicate, band = np.nonzero(is_open)
        starts[replicate, edges[band * step + step // 2]] = True
        is_open = is_open.repeat(2, axis=1)
    return starts[:, :n]


def _deviance(energy: Floats, sizes: Ints) -> Floats:
    """-2 log likelihood of a flat spectrum in each band, less its mean on white noise."""
    half = np.maximum(sizes, 1) / 2
    logs = np.log(energy + (sizes == 0)[:, None]).sum(axis=-1)
    return sizes * (logs - energy.shape[-1] * special.digamma(half))


def band_edges(starts: Bools) -> Ints:
    """The rows at which one replicate's bands start, and then the end of the last."""
    return np.append(np.flatnonzero(starts), len(starts))
