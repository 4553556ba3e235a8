"""One filter for all regions that leaves their rows as near to independent as it can.

A correlation of autocorrelated series rests on the few frequencies that hold their energy. Once
the spectrum is flat, every frequency counts. Columns have shape (n, any), for one recording.
"""

from collections.abc import Callable

import numpy as np
from scipy import fft

from mcflow.arrays import Floats, Ints
from mcflow.kernels import kernel
from mcflow.statistics.pairwise.correlations import effective_regions
from mcflow.statistics.series.spectra import band_edges, band_starts, usual_power

Filter = Callable[[Floats], Floats]

_MOST_LAGS = 8
_LONGEST_GAP = 64
"""Frames further apart are taken as uncorrelated."""
_STOPPED = 1e-3
_STOPPED_SHARE = 0.1
"""Series were filtered if this share of frequencies has under `_STOPPED` of the usual power."""
_LEVELLED = 0.25
"""Weaker bands are not raised in full: past a sharp cutoff, much of what they hold is a leak."""
_LEVELLED_FOR_PARTIAL = 0.05
"""A regression on the other regions takes most of that leak, and needs every row it can get."""
_PASSED = 0.02
"""Weaker bands hold what leaks from the ends of a recording, which has one shape in all regions."""


def unchanged(columns: Floats) -> Floats:
    return columns


def has_stop_band(power: Floats) -> bool:
    """`power` is that of all regions, at each frequency."""
    return bool(np.mean(power < _STOPPED * usual_power(power)) > _STOPPED_SHARE)


def pass_band_gain(cosines: Floats, flatten: bool, partial: bool = False) -> Floats:
    """For each cosine row: 0 where a filter has emptied it, and else 1 or what levels it."""
    edges = band_edges(band_starts(cosines[None])[0])
    sizes = np.diff(edges)
    power = (np.add.reduceat(np.mean(cosines**2, axis=1), edges[:-1]) / sizes).repeat(sizes)
    usual = usual_power(power)
    least = usual * (_LEVELLED_FOR_PARTIAL if partial else _LEVELLED)
    return (power > _PASSED * usual) * np.maximum(power, least) ** (-0.5 * flatten)


def with_gain(gain: Floats) -> Filter:
    whole = np.append(0, gain)[:, None]
    return lambda columns: fft.idct(whole * fft.dct(columns, axis=0), axis=0)


def is_low_passed(standard: Floats, frames: Ints) -> bool:
    """From the unbroken stretches alone, since the jumps at gaps fill in a stop band."""
    order, by_lag = _autoregression(standard, frames, standard.size)
    if not order:
        return False
    weights = _predictors(by_lag, np.arange(order + 1), order)[-1]
    return has_stop_band(np.abs(fft.rfft(weights, 256)) ** -2)


def innovations(standard: Floats, frames: Ints) -> Filter:
    """Each frame's error of prediction from those before it.

    `frames` numbers the rows in time, so a prediction reaches across censored frames.
    """
    points = len(standard) * effective_regions(standard)
    order, by_lag = _autoregression(standard, frames, points)
    if not order:
        return unchanged
    weights = _predictors(by_lag, frames, order)
    return lambda columns: _filtered(np.ascontiguousarray(columns), weights)


@kernel(reorder=True)
def _autoregression(standard: Floats, frames: Ints, points: float) -> tuple[int, Floats]:
    """The order and the autocorrelations of Burg's fit to all regions, by Schwarz's criterion."""
    n, d = standard.shape
    ahead, behind = standard.copy(), standard.copy()
    fits, by_lag = np.zeros((_MOST_LAGS + 1, _MOST_LAGS + 1)), np.zeros(_LONGEST_GAP + 1)
    by_lag[0], variance, gain, best_gain, best = 1.0, 1.0, 0.0, 0.0, 0
    for order in range(1, min(_MOST_LAGS, n // 8) + 1):
        cross, squares, spans = 0.0, 0.0, 0
        for t in range(order, n):
            if frames[t] - frames[t - order] == order:
                spans += 1
                for i in range(d):
                    cross += ahead[t, i] * behind[t - order, i]
                    squares += ahead[t, i] ** 2 + behind[t - order, i] ** 2
        if 4 * spans < n or squares < 1e-9 * n:
            break
        step = min(max(2 * cross / squares, -0.99), 0.99)
        for t in range(order, n):
            for i in range(d):
                a, b = ahead[t, i], behind[t - order, i]
                ahead[t, i], behind[t - order, i] = a - step * b, b - step * a
        fits[order, order], by_lag[order] = step, step * variance
        for lag in range(1, order):
            fits[order, lag] = fits[order - 1, lag] - step * fits[order - 1, order - lag]
            by_lag[order] += fits[order - 1, lag] * by_lag[order - lag]
        variance *= 1 - step**2
        # Centring alone gives every lag a correlation of -1 / n.
        gain -= points * (np.log1p(-(step**2)) + 4 / n**2) + np.log(points)
        if gain > best_gain:
            best_gain, best = gain, order
    for later in range(best + 1, _LONGEST_GAP):
        by_lag[later] = 0
        for lag in range(1, best + 1):
            by_lag[later] += fits[best, lag] * by_lag[later - lag]
    return best, by_lag


def _predictors(by_lag: Floats, frames: Ints, order: int) -> Floats:
    """For each row, the weights of the `order` rows before it and its own: shape (n, order + 1).

    Most rows have the same gaps behind them, and share one small system.
    """
    gaps = np.concatenate([np.full(order, _LONGEST_GAP), np.diff(frames).clip(max=_LONGEST_GAP)])
    steps = np.lib.stride_tricks.sliding_window_view(gaps, order)
    codes = steps @ (_LONGEST_GAP + 1) ** np.arange(order)
    _, first, kinds = np.unique(codes, return_index=True, return_inverse=True)
    times = np.zeros((len(first), order + 1), int)
    times[:, 1:] = steps[first].cumsum(axis=1)
    lags = np.abs(times[:, :, None] - times[:, None, :]).clip(max=_LONGEST_GAP)
    last = np.linalg.inv(by_lag[lags])[:, -1]
    return (last / np.sqrt(np.abs(last[:, -1:])))[kinds]


@kernel
def _filtered(columns: Floats, weights: Floats) -> Floats:
    out, order = np.zeros_like(columns), weights.shape[1] - 1
    for t in range(len(columns)):
        for lag in range(min(t, order) + 1):
            for i in range(columns.shape[1]):
                out[t, i] += weights[t, order - lag] * columns[t - lag, i]
    return out
