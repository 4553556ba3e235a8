"""The law of a stepwise procedure given the factor, by pushing probabilities down its levels.

The state at level k is each group's count of scores that reach the k-th cutoff. It stops at the
first k, from m down, where the counts add up to k. Were the sizes Poisson, those that drop out
between two levels would be independent Poisson counts, so a step is one convolution along each
axis; conditioning on the true sizes is a weight, applied when a state stops. Only non-negative
terms are ever added.

A step-down is the same chain on the counts of scores that miss each cutoff, from the first up: at
level k it looks at the (m + 1 - k)-th cutoff, and stops where k scores miss it.

Each count is confined to a window, and every cut discards at most `tolerance` (a binomial tail
is lighter than the Poisson tail of the same mean). A group of pure factor needs no axis.
"""

import math

import numpy as np
from numpy import uint64

from mcflow.arrays import Bools, Floats, Ints
from mcflow.kernels import kernel

MOST_STATES = 30_000_000


@kernel
def _poisson_at(count: int, mean: float) -> float:
    if count == 0:
        return math.exp(-mean)
    if count < 30:
        return math.exp(count * math.log(mean) - mean - math.lgamma(count + 1.0))
    # Stirling's series, which avoids subtracting large logarithms.
    series = (1 / 12 - (1 / 360 - 1 / (1260 * count**2.0)) / count**2.0) / count
    deviance = mean - count - count * math.log1p((mean - count) / count)
    return math.exp(-deviance - series) / math.sqrt(2 * math.pi * count)


@kernel
def _poisson(mean: float, most: int, tolerance: float, out: Floats) -> tuple[int, int]:
    """Fill out[low : high + 1] with Poisson probabilities, leaving out two small tails."""
    low = high = min(int(mean), most)
    out[low] = _poisson_at(low, mean)
    while high < most and out[high] * mean > tolerance * (high + 1 - mean):
        out[high + 1] = out[high] * (mean / (high + 1))
        high += 1
    while low > 0 and out[low] * low > tolerance * (mean + 1 - low):
        out[low - 1] = out[low] * (low / mean)
        low -= 1
    return low, high


@kernel
def _chance(centre: float, spread: float, cutoff: float, two_sided: bool, is_down: bool) -> float:
    if spread == 0:
        return 1.0 if ((abs(centre) if two_sided else centre) >= cutoff) != is_down else 0.0
    scale = math.sqrt(0.5) / spread
    below = math.erfc((cutoff + centre) * scale) if two_sided else 0.0
    reaching = min(0.5 * (math.erfc((cutoff - centre) * scale) + below), 1.0)
    return 1 - reaching if is_down else reaching


@kernel(reorder=True)
def _thin(
    old: Floats, new: Floats, outer: int, inner: int, before: tuple[int, int],
    after: tuple[int, int], drops: tuple[int, int], weights: Floats,
) -> None:  # fmt: skip
    """new[:, c, :] = sum over d of weights[d] old[:, c + d, :], each on its own window."""
    old_row, new_row = (before[1] - before[0] + 1) * inner, (after[1] - after[0] + 1) * inner
    for i in range(outer * new_row):
        new[uint64(i)] = 0.0
    for row in range(outer):
        for drop in range(drops[0], drops[1] + 1):
            low, high = max(after[0], before[0] - drop), min(after[1], before[1] - drop)
            source = uint64(row * old_row + (low + drop - before[0]) * inner)
            target, weight = uint64(row * new_row + (low - after[0]) * inner), weights[drop]
            for i in range(uint64(max(high - low + 1, 0) * inner)):
                new[target + i] += weight * old[source + i]


@kernel
def _stop(
    states: Floats, low: Ints, high: Ints, weights: Floats, is_null: Bools, needed: int,
    sure_nulls: int, level: int, whole: tuple[int, int], totals: Floats,
) -> None:  # fmt: skip
    """Move to `totals` the states whose counts add up to `needed`.

    What a step-down rejects is `whole`, which is m and m0, less those counts.
    """
    last = len(low) - 1
    width, rows = high[last] - low[last] + 1, 1
    for axis in range(last):
        rows *= high[axis] - low[axis] + 1
    for row in range(rows):
        rest, count, false, weight = row, needed, sure_nulls, 1.0
        for axis in range(last - 1, -1, -1):
            rest, place = divmod(rest, high[axis] - low[axis] + 1)
            count -= low[axis] + place
            false += (low[axis] + place) * is_null[axis]
            weight *= weights[axis, low[axis] + place]
        if low[last] <= count <= high[last]:
            cell = row * width + count - low[last]
            chance = states[cell] * weight * weights[last, count]
            states[cell] = 0.0
            false += count * is_null[last]
            found, false = abs(whole[0] - level), abs(whole[1] - false)
            totals[0] += chance * false / max(found, 1)
            totals[1] += chance * (false > 0)
            totals[2] += chance * (found - false)


