"""What a high-pass filter leaves of strong confounds that were not filtered themselves.

The filter's gain is estimated, and it is no mere gain at the ends of a recording. Where confounds
make up most of the series, even those small errors are a signal that all regions share. So the
shapes that they can take are regressed out too.
"""

import numpy as np
from scipy import special

from mcflow.arrays import Floats
from mcflow.statistics.series.whitening import pass_band_gain

_STRONG = 0.5
"""The confounds' energy over that of the rest. Below this, the errors are lost in the noise."""
_FEWEST_SPARE, _TRIED = 10, 40
_REACH = 1.3
"""Cosines are taken up to this multiple of the cutoff."""
_MODES, _DAMPING = 6, 6.0
"""Laguerre's functions at each end, which span the ringing of the usual filters."""


def leaks_of_high_pass(series: Floats, confounds: Floats) -> Floats:
    """Columns in time, from cosine rows. There are none unless both conditions hold."""
    n = len(series) + 1
    cutoff, strength, spare = _cutoff_and_strength(series, confounds)
    if not cutoff or strength < _STRONG:
        return np.zeros((n, 0))
    time = np.arange(n)[:, None]
    slow = np.cos(np.pi * (time + 0.5) * np.arange(1, np.ceil(_REACH * cutoff) + 1) / n)
    x = _DAMPING * (cutoff + 0.5) / n * time
    at_start = special.eval_laguerre(np.arange(min(_MODES, spare // 5)), x) * np.exp(-x / 2)
    return np.hstack([slow, at_start, at_start[::-1]])


def _cutoff_and_strength(series: Floats, confounds: Floats) -> tuple[int, float, int]:
    """The row from which the confounds fit best, their strength there, and the rows left over."""
    weights = pass_band_gain(series, flatten=True)
    top, q = int(np.flatnonzero(weights).max(initial=0)) + 1, confounds.shape[1]
    if top < q + _FEWEST_SPARE:
        return 0, 0.0, 0
    series, confounds = series[:top], confounds[:top]
    scale = np.where(weights > 0, weights, weights.max())[:top, None]
    x, y = scale * confounds, scale * series
    starts = np.unique(np.geomspace(1, 1 + (top - q) // 2, _TRIED).astype(int)) - 1
    pieces = [slice(*ends) for ends in zip(starts, [*starts[1:], top], strict=True)]
    grams, crosses = (
        np.cumsum([x[rows].T @ other[rows] for rows in pieces[::-1]], axis=0)[::-1]
        for other in (x, y)
    )
    fits = np.linalg.solve(grams + 1e-10 * np.trace(grams[0]) * np.eye(q), crosses)
    best = int(np.einsum("kij,kij->k", fits, crosses).argmax())
    cutoff, spare = int(starts[best]), top - int(starts[best]) - q
    rest = np.sum((series - confounds @ fits[best])[cutoff:] ** 2) * (top - cutoff) / spare
    return cutoff, np.sum(series[cutoff:] ** 2) / (rest + 1e-300) - 1, spare
