"""Stepwise procedures in block factor models, simulated by counts: the cost is nearly free of m.

Given the factors the statistics are independent. A step-up procedure is the iteration k <- N(k)
from m, where N(k) counts the scores that reach the k-th cutoff, and from one level to the next
each group's count thins binomially. A step-down procedure is k <- N(k + 1) from 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.contracts import Estimator, Needs, Outcomes, Rule
from mcflow.kernels.normals import normals
from mcflow.models.groups import Groups
from mcflow.procedures.counted import cutoffs
from mcflow.randomness import Block

MOST_TABULATED = 10**8
_LONGEST_TABLE = 100_000

Cutoffs = Callable[[Ints], Floats]
"""From levels in 1, ..., m to the critical values on the scale of the scores."""


@dataclass(frozen=True, eq=False)
class CountSampler:
    groups: Groups
    block_size: int
    name: ClassVar[str] = "counts"

    @classmethod
    def of(cls, groups: Groups) -> Self:
        return cls(groups, max(512, 2**15 >> (len(groups.sizes) | 2).bit_length()))

    def cutoffs(self, block: Block, rules: Sequence[Rule]) -> list[Cutoffs]:
        key = tuple(rules), self.groups.m, self.groups.law
        return block.workspace.latest(
            "counted cutoffs", key, lambda: [cutoffs_of(rule, self.groups) for rule in rules]
        )

    def outcomes(self, block: Block, rules: Sequence[Rule], needs: Needs) -> Outcomes:
        groups, found = self.groups, np.full((2, len(rules), block.replicates), np.nan)
        if "counts" in needs or self.name == "counts":
            # The whole block is drawn, since binomials use their random numbers unevenly.
            key = block.key("counted factors", groups.factors)
            centres = groups.centres(normals(key, block.index, self.block_size, groups.factors))
            for row, table in enumerate(self.cutoffs(block, rules)):
                steps = rules[row].procedure.steps
                step = step_up if steps and steps.direction == "up" else step_down
                rejected = step(groups, table, centres, block.rng("counts"))[:, : block.replicates]
                found[:, row] = rejected.sum(axis=0), rejected[groups.is_null].sum(axis=0)
        return Outcomes(found[0], found[1], groups.m, groups.m0, np.ones(len(rules), np.int64))

    def errors(self, block: Block, estimators: Sequence[Estimator]) -> Floats:
        raise NotImplementedError("an estimator needs the statistics")


def cutoffs_of(rule: Rule, groups: Groups) -> Cutoffs:
    m, law, steps = groups.m, groups.law, rule.procedure.steps
    assert steps
    if m > _LONGEST_TABLE and (at_ranks := steps.at_ranks):
        return lambda levels: law.score(at_ranks(levels, m, rule.alpha))
    return cutoffs(steps, rule.alpha, m, law).take


def _share(part: Floats, whole: Floats) -> Floats:
    return np.clip(part / np.maximum(whole, 1e-300), 0, 1)


def step_up(
    groups: Groups, cutoffs: Cutoffs, centres: Floats, rng: np.random.Generator, sure: int = -1
) -> Ints:
    """Each group's rejections, of shape (groups, replicates) like `centres`.

    One statistic of the group `sure`, if given, is taken to be infinite.
    """
    extra = (np.arange(len(groups.sizes)) == sure)[:, None]
    final, going = np.empty(centres.shape, np.int64), np.arange(centres.shape[1])
    counts, levels = groups.sizes[:, None] - extra, np.array([groups.m])
    before: Floats = np.ones(1)
    while going.size:
        after = groups.chances(centres, cutoffs(levels))
        counts = rng.binomial(counts, _share(after, before))
        final[:, going] = counts
        totals = counts.sum(axis=0) + (sure >= 0)
        on = np.flatnonzero((totals < levels) & counts.any(axis=0))
        going, levels = going[on], totals[on]
        counts, before, centres = counts.take(on, 1), after.take(on, 1), centres.take(on, 1)
    return final + extra


def step_down(groups: Groups, cutoffs: Cutoffs, centres: Floats, rng: np.random.Generator) -> Ints:
    """Each group's rejections, of shape (groups, replicates) like `centres`."""
    final, going = np.empty(centres.shape, np.int64), np.arange(centres.shape[1])
    counts, levels = np.zeros(centres.shape, np.int64), np.array([1])
    before: Floats = np.zeros(1)
    while going.size:
        after = groups.chances(centres, cutoffs(levels))
        counts += rng.binomial(groups.sizes[:, None] - counts, _share(after - before, 1 - before))
        final[:, going] = counts
        totals = counts.sum(axis=0)
        on = np.flatnonzero((totals >= levels) & (totals < groups.m))
        going, levels = going[on], totals[on] + 1
        counts, before, centres = counts.take(on, 1), after.take(on, 1), centres.take(on, 1)
    return final
