"""Step-up and step-down procedures by counting, with no sort and no p-value.

With N(k) the number of scores that reach the k-th cutoff, a step-up procedure rejects the limit
of k <- N(k) from above, and a step-down procedure the limit of k <- N(k + 1) from 0.

Replicates go a *tile* at a time, their scores end to end in a scratch array that stays in the
cache. Indices are unsigned and no loop takes a slice: a test for a negative index, or a reference
count, would cost more than the work.
"""

import numpy as np
from numpy import uint64

from mcflow.arrays import Bools, Floats, Ints
from mcflow.kernels.jit import kernel
from mcflow.kernels.vectors import WIDTH, count_between

TILE_SCORES, TILE_ROWS = 4096, 128
SHORTLIST_FROM = 3
"""With this many rules, or a long list, it pays to drop the scores that reach no cutoff."""


def scratch_size(m: int) -> int:
    return max(m, TILE_SCORES) + WIDTH


@kernel
def count_stepwise(
    noise: Floats,
    shift: Floats,
    two_sided: bool,
    m0: Ints,
    cutoffs: Floats,
    steps_down: Bools,
    scores: Floats,
    out: Floats,
) -> None:
    """Write to out[0] and out[1], each (rules, replicates), all rejections and the false ones.

    The statistics are noise + shift, and the first m0[replicate] are the nulls. cutoffs[rule, k]
    is the k-th cutoff for k = 1, ..., m, between infinity and the last again.
    """
    (replicates, m), rules = noise.shape, len(cutoffs)
    floor = cutoffs[:, m].min() if rules >= SHORTLIST_FROM or 2 * m > TILE_SCORES else -np.inf
    height = max(1, min(TILE_SCORES // m, TILE_ROWS))
    starts, signals = np.zeros(height + 1, np.int64), np.empty(height, np.int64)
    cutoff, queue = np.empty(height), np.empty((2, height), np.uint64)
    for first in range(0, replicates, height):
        rows = min(height, replicates - first)
        _fill_tile(noise, shift, two_sided, m0, first, rows, floor, scores, starts, signals)
        for rule in range(rules):
            _settle(scores, starts, rows, cutoffs, rule, int(steps_down[rule]), cutoff, queue)
            for row in range(rows):
                false = count_between(scores, starts[row], signals[row], cutoff[row])
                true = count_between(scores, signals[row], starts[row + 1], cutoff[row])
                out[0, rule, uint64(first + row)] = false + true
                out[1, rule, uint64(first + row)] = false


@kernel(inline=True)
def _fill_tile(
    noise: Floats,
    shift: Floats,
    two_sided: bool,
    m0: Ints,
    first: int,
    rows: int,
    floor: float,
    scores: Floats,
    starts: Ints,
    signals: Ints,
) -> None:
    """Copy the scores that reach the floor, noting where each row and its non-nulls start."""
    size = uint64(0)
    for row in range(rows):
        source = uint64(first + row)
        for start, stop in ((0, m0[source]), (m0[source], shift.size)):
            signals[row] = size
            if floor == -np.inf:  # apart, because this loop vectorises
                for i in range(uint64(start), uint64(stop)):
                    score = noise[source, i] + shift[i]
                    scores[size + i - uint64(start)] = abs(score) if two_sided else score
                size += uint64(stop - start)
            else:
                for i in range(uint64(start), uint64(stop)):
                    score = noise[source, i] + shift[i]
                    scores[size] = score = abs(score) if two_sided else score
                    size += uint64(score >= floor)
        starts[row + 1] = size


@kernel(inline=True)
def _settle(
    scores: Floats,
    starts: Ints,
    rows: int,
    cutoffs: Floats,
    rule: int,
    ahead: int,
    cutoff: Floats,
    queue: Ints,
) -> None:
    """Iterate each row's cutoff to its limit. The rows take turns, so that the processor works
    on one while it waits for another's count."""
    for row in range(rows):
        cutoff[row] = cutoffs[rule, uint64(1 if ahead else starts[row + 1] - starts[row])]
        queue[0, row] = row
    moving = uint64(rows if cutoffs[rule, 1] != cutoffs[rule, -1] else 0)
    while moving:
        for place in range(moving):
            at = queue[0, place]
            count = count_between(scores, starts[at], starts[at + uint64(1)], cutoff[at])
            following = cutoffs[rule, uint64(count + ahead)]
            queue[1, place], cutoff[at] = following != cutoff[at], following
        left = uint64(0)
        for place in range(moving):
            queue[0, left] = queue[0, place]
            left += queue[1, place]
        moving = left


@kernel
def count_reaching(scores: Floats, rows: Ints, cutoffs: Floats) -> Ints:
    """How many scores in each of the given rows reach that row's cutoff."""
    counts = np.empty(rows.size, np.int64)
    for place in range(rows.size):
        row, cutoff, count = uint64(rows[place]), cutoffs[place], 0
        for i in range(scores.shape[1]):
            count += scores[row, i] >= cutoff
        counts[place] = count
    return counts
