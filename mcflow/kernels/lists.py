"""The scores of 16 replicates, laid out so that those which reach a cutoff are quick to count.

Short lists stay side by side, a replicate in each lane. Long ones are *packed*: each replicate has
a row of only the scores that reach some cutoff. Either way the nulls' scores come first, and -inf
stands where there is no score.
"""

from typing import NamedTuple

import numpy as np
from numpy import int32

from mcflow.arrays import Bools, Floats
from mcflow.kernels.jit import kernel
from mcflow.kernels.tiles import Tiles, has_own_scales, is_signal, statistic
from mcflow.kernels.vectors import (
    LANES,
    Pointer,
    Vector,
    cast,
    fma,
    lane_numbers,
    load,
    pack,
    pointer,
    splat,
    store,
    total,
    transpose,
    view,
    where,
)

_GROUP = 4 * LANES
_SPARE = _GROUP + 2 * LANES
NULLS_END, END, NULLS, SIZE, FALSE, ALL, PLACES, MARKS = (LANES * row for row in range(8))
"""Where `marks` has, for each replicate: two ends, two numbers of scores, and its last counts."""
SQUARE = 4 * LANES
"""Hypotheses that are packed at a time."""


class Lists(NamedTuple):
    scores: Pointer
    marks: Pointer
    square: Pointer
    """Scratch for SQUARE vectors."""
    stride: int
    """From one packed row to the next; 0 if the lists are side by side."""


