"""Procedures by counting, with no sort and no p-value, for 16 replicates at a time.

With N(k) the number of scores that reach the k-th cutoff, a step-up procedure rejects the limit
of k <- N(k) from above, and a step-down procedure the limit of k <- N(k + 1) from 0. The adaptive
procedures and Hommel's are made of step-ups whose critical values lie on a line.
"""

from typing import NamedTuple

import numpy as np
from numpy import float64, int32

from mcflow.arrays import Bools, Floats, Ints
from mcflow.kernels.elementary import exp, maximum, minimum, normal_score
from mcflow.kernels.jit import kernel
from mcflow.kernels.kinds import DOWN, HOMMEL, SCALED, STOREY, TWO_STAGE
from mcflow.kernels.lists import (
    END,
    MARKS,
    SIZE,
    SQUARE,
    Lists,
    count,
    count_false,
    count_nulls,
    narrow,
    read_rows,
    read_tile,
)
from mcflow.kernels.sorting import scan, sort
from mcflow.kernels.tiles import Tiles
from mcflow.kernels.vectors import (
    LANES,
    Pointer,
    Vector,
    bits_of,
    cast,
    fma,
    gather,
    lane_numbers,
    load,
    pointer,
    splat,
    store,
    where,
)

_CACHED_SCORES = 2**13
_TIE = 1 + 2.0**-50
"""A p-value on its threshold is rejected, however the threshold was rounded."""


STRETCH_STEP = 1 / 256


class Law(NamedTuple):
    """From a p-value to a cutoff, for the rules that have no table."""

    tails: int
    """1 or 2; with 0, the scores are minus the p-values."""
    stretch: Floats
    """For Student's law, the log of its score over the normal one, at each STRETCH_STEP."""


class Rules(NamedTuple):
    kinds: Ints
    alphas: Floats
    ceilings: Floats
    """No p-value above it is rejected. It is Storey's lambda."""
    tables: Floats
    """For UP and DOWN, the k-th cutoff for k = 0, ..., m + 1: infinity first, the last twice."""
    order: Ints
    """The rules, from the one that looks at most scores to the one that looks at fewest."""
    narrows: Bools
    """Before which of those it pays to drop the scores that the rest cannot reject."""
    shares: Floats
    """For SCALED, each replicate's share of nulls."""
    law: Law
    two_sided: bool
    floor: float
    """The least cutoff."""


class Room(NamedTuple):
    """Where the lists are kept."""

    scores: Floats
    marks: Ints
    """Each has a row for every tile, or one that serves them all in turn."""
    spare: Floats
    """SQUARE vectors, and then as much as a row of `scores`."""
    stride: int


class _Line(NamedTuple):
    """Critical values min(slope (k - skipped), ceiling), for the ranks k above `skipped`."""

    slope: Vector
    skipped: Vector
    ceiling: float
    law: Law


