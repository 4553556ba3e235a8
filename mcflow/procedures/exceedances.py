"""For each observed score, the number of null draws whose maximum reaches it.

The maximum is over all hypotheses for a single step, and over those ranked no higher for a
step-down. Ranks rise with significance. Counts are kept as differences: that of a rank is the sum
of the entries from that rank up, so a run of ranks is counted in two writes.
"""

import math
from functools import cached_property

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.kernels import kernel

MANY = 2048
"""From this m on, replicates that share their draws skip all but the largest of each."""


class Exceedances:
    def __init__(self, scores: Floats, two_sided: bool) -> None:
        self._two_sided = two_sided
        self._order = np.argsort(scores, axis=1)
        # Rounded as the draws are, so that a tie stays a tie.
        self._scores = np.take_along_axis(scores, self._order, 1).astype(np.float32)
        self._single, self._stepped = np.zeros((2, *scores.shape), np.int32)

    def add(self, chunk: Floats, rows: slice) -> int:
        """Count draws (draws, m) for some replicates. Returns their top ranks' least count."""
        ranked = self._order[rows], self._scores[rows], self._single[rows], self._stepped[rows]
        replicates, m = ranked[0].shape
        if replicates == 1 or m < MANY:
            return _add_all(np.ascontiguousarray(chunk.T, np.float32), self._two_sided, *ranked)
        stride = math.isqrt(m) // 8 + 1
        for draw in chunk:
            sizes = (np.abs(draw) if self._two_sided else draw).astype(np.float32)
            # About sqrt(m) leaders: that balances reading them with scanning the ranks they miss.
            leaders = np.flatnonzero(sizes >= np.sort(sizes[::stride])[-8:][0])
            _add_records(sizes, leaders[np.argsort(-sizes[leaders])], self._ranks[rows], *ranked)
        return int(self._single[rows, -1].min())

    def counts(self, stepdown: bool) -> Ints:
        """Of shape (replicates, m), in the hypotheses' own order."""
        from_top = np.cumsum((self._stepped if stepdown else self._single)[:, ::-1], 1, np.int32)
        # A hypothesis falls only after all those above it.
        return self._unsorted(np.maximum.accumulate(from_top, axis=1)[:, ::-1])

    @cached_property
    def _ranks(self) -> Ints:
        return self._unsorted(np.arange(self._order.shape[1]))

    def _unsorted(self, by_rank: Ints) -> Ints:
        values = np.empty_like(self._single)
        np.put_along_axis(values, self._order, by_rank, 1)
        return values


@kernel
def _add_all(
    draws: Floats, two_sided: bool, order: Ints, scores: Floats, single: Ints, stepped: Ints
) -> int:
    """Running maxima of draws (m, draws), side by side."""
    m, width = draws.shape
    largest = np.empty(width, np.float32)
    flip = np.float32(-1 if two_sided else 1)
    least = np.iinfo(np.int32).max
    for row in range(len(order)):
        for b in range(width):
            largest[b] = -np.inf
        for rank in range(m):
            hypothesis, score, count = order[row, rank], scores[row, rank], np.int32(0)
            for b in range(width):
                draw = draws[hypothesis, b]
                top = max(largest[b], max(draw, flip * draw))
                largest[b] = top
                count = np.int32(count + (top >= score))
            _count_run(stepped, row, rank, rank + 1, count)
        above = 0
        for rank in range(m - 1, -1, -1):
            score, count = scores[row, rank], np.int32(0)
            for b in range(width):
                count = np.int32(count + (largest[b] >= score))
            single[row, rank] += count - above
            above = int(count)
            if count == width:
                break
        least = min(least, single[row, m - 1])
    return least


@kernel
def _add_records(
    sizes: Floats,
    leaders: Ints,
    ranks: Ints,
    order: Ints,
    scores: Floats,
    single: Ints,
    stepped: Ints,
) -> None:
    """One draw, by its largest entries: each is the maximum from its own rank up to the lowest
    rank of a larger one."""
    for row in range(len(order)):
        end = len(sizes)
        _count_run(single, row, 0, _reached(scores, row, end, sizes[leaders[0]]), 1)
        for leader in leaders:
            start = int(ranks[row, leader])
            if start < end:
                _count_run(stepped, row, start, _reached(scores, row, end, sizes[leader]), 1)
                end = start
        largest = np.float32(-np.inf)
        for rank in range(end):
            largest = max(largest, sizes[order[row, rank]])
            _count_run(stepped, row, rank, rank + 1, largest >= scores[row, rank])


@kernel
def _count_run(differences: Ints, row: int, start: int, stop: int, count: int) -> None:
    if start < stop:
        differences[row, stop - 1] += count
        if start:
            differences[row, start - 1] -= count


@kernel
def _reached(scores: Floats, row: int, end: int, size: float) -> int:
    """How many of the ranks below `end` have a score of at most `size`."""
    low = end if scores[row, end - 1] <= size else 0
    while low < end:
        middle = (low + end) // 2
        low, end = (middle + 1, end) if scores[row, middle] <= size else (low, middle)
    return low
