"""Stepwise procedures on short lists that lie side by side: one sort, and a scan for each rule."""

from functools import lru_cache

import numpy as np

from mcflow.arrays import Ints
from mcflow.kernels.elementary import maximum, minimum
from mcflow.kernels.jit import kernel
from mcflow.kernels.vectors import LANES, Pointer, Vector, bits_of, cast, load, splat, store, where


@lru_cache(maxsize=64)
def sorting_network(size: int) -> Ints:
    """Batcher's odd-even merges, as the offsets of the two vectors that each step puts in order."""
    steps = [
        (i, i + gap)
        for run in (2**power for power in range((size - 1).bit_length()))
        for gap in (run >> shift for shift in range(run.bit_length()))
        for first in range(gap % run, size - gap, 2 * gap)
        for i in range(first, min(first + gap, size - gap))
        if i // (2 * run) == (i + gap) // (2 * run)
    ]
    return np.array(steps, np.int32).reshape(-1, 2) * np.int32(LANES)


@kernel(bare=True)
def sort(scores: Pointer, size: int, network: Ints, floor: float, out: Pointer) -> int:
    """The largest first. Returns how many ranks reach the floor in any lane."""
    for at in range(0, size * LANES, LANES):
        store(out, at, load(scores, at))
    for step in range(len(network)):
        high, low = network[step, 0], network[step, 1]
        one, other = load(out, high), load(out, low)
        store(out, high, maximum(one, other))
        store(out, low, minimum(one, other))
    ranks = 0
    for at in range(0, size * LANES, LANES):
        ranks += bits_of(load(out, at) >= floor) != 0
    return ranks


@kernel(inline=True)
def scan(ordered: Pointer, ranks: int, table: Pointer, steps_down: bool) -> tuple[Vector, Vector]:
    """The rejections, and the least rejected score."""
    found = rank = splat(0, ordered)  # as floats, which are quicker to count with
    least, going = splat(np.inf, ordered), splat(True, np.bool_)
    for place in range(ranks):
        score = load(ordered, place * LANES)
        passes, rank = score >= table[place + 1], rank + 1
        if steps_down:
            going = passes = passes & going
        found, least = where(passes, rank, found), where(passes, score, least)
    return cast(found, np.int32), least
