"""An importance sampler for the FDR and FWER of a step-up rule, under any covariance.

Pick a null, and move its statistic into the tail; the others follow by regression. With R' and V'
the rejections once its p-value p is set to 0, the FDR is m0 times the integral over p of
E[1{p <= t(R')} / R'], and the FWER likewise with V' below. The integral is taken at one point in
each of (0, t(1)], (t(1), t(R)] and (t(R), t(m)], where R is the R' of the first point. Every term
is of the size of alpha, and for BH under independence their sum is constant.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import ClassVar, NamedTuple

import numpy as np
from numpy import float64, int32, uint64

from mcflow.arrays import Floats
from mcflow.contracts import Needs, Outcomes, Rule, Sample
from mcflow.evidence import NullLaw
from mcflow.kernels import kernel
from mcflow.kernels.counting import step
from mcflow.kernels.elementary import exp, log, normal_score
from mcflow.kernels.lists import END, MARKS, NULLS_END, Lists, count_false
from mcflow.kernels.normals import seeded, uniform
from mcflow.kernels.tiles import Tiles, statistic
from mcflow.kernels.vectors import (
    LANES,
    Pointer,
    Vector,
    cast,
    fma,
    gather,
    load,
    pointer,
    splat,
    store,
    where,
)
from mcflow.procedures.counted import cutoffs
from mcflow.procedures.rules import count_outcomes
from mcflow.procedures.tiled import TiledEvidence
from mcflow.randomness import Block
from mcflow.samplers.plain import PlainSampler

DITHER = 0.05
"""Near independence the terms are constant but for rare ones, and a run that met none would
report no error. Noise of mean 1 and this spread covers what a few thousand terms can miss."""


class TailSampler(PlainSampler):
    """Every other metric is plain."""

    name: ClassVar[str] = "tail"

    def outcomes(self, block: Block, rules: Sequence[Rule], needs: Needs) -> Outcomes:
        sample = self.sample(block)
        evidence, m, buffer = sample.evidence, sample.evidence.m, block.workspace.buffer
        assert isinstance(evidence, TiledEvidence)
        terms = np.zeros((len(rules), 2, len(evidence.tiles.noise) * LANES))
        scratch = buffer("tail", (3 * m * LANES,))
        for rule, out in zip(rules if sample.m0 else (), terms, strict=False):
            setting = evidence.tiles, self.sigma, *_levels(rule, m, evidence.law)
            _draw_terms(
                block.key("tail"), block.index, *setting, evidence.law.two_sided, scratch, out
            )
        fdp, any_false = terms.swapaxes(0, 1)[..., : block.replicates]
        return replace(other_outcomes(sample, block, rules, needs), fdp=fdp, any_false=any_false)


def other_outcomes(sample: Sample, block: Block, rules: Sequence[Rule], needs: Needs) -> Outcomes:
    """Plain counts, if any metric wants them."""
    if "counts" in needs:
        return count_outcomes(rules, sample, block.workspace, "rejected" in needs)
    unseen = np.broadcast_to(np.nan, (len(rules), block.replicates))
    return Outcomes(unseen, unseen, sample.evidence.m, sample.m0, np.ones(len(rules), np.int64))


@lru_cache(maxsize=256)
def _levels(rule: Rule, m: int, law: NullLaw) -> tuple[Floats, Floats]:
    """The critical values and their cutoffs, for levels 0 to m."""
    steps = rule.procedure.steps
    assert steps
    levels = np.r_[0, np.clip(steps.critical_values(m, rule.alpha), 1e-300, 1 - 1e-16)]
    return levels, cutoffs(steps, rule.alpha, m, law)


class _Move(NamedTuple):
    """A tile whose statistics, nulls first, are base + slope * (the chosen null's statistic)."""

    lists: Lists
    base: Pointer
    slope: Pointer
    chosen: Vector
    sign: Vector
    levels: Pointer
    cutoffs: Pointer
    m: int
    two_sided: bool


@kernel
def _draw_terms(
    key: uint64,
    number: int,
    tiles: Tiles,
    sigma: Floats,
    levels: Floats,
    table: Floats,
    two_sided: bool,
    scratch: Floats,
    out: Floats,
) -> None:
    """Independent terms whose means are the FDR and the FWER. The nulls have mean 0."""
    m, m0, state, marks = len(sigma), tiles.nulls.size, seeded(key, number), np.zeros(MARKS, int32)
    marks[NULLS_END], marks[END] = m0 * LANES, m * LANES
    lists = Lists(pointer(scratch, 0), pointer(marks, 0), pointer(scratch, 0), 0)
    base, slope = pointer(lists.scores, m * LANES), pointer(lists.scores, 2 * m * LANES)
    for tile in range(len(tiles.noise)):
        u, state = uniform(state)
        chosen, own = cast(u * m0, int32), splat(0, float64)
        row = gather(pointer(tiles.nulls, 0), chosen) * m
        for place in range(m):
            i = tiles.nulls[place] if place < m0 else tiles.others[place - m0]
            z = cast(statistic(tiles, tile, i)[0], float64)
            own = where(chosen == place, z, own)
            store(base, place * LANES, z)
            store(slope, place * LANES, gather(pointer(sigma, i), row))
        for at in range(0, m * LANES, LANES):
            store(base, at, fma(load(slope, at), -own, load(base, at)))
        u, state = uniform(state)
        sign = where(u < 0.5 * two_sided, splat(-1, u), 1)
        move = _Move(
            lists, base, slope, chosen, sign, pointer(levels, 0), pointer(table, 0), m, two_sided
        )
        fdp = any_false = splat(0, float64)
        first = reached = splat(levels[1], float64)
        for part in range(3):
            u, state = uniform(state)
            p, weight = first * u, first
            if part == 1:
                p, weight = fma(reached - first, u, first), reached - first
            elif part == 2:
                span = log(levels[m] / reached)
                p = reached * exp(span * u)
                weight = p * span
            level, found, false = _moved_to(move, p)
            weight = where(p <= level, weight, 0)
            fdp, any_false = fdp + weight / found, any_false + weight / false
            reached = reached if part else level
        u, state = uniform(state)
        dither = fma(u - 0.5, DITHER * 12**0.5, 1) * m0
        store(pointer(out, 0), tile * LANES, fdp * dither)
        store(pointer(out, out.shape[1]), tile * LANES, any_false * dither)
    marks[0] = 0  # keeps it alive until here


@kernel(inline=True)
def _moved_to(move: _Move, p: Vector) -> tuple[Vector, Vector, Vector]:
    """t(R'), R' and V', once the chosen null has this p-value."""
    value = normal_score(p * (0.5 if move.two_sided else 1)) * move.sign
    for place in range(move.m):
        z = fma(load(move.slope, place * LANES), value, load(move.base, place * LANES))
        score = where(move.chosen == place, np.inf, abs(z) if move.two_sided else z)
        store(move.lists.scores, place * LANES, score)
    found, reached = step(move.lists, move.cutoffs, 0, splat(move.m, int32), p > 0)
    false = count_false(move.lists, reached, p > 0)
    return gather(move.levels, found), cast(found, p), cast(false, p)
