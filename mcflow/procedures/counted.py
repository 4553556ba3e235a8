"""Rules that need no mask of rejections, made ready for `kernels.counting`."""

import threading
from collections.abc import Callable
from functools import lru_cache
from typing import TypeGuard

import numpy as np
from cachetools import LRUCache, cached

from mcflow.arrays import Bools, Floats, Ints
from mcflow.contracts import Adaptive, Steps
from mcflow.evidence import Evidence, Normal, NullLaw, Student
from mcflow.kernels import counting, kinds
from mcflow.kernels.lists import MARKS, SQUARE, row_stride
from mcflow.kernels.sorting import sorting_network
from mcflow.kernels.vectors import LANES, PACKS_AT_ONCE
from mcflow.procedures.tiled import TiledEvidence
from mcflow.randomness import Workspace

Counted = tuple[tuple[Steps | Adaptive, float], ...]
"""Each rule as its way of counting and its level. All are stepwise, or none is."""

Cutoffs = Callable[[Ints], Floats]
"""From levels in 1, ..., m to the critical values on the scale of the scores."""

CACHE_BYTES = 2**26
NO_SHARES = np.ones(0)
NARROWING = 3
"""A list is packed again for rules whose critical values are this many times smaller."""


def cutoffs(steps: Steps, alpha: float, m: int, law: NullLaw) -> Floats:
    """The critical values on the scale of the scores, for levels 0 (infinity) to m."""
    # Rounding must not make a cutoff rise, or an iteration might never end.
    return np.minimum.accumulate(np.r_[np.inf, law.score(steps.critical_values(m, alpha))])


def cutoffs_at(steps: Steps, alpha: float, m: int, law: NullLaw, longest: int) -> Cutoffs:
    """From a table if m is at most `longest`, or if the procedure has no other way."""
    if m > longest and (at_ranks := steps.at_ranks):
        return lambda levels: law.score(at_ranks(levels, m, alpha))
    return cutoffs(steps, alpha, m, law).take


def is_tiled(evidence: Evidence) -> TypeGuard[TiledEvidence]:
    return isinstance(evidence, TiledEvidence) and evidence.has_whole_tiles