@kernel(bare=True)
def count_tiles(
    tiles: Tiles, rules: Rules, room: Room, has_nulls: bool, network: Ints, out: Floats
) -> None:
    """Write to out[0] and out[1], each (rules, tiles * LANES), all rejections and the false ones;
    and to out[2], if it is there, the cutoffs that they reach. The room may have the nulls already.
    Given a sorting network, short lists are sorted."""
    m, ordered = tiles.noise.shape[1], pointer(room.spare, SQUARE * LANES)
    for tile in range(len(tiles.noise)):
        lists = _lists(room, tile)
        for part in range(int(has_nulls), 2):
            read_tile(lists, tiles, tile, rules.two_sided, rules.floor, part)
        if not network.size:
            _apply(lists, ordered, rules, m, tile * LANES, LANES, out)
            continue
        ranks = min(sort(lists.scores, lists.marks[END] // LANES, network, rules.floor, ordered), m)
        for rule in range(len(rules.kinds)):
            table = pointer(rules.tables, rule * (m + 2))
            found, least = scan(ordered, ranks, table, rules.kinds[rule] == DOWN)
            _write(out, rule, tile * LANES, found, count_nulls(lists, least), least, found >= 0)


@kernel(bare=True)
def count_rows(statistics: Floats, is_null: Bools, rules: Rules, room: Room, out: Floats) -> None:
    (replicates, m), lists = statistics.shape, _lists(room, 0)
    for first in range(0, replicates, LANES):
        read_rows(lists, statistics, is_null, first, rules.two_sided, rules.floor)
        _apply(
            lists,
            pointer(room.spare, SQUARE * LANES),
            rules,
            m,
            first,
            min(LANES, replicates - first),
            out,
        )


@kernel(inline=True)
def _lists(room: Room, tile: int) -> Lists:
    row = min(tile, len(room.scores) - 1)
    scores, marks = (
        pointer(room.scores, row * room.scores.shape[1]),
        pointer(room.marks, row * 2 * MARKS),
    )
    return Lists(scores, marks, pointer(room.spare, 0), room.stride)


@kernel(inline=True)
def _write(
    out: Floats,
    rule: int,
    first: int,
    found: Vector,
    false: Vector,
    cutoffs: Vector,
    wanted: Vector,
) -> None:
    values = cast(found, cutoffs), cast(false, cutoffs), cutoffs
    for part in range(len(out)):
        target = pointer(out, (part * out.shape[1] + rule) * out.shape[2] + first)
        store(target, 0, where(wanted, values[part], load(target, 0)))


@kernel(inline=True)
def _apply(
    whole: Lists, spare: Pointer, rules: Rules, m: int, first: int, rows: int, out: Floats
) -> None:
    """Long rows are taken one at a time, to stay in the cache for all the rules."""
    together = 1 if whole.stride > _CACHED_SCORES else LANES
    fewer = Lists(spare, pointer(whole.marks, MARKS), whole.square, whole.stride)
    for start in range(0, rows, together):
        lists, wanted = (
            whole,
            (lane_numbers() >= start) & (lane_numbers() < min(start + together, rows)),
        )
        for place, rule in enumerate(rules.order):
            if rules.narrows[place] and lists.stride:
                narrow(whole, _floors(rules, place, m, lists, wanted), wanted, fewer)
                lists = fewer
            kind, sizes = rules.kinds[rule], where(wanted, load(lists.marks, SIZE), 0)
            if kind <= DOWN:
                table = pointer(rules.tables, rule * (m + 2))
                found, cutoffs = step(
                    lists, table, kind, splat(1, sizes) if kind else sizes, wanted
                )
            else:
                level, ceiling = splat(rules.alphas[rule], float64), rules.ceilings[rule]
                if kind == SCALED:
                    level /= load(pointer(rules.shares, 0), first)
                found, cutoffs = _adapt(whole, fewer, kind, level, ceiling, rules.law, m, wanted)
                lists = fewer if whole.stride else whole
            _write(out, rule, first, found, count_false(lists, cutoffs, wanted), cutoffs, wanted)


@kernel(inline=True)
def _floors(rules: Rules, first: int, m: int, lists: Lists, wanted: Vector) -> Vector:
    """The rules from this place on reject no more scores than the list has."""
    floors, ranks = splat(np.inf, lists.scores), where(wanted, load(lists.marks, SIZE), 0) + 1
    for place in range(first, len(rules.order)):
        floors = minimum(floors, gather(pointer(rules.tables, rules.order[place] * (m + 2)), ranks))
    return floors


@kernel(inline=True)
def step(
    lists: Lists, table: Pointer, ahead: int, ranks: Vector, moving: Vector
) -> tuple[Vector, Vector]:
    """The rejections, and the cutoffs. `ahead` is 1 for a step-down."""
    cutoffs, wanted = gather(table, ranks), moving
    while True:
        found = count(lists, cutoffs, moving)
        following = gather(table, where(wanted, found, 0) + ahead)
        moving &= (following != cutoffs) & (found > 0)
        if not bits_of(moving):
            return found, cutoffs
        cutoffs = where(moving, following, cutoffs)


@kernel(bare=True)
def _cutoffs(p: Vector, law: Law, like: Pointer) -> Vector:
    """Rounded up, so that a float32 score reaches one exactly when it reaches the true cutoff."""
    exact = normal_score(minimum(p, splat(1, p)) * (1 / law.tails)) if law.tails else p * -_TIE
    if law.stretch.size:
        place = minimum(abs(exact) * (1 / STRETCH_STEP), splat(law.stretch.size - 2, p))
        below, table = cast(place, int32), pointer(law.stretch, 0)
        low = gather(table, below)
        exact *= exp(fma(gather(table, below + 1) - low, place - cast(below, p), low))
    nearest = cast(exact, like)
    above = cast(cast(nearest, exact) + abs(exact) * (2.0**-24 * (1 + 2.0**-20)), like)
    return where(cast(nearest, exact) < exact, above, nearest)


@kernel(inline=True)
def _on_line(line: _Line, ranks: Vector, like: Pointer) -> Vector:
    levels = line.slope * cast(maximum(ranks - line.skipped, splat(1, ranks)), float64)
    return _cutoffs(minimum(levels, splat(line.ceiling, levels)), line.law, like)


@kernel(bare=True)
def _step_up(lists: Lists, line: _Line, ranks: Vector, moving: Vector) -> tuple[Vector, Vector]:
    while True:
        cutoffs = _on_line(line, ranks, lists.scores)
        found = count(lists, cutoffs, moving)
        moving &= (found < ranks) & (found > line.skipped)
        if not bits_of(moving):
            return found, cutoffs
        ranks = where(moving, found, ranks)


@kernel(bare=True)
def _adapt(
    whole: Lists,
    fewer: Lists,
    kind: int,
    level: Vector,
    ceiling: float,
    law: Law,
    m: int,
    wanted: Vector,
) -> tuple[Vector, Vector]:
    """The last count is of `fewer`, if the lists are packed."""
    zero, top = splat(0, int32), load(whole.marks, SIZE)
    if kind == TWO_STAGE:
        level /= level + 1
    else:
        top = count(whole, _cutoffs(splat(ceiling, level), law, whole.scores), wanted)
    slope = level * (1 - ceiling) / cast(m + 1 - top, level) if kind == STOREY else level / m
    for _ in range(1 + (kind == TWO_STAGE)):
        lists, ranks, line = whole, top, _Line(slope, zero, ceiling, law)
        if whole.stride:
            narrow(whole, _on_line(line, top, whole.scores), wanted, fewer)
            lists, ranks = fewer, load(fewer.marks, SIZE)
        if kind == HOMMEL:  # it rejects the p-values up to alpha over the number that are kept
            kept = m - _dismissed(lists, level, law, m, ranks, wanted)
            line = _Line(level / cast(maximum(kept, zero + 1), level), zero, 1.0, law)
            ranks = zero + 1
        found, cutoffs = _step_up(lists, line, ranks, wanted)
        slope = level / cast(maximum(m - found, zero + 1), level)
    return found, cutoffs


@kernel(inline=True)
def _dismissed(
    lists: Lists, level: Vector, law: Law, m: int, ranks: Vector, wanted: Vector
) -> Vector:
    """By bisection, the fewest smallest p-values to set aside for Simes's test to keep the rest.
    No more than `ranks` can be rejected."""
    low, high = splat(0, ranks), ranks
    while True:
        unsure = wanted & (low < high)
        if not bits_of(unsure):
            return low
        skipped = low + high >> 1
        line = _Line(level / cast(maximum(m - skipped, splat(1, ranks)), level), skipped, 1.0, law)
        found = _step_up(lists, line, ranks, unsure)[0]
        rejects = unsure & (found > skipped)
        low, ranks = where(rejects, skipped + 1, low), where(rejects, found, ranks)
        high = minimum(where(unsure & ~rejects, skipped, high), ranks)
