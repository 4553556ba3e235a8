"""What a filter leaves at both ends of a recording.

The ringing has one shape in every region, so two regions correlate through it by chance far more
than their spectra suggest. Its usual shapes are regressed out. Where more is left, each end counts
as a single observation.
"""

import numpy as np
from scipy import special

from mcflow.arrays import Bools, Floats
from mcflow.statistics.pairwise.correlations import pairs, upper
from mcflow.statistics.series.spectra import band_edges, usual_power

_PARTS = 8
_PINNED = 0.4
"""The ends are pinned if their variance is below this share of the whole, and not by chance."""
_RAMP = 0.3
"""The allowance comes in by degrees, as the ends exceed the middle by up to this share."""
_DAMPING = 3.0
"""For each cycle at the cutoff. It fits Butterworth's filters of order 2 to 5."""


def end_shapes(standard: Floats, power: Floats, is_low_passed: bool) -> Floats:
    """Columns that span the ringing of series (n, d); `power` is theirs at each frequency."""
    n, d = standard.shape
    shapes = [np.arange(n) == 0] * is_low_passed
    cutoff = np.argmax(power > usual_power(power) / 4)
    # Run both ways with the usual odd padding, a high-pass filter pins both ends near 0.
    is_pinned = np.mean(standard[[0, -1]] ** 2) < min(
        _PINNED, special.chdtri(2 * d, 0.98) / (2 * d)
    )
    if is_pinned or (cutoff and _stronger_ends(standard / np.sqrt(n))[0]):
        wave = np.exp((2j * np.pi - _DAMPING) * (cutoff + 0.5) / (2 * n) * np.arange(n))
        shapes += [wave.real, wave.imag]
    at_start = np.array(shapes, float).reshape(-1, n).T
    return np.hstack([at_start, at_start[::-1]])


def ringing_variances(in_time: list[Floats], cosines: Floats, starts: Bools) -> Floats:
    """Shape (replicates, m); the arguments are as in `effective_sizes`."""
    replicates, _, d = cosines.shape
    added = np.zeros((replicates, d * (d - 1) // 2))
    for k, series in enumerate(in_time[0]):
        edges = band_edges(starts[k])
        if np.argmax(np.add.reduceat((cosines[k] ** 2).sum(axis=1), edges[:-1]) / np.diff(edges)):
            weight, ends = _stronger_ends(series)
            if weight:
                added[k] = weight * (ends if len(in_time) == 1 else _strays(in_time[1][k])[0])
    return added


def _stronger_ends(series: Floats) -> tuple[float, Floats]:
    """The evidence, from 0 to 1, that the ends pull harder than the middle; and their pull."""
    ends, middle = _strays(series)
    by_chance = 1 + 2 * np.sqrt(2 / len(ends))
    return np.clip((ends.sum() / (middle.sum() + 1e-30) - by_chance) / _RAMP, 0, 1), ends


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
