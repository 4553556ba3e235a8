"""An importance sampler for the FDR and FWER of a step-up rule, under any covariance.

Pick a null, and move its statistic into the tail; the others follow by regression. With R' and V'
the rejections once its p-value p is set to 0, the FDR is m0 times the integral over p of
E[1{p <= t(R')} / R'], and the FWER likewise with V' below. The integral is taken at one point in
each of (0, t(1)], (t(1), t(R)] and (t(R), t(m)], where R is the R' of the first point. Every term
is of the size of alpha, and for BH under independence their sum is constant.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy import uint64

from mcflow.arrays import Floats, Ints
from mcflow.contracts import Needs, Outcomes, Rule
from mcflow.evidence import NullLaw
from mcflow.kernels import kernel
from mcflow.procedures import rules as applying
from mcflow.randomness import Block
from mcflow.samplers.plain import PlainSampler

UNIFORMS = 5
"""Uniform numbers that a replicate needs."""
DITHER = 0.05
"""Near independence the terms are constant but for rare ones, and a run that met none would
report no error. Noise of mean 1 and this spread covers what a few thousand terms can miss."""


class TailSampler(PlainSampler):
    """Every other metric is plain."""

    name: ClassVar[str] = "tail"

    def outcomes(self, block: Block, rules: Sequence[Rule], needs: Needs) -> Outcomes:
        sample = self.sample(block)
        evidence, m0 = sample.evidence, int(sample.is_null.sum())
        statistics, sigma = evidence.statistics, self.sigma
        if not sample.is_null[:m0].all():
            order = np.argsort(~sample.is_null, kind="stable")
            statistics, sigma = statistics.take(order, axis=1), sigma[np.ix_(order, order)]
        uniforms = block.shared(
            "tail", (), lambda: block.rng("tail").random((block.replicates, UNIFORMS))
        )
        terms = [tail_terms(statistics, sigma, m0, rule, evidence.law, uniforms) for rule in rules]
        fdp, any_false = np.stack(terms, axis=1) * (1 + DITHER * block.normals("dither"))
        if "counts" in needs:
            plain = applying.count_outcomes(rules, sample, block.workspace, "rejected" in needs)
        else:
            unseen = np.full(fdp.shape, np.nan)
            plain = Outcomes(unseen, unseen, evidence.m, m0, np.ones(len(rules), np.int64))
        return replace(plain, fdp=fdp, any_false=any_false)


def tail_terms(
    statistics: Floats, covariance: Floats, m0: int, rule: Rule, law: NullLaw, uniforms: Floats
) -> tuple[Floats, Floats]:
    """Independent terms whose means are the FDR and the FWER.

    `statistics` are plain draws whose first m0 columns are the nulls, of mean 0; `uniforms` is
    (replicates, UNIFORMS).
    """
    fdp, any_false = np.zeros((2, len(statistics)))
    if m0 == 0:
        return fdp, any_false
    m, steps = statistics.shape[1], rule.procedure.steps
    assert steps
    levels = np.r_[0, np.clip(steps.critical_values(m, rule.alpha), 1e-300, 1 - 1e-16)]
    cutoffs = applying.cutoffs(steps, rule.alpha, m, law)
    null = (uniforms[:, 0] * m0).astype(np.int64)
    signs = np.where(law.two_sided & (uniforms[:, 1] < 0.5), -1.0, 1.0)

    def add(rows: Ints, p: Floats, weights: Floats | float) -> Ints:
        moved = rows, null[rows], law.score(p) * signs[rows]
        counts = _rejections_after(*moved, statistics, covariance, m0, cutoffs, law.two_sided)
        weights = m0 * weights * (p <= levels[counts[0]])
        fdp[rows] += weights / counts[0]
        any_false[rows] += weights / counts[1]
        return counts[0]

    first, last = levels[1], levels[-1]
    reached = levels[add(np.arange(len(fdp)), first * (1 - uniforms[:, 2]), first)]
    rows = np.flatnonzero(reached > first)
    widths = reached[rows] - first
    add(rows, first + widths * uniforms[rows, 3], widths)
    rows = np.flatnonzero(reached < last)
    spans = np.log(last / reached[rows])
    p = reached[rows] * np.exp(spans * uniforms[rows, 4])
    add(rows, p, p * spans)
    return fdp, any_false


@kernel
def _rejections_after(
    rows: Ints,
    nulls: Ints,
    values: Floats,
    statistics: Floats,
    covariance: Floats,
    m0: int,
    cutoffs: Floats,
    two_sided: bool,
) -> Ints:
    """R' and V' for each of `rows`, once its null is moved to its value."""
    m = statistics.shape[1]
    counts, scores = np.empty((2, len(rows)), np.int64), np.empty(m)
    for place in range(len(rows)):
        row, null = uint64(rows[place]), uint64(nulls[place])
        shift = values[place] - statistics[row, null]
        for i in range(m):
            moved = statistics[row, i] + shift * covariance[null, i]
            scores[i] = abs(moved) if two_sided else moved
        scores[null] = np.inf
        level, count = m + 1, m
        while 1 < count < level:
            level, cutoff, count = count, cutoffs[uint64(count)], 0
            for i in range(m):
                count += scores[i] >= cutoff
        false, cutoff = 0, cutoffs[uint64(count)]
        for i in range(m0):
            false += scores[i] >= cutoff
        counts[0, place], counts[1, place] = count, false
    return counts
