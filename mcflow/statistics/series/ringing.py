"""The variance that a high-pass filter adds by ringing at both ends of a recording.

The ringing has one shape in every region, so two regions correlate through it by chance far more
than their spectra suggest. Where it is seen, each end counts as a single observation.
"""

import numpy as np
from scipy import special

from mcflow.arrays import Bools, Floats
from mcflow.statistics.pairwise.correlations import pairs, upper
from mcflow.statistics.series.spectra import band_edges

_PARTS = 8
_PINNED = 0.4
"""The ends are pinned if their variance is below this share of the whole, and not by chance."""
_RAMP = 0.3
"""The allowance comes in by degrees, as the ends exceed the middle by up to this share."""


def ringing_variances(in_time: list[Floats], cosines: Floats, starts: Bools) -> Floats:
    """Shape (replicates, m); the arguments are as in `effective_sizes`."""
    replicates, _, d = cosines.shape
    added = np.zeros((replicates, d * (d - 1) // 2))
    for k, series in enumerate(in_time[0]):
        if weight := _evidence_of_ringing(series, cosines[k], starts[k]):
            added[k] = weight * _strays(in_time[-1][k])[0]
    return added


def _evidence_of_ringing(series: Floats, cosines: Floats, starts: Bools) -> float:
    """From 0 to 1."""
    n, d = series.shape
    # Run both ways with the usual odd padding, a high-pass filter pins both ends near 0.
    at_ends = n * np.mean(series[[0, -1]] ** 2)
    if at_ends < min(_PINNED, special.chdtri(2 * d, 0.98) / (2 * d)):
        return 1
    edges = band_edges(starts)
    if np.argmax(np.add.reduceat((cosines**2).sum(axis=1), edges[:-1]) / np.diff(edges)) == 0:
        return 0  # the lowest frequencies are the strongest
    ends, middle = _strays(series)
    by_chance = 1 + 2 * np.sqrt(2 / len(ends))
    return np.clip((ends.sum() / (middle.sum() + 1e-30) - by_chance) / _RAMP, 0, 1)


def _strays(rows: Floats) -> tuple[Floats, Floats]:
    """The squared pull on each pair's correlation of the two end parts, and of two average ones."""
    first, second = pairs(rows.shape[1])
    r = upper(rows.T @ rows).clip(-0.9999, 0.9999)
    pulls = []
    for part in np.array_split(rows, _PARTS):
        cross = part.T @ part
        energy = (cross.diagonal()[first] + cross.diagonal()[second]) / 2
        pulls.append(((upper(cross) - r * energy) / (1 - r**2)) ** 2 * _PARTS / (_PARTS - 1))
    return pulls[0] + pulls[-1], 2 * np.mean(pulls[1:-1], axis=0)
