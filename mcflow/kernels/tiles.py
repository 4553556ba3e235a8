"""Statistics in tiles (see `colouring`): their means, and their rows as users see them."""

from typing import NamedTuple

import numpy as np
from numpy import float32, float64, int32, int64, uint64

from mcflow.arrays import Floats, Ints
from mcflow.kernels.elementary import normal_tail
from mcflow.kernels.jit import kernel
from mcflow.kernels.normals import STEP, advanced, seeded, write_normals
from mcflow.kernels.vectors import (
    LANES,
    Vector,
    cast,
    fma,
    gather,
    load,
    pointer,
    splat,
    store,
    transpose,
    view,
    where,
)


class Tiles(NamedTuple):
    """The statistics are (noise + effect * pattern) * scale, in float32."""

    noise: Floats
    """Of shape (tiles, m, LANES)."""
    pattern: Floats
    """Flat: one number for each hypothesis, or tiles if it is drawn afresh for each replicate."""
    effect: float32
    nulls: Ints
    others: Ints
    """The hypotheses of each kind. Where they move, both list all, and the nulls' pattern is 0."""
    scales: Floats
    """Flat: empty for z statistics; for t, a vector for each tile, or tiles if variances differ."""


@kernel(inline=True)
def statistic(tiles: Tiles, tile: int, i: int) -> tuple[Vector, Vector]:
    """Hypothesis i of a tile, and its pattern."""
    m, source = tiles.noise.shape[1], pointer(tiles.pattern, 0)
    at = (tile * m + i) * LANES
    pattern = splat(source[i], source) if tiles.pattern.size == m else load(source, at)
    z = fma(pattern, tiles.effect, load(pointer(tiles.noise, 0), at))
    if tiles.scales.size:
        z *= load(pointer(tiles.scales, 0), at if has_own_scales(tiles) else tile * LANES)
    return z, pattern


@kernel(inline=True)
def has_own_scales(tiles: Tiles) -> bool:
    return tiles.scales.size == tiles.noise.size


@kernel(inline=True)
def is_signal(pattern: Vector, effect: float32, two_sided: bool) -> Vector:
    """To a one-sided test a negative mean is null. At no effect at all, the pattern decides."""
    return pattern != 0 if two_sided or effect == 0 else pattern * effect > 0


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


class Scatter(NamedTuple):
    """How the means of a replicate are drawn."""

    fixed: Floats
    """The pattern, unless the non-nulls move. Then it holds their values, in order."""
    placed: int
    """Unless it is negative, this many non-nulls take random places."""
    chance: float
    """Unless it is negative, each hypothesis is non-null with this chance."""
    flips: bool
    gain: float
    spread: float
    """A non-null's value is multiplied by `gain`, and gets normal noise of this deviation."""


@kernel(bare=True)
def draw_pattern(key: uint64, number: int, how: Scatter, noise: Floats, out: Floats) -> None:
    """Places are drawn by selection sampling. `noise` is scratch for STEP numbers."""
    state, m, target = seeded(key, number), out.shape[1], pointer(out, 0)
    other, moves = seeded(~key, number), how.placed >= 0 or how.chance >= 0
    for tile in range(len(out)):
        used = splat(0, int32)
        for i in range(m):
            word, state = advanced(state)
            value = splat(how.fixed[i], float32)
            if moves:
                if how.placed >= 0:
                    is_chosen = view((word >> 24) * (m - i) >> 40, int64) < cast(
                        how.placed - used, int64
                    )
                else:
                    is_chosen = view(word >> 24, int64) < int64(how.chance * 2.0**40)
                value = where(is_chosen, gather(pointer(how.fixed, 0), used), 0)
                used += cast(is_chosen, int32)
            if how.spread:
                if not i % (STEP // LANES):
                    other = write_normals(other, pointer(noise, 0), STEP)
                drawn = load(pointer(noise, 0), i * LANES % STEP) * how.spread
                value = where(value != 0, fma(value, how.gain, drawn), 0)
            if how.flips:
                value = view(view(value, int32) ^ cast(word, int32) << 31, float32)
            store(target, (tile * m + i) * LANES, value)


@kernel(bare=True)
def count_signals(tiles: Tiles, two_sided: bool, out: Ints) -> None:
    """For each replicate, where the pattern is drawn."""
    m = tiles.noise.shape[1]
    for tile in range(len(tiles.noise)):
        found, pattern = splat(0, int32), pointer(tiles.pattern, tile * m * LANES)
        for i in range(m):
            found += cast(is_signal(load(pattern, i * LANES), tiles.effect, two_sided), int32)
        store(pointer(out, 0), tile * LANES, found)


@kernel(bare=True)
def tally(tiles: Tiles, cutoffs: Floats, two_sided: bool, counts: Floats) -> None:
    """Add to each lane of counts[i] the tiles in which hypothesis i reaches its cutoff."""
    for tile in range(len(tiles.noise)):
        cutoff, out = load(pointer(cutoffs, 0), tile * LANES), pointer(counts, 0)
        for i in range(tiles.noise.shape[1]):
            z, held = statistic(tiles, tile, i)[0], load(out, i * LANES)
            store(out, i * LANES, where((abs(z) if two_sided else z) >= cutoff, held + 1, held))


@kernel(bare=True)
def count_wrong_signs(tiles: Tiles, cutoffs: Floats, out: Floats) -> None:
    """The non-nulls that a two-sided test rejects on the other side than their mean's."""
    side = float32(-1 if tiles.effect < 0 else 1)
    for tile in range(len(tiles.noise)):
        cutoff, wrong = load(pointer(cutoffs, 0), tile * LANES), splat(0, float32)
        for i in tiles.others:
            z, pattern = statistic(tiles, tile, i)
            wrong = where((abs(z) >= cutoff) & (z * pattern * side < 0), wrong + 1, wrong)
        store(pointer(out, 0), tile * LANES, wrong)
