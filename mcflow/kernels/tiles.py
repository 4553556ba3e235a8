"""Statistics in tiles (see `colouring`): their means, and their rows as users see them."""

from typing import NamedTuple

import numpy as np
from numpy import float32, float64, int32, int64, uint64

from mcflow.arrays import Floats, Ints
from mcflow.kernels.elementary import normal_tail
from mcflow.kernels.jit import kernel
from mcflow.kernels.normals import advanced, seeded
from mcflow.kernels.vectors import (
    LANES,
    Vector,
    cast,
    fma,
    load,
    pointer,
    splat,
    store,
    transpose,
    view,
    where,
)


class Tiles(NamedTuple):
    """The statistics are noise + effect * pattern, in float32."""

    noise: Floats
    """Of shape (tiles, m, LANES)."""
    pattern: Floats
    """Flat: one number for each hypothesis, or tiles if it is drawn afresh for each replicate."""
    effect: float32
    nulls: Ints
    others: Ints
    """The hypotheses of each kind. Where they move, both list all, and the nulls' pattern is 0."""


@kernel(inline=True)
def statistic(tiles: Tiles, tile: int, i: int) -> tuple[Vector, Vector]:
    """Hypothesis i of a tile, and its pattern."""
    m, source = tiles.noise.shape[1], pointer(tiles.pattern, 0)
    at = (tile * m + i) * LANES
    pattern = splat(source[i], source) if tiles.pattern.size == m else load(source, at)
    return fma(pattern, tiles.effect, load(pointer(tiles.noise, 0), at)), pattern


@kernel
def write_rows(tiles: Tiles, first: int, tails: int, out: Floats) -> None:
    """Replicates from `first` on, as rows of float64: the statistics, or with `tails` 1 or 2, their
    p-values. The rows end with LANES spare numbers, and `out` is flat."""
    m, square = tiles.noise.shape[1], np.empty(LANES * LANES, float32)
    rows, z = (out.size - LANES) // m, pointer(square, 0)
    for tile in range(first // LANES, -(-(first + rows) // LANES)):
        lanes = range(max(first - tile * LANES, 0), min(first + rows - tile * LANES, LANES))
        # The last columns go first, since they overrun into the next row.
        for start in range((m - 1) // LANES * LANES, -1, -LANES):
            for i in range(min(LANES, m - start)):
                store(z, i * LANES, statistic(tiles, tile, start + i)[0])
            transpose(z, z)
            for lane in lanes:
                at = (tile * LANES + lane - first) * m + start
                store(pointer(out, 0), at, cast(load(z, lane * LANES), float64))
        if tails:
            _to_p_values(out, max(tile * LANES - first, 0) * m, len(lanes) * m, tails)
    square[0] = 0  # keeps it alive until here


@kernel(inline=True)
def _to_p_values(out: Floats, start: int, size: int, tails: int) -> None:
    values = pointer(out, start)
    for at in range(0, size, LANES):
        z = load(values, at)
        store(values, at, normal_tail(abs(z) if tails == 2 else z) * tails)


@kernel(bare=True)
def draw_pattern(
    key: uint64, number: int, fixed: Floats, placed: int, flips: bool, alternates: bool, out: Floats
) -> None:
    """Tiles of 0, 1 and -1. Unless it is negative, `placed` non-nulls take random places, by
    selection sampling; otherwise they are where `fixed` has them."""
    state, m, target = seeded(key, number), fixed.size, pointer(out, 0)
    for tile in range(len(out)):
        left, sign = splat(placed, int64), splat(1, float32)
        for i in range(m):
            word, state = advanced(state)
            is_signal = view((word >> 24) * (m - i) >> 40, int64) < left
            left -= cast(is_signal, int64)
            value = where(is_signal, sign, 0) if placed >= 0 else splat(fixed[i], float32)
            if alternates:
                sign = where(is_signal, -sign, sign)
            if flips:
                value = view(view(value, int32) ^ cast(word, int32) << 31, float32)
            store(target, (tile * m + i) * LANES, value)