@kernel
def conditional_rates(
    centres: Floats, tolerances: Floats, sizes: Ints, spreads: Floats, is_null: Bools,
    axes: int, cutoffs: Floats, two_sided: bool, is_down: bool,
) -> Floats:  # fmt: skip
    """For each row of `centres`: the FDR, the FWER, the mean number of true rejections, and a
    bound on the probability discarded; NaN if the states outgrow `MOST_STATES`.

    The first `axes` groups, at least one, have an axis. cutoffs[k - 1] is that of level k.
    """
    totals = np.zeros((len(centres), 4))
    longest = sizes[:axes].max() + 1
    inside, drops = np.empty((axes, longest)), np.empty(longest)
    states, spare = np.empty(1024), np.empty(1024)
    low, high = np.empty(axes, np.int64), np.empty(axes, np.int64)
    next_low, next_high = np.empty(axes, np.int64), np.empty(axes, np.int64)
    chances, next_chances = np.empty(axes), np.empty(axes)
    conditioning, whole = 1.0, (sizes.sum() * is_down, (sizes * is_null).sum() * is_down)
    by_level = np.append(-np.inf, cutoffs[::-1] if is_down else cutoffs)
    for axis in range(axes):
        conditioning /= _poisson_at(sizes[axis], float(sizes[axis]))
    for node in range(len(centres)):
        tolerance, level, volume = tolerances[node], len(cutoffs), 1
        states[0] = conditioning
        for axis in range(axes):
            low[axis], high[axis], chances[axis] = sizes[axis], sizes[axis], 1.0
        while level >= 1 - is_down and volume > 0:
            cutoff, sure, sure_nulls = by_level[level], 0, 0
            for group in range(axes, len(sizes)):
                if _chance(centres[node, group], 0.0, cutoff, two_sided, is_down):
                    sure += sizes[group]
                    sure_nulls += sizes[group] * is_null[group]
            fewest = most = sure
            for axis in range(axes):
                size = sizes[axis]
                chance = _chance(centres[node, axis], spreads[axis], cutoff, two_sided, is_down)
                chance = next_chances[axis] = min(chance, chances[axis])
                bottom, top = _poisson(size * chance, high[axis], tolerance, inside[axis])
                if chance > 0.5:
                    fewest_out, most_out = _poisson(size * (1 - chance), size, tolerance, drops)
                    bottom, top = max(bottom, size - most_out), min(top, size - fewest_out)
                next_low[axis], next_high[axis] = bottom, top
                fewest, most = fewest + bottom, most + top
            totals[node, 3] += 6 * axes * tolerance
            if most < level:  # nothing stops here, so the convolution can wait
                level = most
                continue
            outer = 1
            for axis in range(axes):
                # A count that would make the sum exceed the level has stopped earlier.
                top = min(next_high[axis], level - fewest + next_low[axis])
                before, after = (low[axis], high[axis]), (next_low[axis], top)
                inner = volume // (outer * (before[1] - before[0] + 1))
                volume = outer * max(after[1] - after[0] + 1, 0) * inner
                if volume > MOST_STATES:
                    return totals * np.nan
                if volume == 0:
                    break
                if volume > len(spare):
                    spare = np.empty(2 * volume)
                mean = sizes[axis] * (chances[axis] - next_chances[axis])
                window = _poisson(mean, sizes[axis], tolerance, drops)
                _thin(states, spare, outer, inner, before, after, window, drops)
                states, spare = spare, states
                low[axis], high[axis], chances[axis] = after[0], after[1], next_chances[axis]
                outer *= after[1] - after[0] + 1
            if volume > 0:
                needed = level - sure
                _stop(
                    states,
                    low,
                    high,
                    inside,
                    is_null,
                    needed,
                    sure_nulls,
                    level,
                    whole,
                    totals[node],
                )
            level -= 1
    return totals
