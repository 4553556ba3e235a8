"""Step-up and step-down procedures by counting, with no sort and no p-value.

With N(k) the number of scores that reach the k-th cutoff, a step-up procedure rejects the limit
of k <- N(k) from above, and a step-down procedure the limit of k <- N(k + 1) from 0.

Replicates are handled a *tile* at a time: one column for each, holding its scores that reach the
lowest cutoff, the nulls first, and then NaN. Short lists are counted across many columns at once,
long ones down a single column; either way the loop vectorises.

Indices are unsigned and no loop takes a slice: a test for a negative index, or a reference
count, would cost more than the work.
"""

import numpy as np
from numpy import uint64

from mcflow.arrays import Bools, Floats, Ints
from mcflow.kernels.jit import kernel

PADDING = 32
"""A single column is padded to a multiple of this, which spares the loop its scalar tail."""


def tile_shape(m: int) -> tuple[int, int]:
    return m + PADDING, 128 if m <= 128 else 64 if m <= 1500 else 1


@kernel(inline=True)
def _blank_from(tile: Floats, lengths: Ints) -> int:
    """Fill each column with NaN past its length, and return the padded height of the tile."""
    multiple = PADDING if lengths.size == 1 else 4
    height = -(-lengths.max() // multiple) * multiple
    for i in range(lengths.min(), height):
        for column in range(lengths.size):
            tile[uint64(i), column] = tile[uint64(i), column] if i < lengths[column] else np.nan
    return height


@kernel(inline=True)
def _count(tile: Floats, height: int, cutoffs: Floats, counts: Ints) -> None:
    """How many scores of each column reach its cutoff."""
    if cutoffs.size == 1:
        count, cutoff = 0, cutoffs[0]
        for i in range(height):
            count += tile.flat[i] >= cutoff
        counts[0] = count
        return
    for column in range(cutoffs.size):
        counts[column] = 0
    for quarter in range(height // 4):
        for column in range(cutoffs.size):
            count = counts[column]
            for i in range(4):
                count += tile[uint64(4 * quarter + i), column] >= cutoffs[column]
            counts[column] = count


@kernel
def count_stepwise(
    statistics: Floats,
    two_sided: bool,
    m0: Ints,
    cutoffs: Floats,
    steps_down: Bools,
    tile: Floats,
    out: Floats,
) -> None:
    """Write to out[0] and out[1], each (rules, replicates), all rejections and the false ones.

    The first m0[replicate] statistics are the nulls. cutoffs[rule, k] is the k-th cutoff for
    k = 1, ..., m, between infinity and the last again. `tile` is scratch space.
    """
    replicates, m = statistics.shape
    rules, columns = len(cutoffs), tile.shape[1]
    floor = cutoffs[:, m].min()
    kept, kept_nulls = np.zeros(columns, np.int64), np.zeros(columns, np.int64)
    cutoff, counts = np.empty(columns), np.zeros(columns, np.int64)
    final_cutoffs = np.empty((rules, columns))
    for first in range(0, replicates, columns):
        used = min(columns, replicates - first)
        for column in range(used):
            row, size = uint64(first + column), uint64(0)
            for start, stop in ((0, m0[row]), (m0[row], m)):
                kept_nulls[column] = size
                for i in range(uint64(start), uint64(stop)):
                    score = abs(statistics[row, i]) if two_sided else statistics[row, i]
                    tile[size, column] = score
                    size += uint64(score >= floor)
            kept[column] = size

        height = _blank_from(tile, kept)
        for rule in range(rules):
            ahead = int(steps_down[rule])
            for column in range(columns):
                cutoff[column] = cutoffs[rule, uint64(1 if ahead else kept[column])]
            moved = True
            while moved:
                _count(tile, height, cutoff, counts)
                moved = False
                for column in range(used):
                    following = cutoffs[rule, uint64(counts[column] + ahead)]
                    moved |= following != cutoff[column]
                    cutoff[column] = following
            for column in range(used):
                out[0, rule, uint64(first + column)] = counts[column]
                final_cutoffs[rule, column] = cutoff[column]

        height = _blank_from(tile, kept_nulls)
        for rule in range(rules):
            for column in range(columns):
                cutoff[column] = final_cutoffs[rule, column]
            _count(tile, height, cutoff, counts)
            for column in range(used):
                out[1, rule, uint64(first + column)] = counts[column]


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