def count_rules(
    counted: Counted,
    evidence: Evidence,
    is_null: Bools | None,
    workspace: Workspace,
    shares: Floats = NO_SHARES,
    parts: int = 2,
) -> Floats:
    """All rejections, the false ones and the cutoffs, each of shape (rules, replicates). They are
    valid until the workspace counts rules of the same kind again. Tiles know their own nulls."""
    (replicates, m), dtype = evidence.shape, np.float32 if is_tiled(evidence) else np.float64
    rules = _rules(counted, m, evidence.law, dtype)._replace(shares=shares)
    kind, tiles = type(counted[0][0]).__name__, -(-replicates // LANES)
    out = workspace.buffer(f"{kind} counts", (parts, len(counted), tiles * LANES), dtype)

    def room(kept: int, size: int, stride: int) -> counting.Room:
        return counting.Room(
            workspace.buffer(f"{kind} lists", (kept, size), dtype),
            workspace.buffer(f"{kind} marks {dtype}", (kept, 2 * MARKS), np.int32),
            workspace.buffer("spare list", (SQUARE * LANES + size,), dtype),
            stride,
        )

    if not is_tiled(evidence):
        truth = np.ascontiguousarray(np.atleast_2d(np.array(is_null))).view(np.uint8)
        statistics, stride = np.require(evidence.statistics, float, ["C", "W"]), row_stride(m)
        counting.count_rows(
            statistics, truth, rules, room(1, min(replicates, LANES) * stride, stride), out
        )
    elif m < _packed_from(counted):
        size = evidence.tiles.nulls.size + evidence.tiles.others.size
        is_sorted = kind == "Steps" and size <= 16 * (len(counted) - 2)
        workspace.is_repeated(kind, None)
        network = sorting_network(size if is_sorted else 0)
        counting.count_tiles(evidence.tiles, rules, room(1, size * LANES, 0), False, network, out)
    else:
        # Cells that differ in the effect have the same nulls, which are most of the work.
        key = evidence.nulls_key and (evidence.nulls_key, rules.floor, rules.two_sided)
        # Keeping them takes room in the cache, so it starts only once they have been wanted twice.
        were_kept, stride = workspace.repeats[kind] > 0, row_stride(m)
        has_nulls = workspace.is_repeated(kind, key) and were_kept
        packed = room(tiles if workspace.repeats[kind] else 1, LANES * stride, stride)
        counting.count_tiles(evidence.tiles, rules, packed, has_nulls, sorting_network(0), out)
    return out[..., :replicates]


def _packed_from(counted: Counted) -> int:
    """The m at which packing pays. Several rules share its cost."""
    if len(counted) == 1 and isinstance(counted[0][0], Steps) and not PACKS_AT_ONCE:
        return 20_000
    return 200 if len(counted) > 3 else 400


@cached(
    LRUCache(CACHE_BYTES, lambda rules: min(rules.tables.nbytes + 2**12, CACHE_BYTES)),
    lock=threading.Lock(),
)
def _rules(counted: Counted, m: int, law: NullLaw, dtype: type) -> counting.Rules:
    is_stepwise = isinstance(counted[0][0], Steps)
    tables: Floats = np.empty((len(counted), (m + 2) * is_stepwise), dtype)
    codes, ceilings = np.empty(len(counted), np.int64), np.ones(len(counted))
    for row, (way, alpha) in enumerate(counted):
        if isinstance(way, Steps):
            exact = cutoffs(way, alpha, m, law)
            tables[row] = rounded_up(np.r_[exact, exact[-1]], dtype)
            codes[row] = kinds.UP if way.direction == "up" else kinds.DOWN
        else:
            codes[row] = way.kind
            ceilings[row] = alpha if way.kind == kinds.HOMMEL else way.ceiling
    floor = tables[:, m].min() if is_stepwise else _just_below(law.score(ceilings).min())
    order, narrows = np.arange(len(counted)), np.zeros(len(counted), bool)
    if is_stepwise:
        typical, listed = (
            law.p_value(tables[:, m // 4 + 1].astype(float)),
            law.p_value(np.array(floor)),
        )
        order = np.argsort(-typical, kind="stable")
        for place, level in enumerate(typical[order[:-1]]):
            if level * NARROWING < listed:
                narrows[place], listed = True, level
    alphas, lowest = (
        np.array([a / (1 - a * getattr(way, "at_odds", False)) for way, a in counted]),
        float(max(floor, np.finfo(np.float32).min)),
    )
    inverse = counting.Law(0, NO_SHARES[:0]) if is_stepwise else _inverse(law)
    return counting.Rules(
        codes, alphas, ceilings, tables, order, narrows, NO_SHARES, inverse, law.two_sided, lowest
    )


@lru_cache(maxsize=64)
def _inverse(law: NullLaw) -> counting.Law:
    if not isinstance(law, Student):
        return counting.Law((1 + law.two_sided) * isinstance(law, Normal), NO_SHARES[:0])
    z = np.arange(0, 20, counting.STRETCH_STEP).clip(1e-3)
    return counting.Law(1 + law.two_sided, np.log(law.score(Normal(law.two_sided).p_value(z)) / z))


def _just_below(score: float) -> float:
    """The kernel's own cutoffs are this near the exact ones."""
    return score - 1e-4 * (1 + abs(score))


def rounded_up(values: Floats, dtype: type) -> Floats:
    """So that a float32 score reaches a cutoff exactly when it reaches the true one. None is -inf,
    which stands for no score."""
    if values.dtype == dtype == np.float32:
        return values
    nearest: Floats = np.maximum(values, np.finfo(np.float32).min).astype(dtype)
    return np.where(nearest < values, np.nextafter(nearest, np.inf), nearest)