def row_stride(m: int) -> int:
    """An odd number of vectors, so that the rows fall in different sets of the cache."""
    return (-(-(m + _SPARE) // LANES) | 1) * LANES


@kernel(inline=True)
def _write_scores(
    tiles: Tiles, tile: int, chosen: Pointer, count: int, two_sided: bool, part: int, out: Pointer
) -> None:
    m = tiles.noise.shape[1]
    noise, kept = pointer(tiles.noise, tile * m * LANES), 0x7FFFFFFF if two_sided else -1
    if tiles.pattern.size == m and not has_own_scales(tiles):  # the usual case: no test in its loop
        pattern = pointer(tiles.pattern, 0)
        scale = (
            load(pointer(tiles.scales, 0), tile * LANES) if tiles.scales.size else splat(1, noise)
        )
        for place in range(count):
            mean = splat(pattern[chosen[place]], noise)
            z = fma(mean, tiles.effect, load(noise, chosen[place] * LANES)) * scale
            store(out, place * LANES, view(view(z, int32) & kept, z))
        return
    moves = tiles.nulls.size + tiles.others.size > m
    for place in range(count):
        z, drawn = statistic(tiles, tile, chosen[place])
        score = view(view(z, int32) & kept, z)
        if moves:
            is_other = is_signal(drawn, tiles.effect, two_sided)
            score = where(is_other if part else ~is_other, score, -np.inf)
        store(out, place * LANES, score)


@kernel(inline=True)
def read_tile(
    lists: Lists, tiles: Tiles, tile: int, two_sided: bool, floor: float, part: int
) -> None:
    """Part 0 is the nulls, and part 1 the others, which may be read again. `floor` is the least
    cutoff."""
    marks, square = lists.marks, lists.square
    chosen = pointer(tiles.others, 0) if part else pointer(tiles.nulls, 0)
    count = tiles.others.size if part else tiles.nulls.size
    start = _open_part(lists, part)
    if not lists.stride:
        _write_scores(
            tiles, tile, chosen, count, two_sided, part, pointer(lists.scores, marks[END])
        )
        store(marks, END if part else NULLS_END, start + count * LANES)
        store(marks, SIZE, splat(tiles.noise.shape[1], marks))
        return
    for first in range(0, count, SQUARE):
        size = min(count - first, SQUARE)
        _write_scores(tiles, tile, pointer(chosen, first), size, two_sided, part, square)
        for at in range(size * LANES, -(-size // LANES) * LANES * LANES, LANES):
            store(square, at, splat(-np.inf, square))
        for at in range(0, size * LANES, LANES * LANES):
            transpose(pointer(square, at), pointer(square, at))
        for lane in range(LANES):
            row, end = pointer(lists.scores, lane * lists.stride), int(marks[END + lane])
            for at in range(lane * LANES, size * LANES + lane * LANES, LANES * LANES):
                score = load(square, at)
                end += pack(row, end, score, score >= floor)
            marks[END + lane] = end
    _close_part(lists, start, splat(True, np.bool_), part)


@kernel(bare=True)
def read_rows(
    lists: Lists, statistics: Floats, is_null: Bools, first: int, two_sided: bool, floor: float
) -> None:
    """Packed, from row `first` on. `is_null` is bytes: one row for all, or one for each."""
    (replicates, m), marks = statistics.shape, lists.marks
    rows = min(LANES, replicates - first)
    for part in range(2):
        start = _open_part(lists, part)
        for lane in range(rows):
            values, end = pointer(statistics, (first + lane) * m), int(marks[END + lane])
            truth = pointer(is_null, min(first + lane, len(is_null) - 1) * m)
            row = pointer(lists.scores, lane * lists.stride)
            for at in range(0, m - LANES + 1, LANES):
                score = abs(load(values, at)) if two_sided else load(values, at)
                end += pack(row, end, score, (score >= floor) & (load(truth, at) != part))
            for at in range(m - m % LANES, m):
                row[end] = last = abs(values[at]) if two_sided else values[at]
                end += (last >= floor) & (truth[at] != part)
            marks[END + lane] = end
        _close_part(lists, start, lane_numbers() < rows, part)


@kernel(bare=True)
def narrow(lists: Lists, floors: Vector, wanted: Vector, fewer: Lists) -> None:
    """Pack into `fewer` the scores that reach each replicate's floor."""
    marks, theirs = fewer.marks, lists.marks
    store(lists.square, 0, floors)
    for part in range(2):
        start = _open_part(fewer, part)
        for place in range(pack(marks, PLACES, lane_numbers(), wanted)):
            lane = marks[PLACES + place]
            source, row = (
                pointer(lists.scores, lane * lists.stride),
                pointer(fewer.scores, lane * lists.stride),
            )
            floor, end, middle = (
                lists.square[lane],
                int(marks[END + lane]),
                theirs[NULLS_END + lane],
            )
            for at in range(middle if part else 0, theirs[END + lane] if part else middle, LANES):
                score = load(source, at)
                end += pack(row, end, score, score >= floor)
            marks[END + lane] = end
        _close_part(fewer, start, wanted, part)


@kernel(inline=True)
def _open_part(lists: Lists, part: int) -> Vector:
    start = load(lists.marks, NULLS_END) if part else splat(0, lists.marks)
    store(lists.marks, END, start)
    return start


@kernel(bare=True)
def _close_part(lists: Lists, start: Vector, wanted: Vector, part: int) -> None:
    """Pad the nulls to a whole vector, and the row so that it can be read a group at a time."""
    marks, ends = lists.marks, load(lists.marks, END)
    for place in range(pack(marks, PLACES, lane_numbers(), wanted)):
        lane = marks[PLACES + place]
        row = pointer(lists.scores, lane * lists.stride + marks[END + lane])
        for at in range(0, _GROUP if part else LANES, LANES):
            store(row, at, splat(-np.inf, row))
    store(marks, END if part else NULLS_END, ends + (LANES - 1) & -LANES)
    store(marks, SIZE if part else NULLS, ends - start + (load(marks, NULLS) if part else ends & 0))


@kernel(inline=True)
def _tally(counts: Vector, scores: Pointer, at: int, cutoffs: Vector) -> Vector:
    return where(load(scores, at) >= cutoffs, counts + 1, counts)


@kernel(inline=True)
def _reaching(scores: Pointer, start: int, stop: int, cutoffs: Vector) -> Vector:
    a = b = c = d = splat(0, cutoffs)  # as floats, a comparison and a masked sum are all it takes
    while start + _GROUP <= stop:
        a, b = _tally(a, scores, start, cutoffs), _tally(b, scores, start + LANES, cutoffs)
        c = _tally(c, scores, start + 2 * LANES, cutoffs)
        d = _tally(d, scores, start + 3 * LANES, cutoffs)
        start += _GROUP
    while start < stop:
        a = _tally(a, scores, start, cutoffs)
        start += LANES
    return cast(a + b + (c + d), int32)


@kernel(inline=True)
def count(lists: Lists, cutoffs: Vector, wanted: Vector) -> Vector:
    """How many scores reach each replicate's cutoff. A replicate that is not `wanted` must have
    the cutoff that it had last time."""
    marks = lists.marks
    if lists.stride:
        return _count_rows(lists, cutoffs, wanted, END, ALL)
    false = count_nulls(lists, cutoffs)
    store(marks, FALSE, false)
    return false + _reaching(lists.scores, marks[NULLS_END], marks[END], cutoffs)


@kernel(inline=True)
def count_nulls(lists: Lists, cutoffs: Vector) -> Vector:
    """In lists that are side by side."""
    return _reaching(lists.scores, 0, lists.marks[NULLS_END], cutoffs)


@kernel(inline=True)
def count_false(lists: Lists, cutoffs: Vector, wanted: Vector) -> Vector:
    """Those of the last count that are nulls' scores."""
    return (
        _count_rows(lists, cutoffs, wanted, NULLS_END, FALSE)
        if lists.stride
        else load(lists.marks, FALSE)
    )


@kernel(inline=True)
def _count_rows(lists: Lists, cutoffs: Vector, wanted: Vector, ends: int, counts: int) -> Vector:
    marks = lists.marks
    store(lists.square, 0, cutoffs)
    is_empty = load(marks, ends) == 0
    store(marks, counts, where(is_empty, 0, load(marks, counts)))
    for place in range(pack(marks, PLACES, lane_numbers(), wanted & ~is_empty)):
        lane = marks[PLACES + place]
        row, cutoff = pointer(lists.scores, lane * lists.stride), splat(lists.square[lane], cutoffs)
        stop = marks[ends + lane] + (_GROUP - 1) & -_GROUP if ends == END else marks[ends + lane]
        marks[counts + lane] = total(_reaching(row, 0, stop, cutoff))
    return load(marks, counts)
