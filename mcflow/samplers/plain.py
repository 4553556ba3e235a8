"""The sampler that draws every statistic, and so serves any method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from mcflow.arrays import Floats
from mcflow.contracts import Decision, Estimator, Law, Needs, Outcomes, Rule, Sample
from mcflow.models.worst_case import WorstCase
from mcflow.procedures.decisions import Decided
from mcflow.procedures.rules import count_outcomes
from mcflow.randomness import Block


@dataclass(frozen=True, eq=False)
class PlainSampler:
    model: Law
    name: ClassVar[str] = "statistics"

    @property
    def block_size(self) -> int:
        return self.model.block_size

    @cached_property
    def sigma(self) -> Floats:
        return self.model.statistics_sigma

    def sample(self, block: Block) -> Sample:
        return self._furnished(self.model.sample(block), block)

    def _furnished(self, sample: Sample, block: Block) -> Sample:
        sample.evidence.find_sigma, sample.evidence.stream = lambda: self.sigma, block.rng
        sample.evidence.find_joint = lambda: self.model.joint
        return sample

    def outcomes(self, block: Block, rules: Sequence[Rule], needs: Needs) -> Outcomes:
        return count_outcomes(rules, self.sample(block), block.workspace, "rejected" in needs)

    def errors(self, block: Block, estimators: Sequence[Estimator]) -> Floats:
        sample = self.sample(block)
        estimates = [estimator.estimate(sample.evidence) for estimator in estimators]
        return np.stack(estimates) - sample.is_null.mean(axis=-1)


@dataclass(frozen=True, eq=False)
class LevelSampler(PlainSampler):
    """For a worst case, which is another model at each level."""

    model: WorstCase

    def outcomes(self, block: Block, rules: Sequence[Rule], needs: Needs) -> Outcomes:
        counts = np.empty((2, len(rules), block.replicates))
        decisions: dict[int, Decision] = {}
        for alpha in {rule.alpha for rule in rules}:
            rows = [row for row, rule in enumerate(rules) if rule.alpha == alpha]
            sample = self._furnished(self.model.sample_against(alpha, block), block)
            chosen = [rules[row] for row in rows]
            found = count_outcomes(chosen, sample, block.workspace, "rejected" in needs)
            counts[:, rows] = found.rejections, found.false_rejections
            # The next level's counts would overwrite the cutoffs.
            kept = (Decided(sample, one.rule, one.rejected) for one in found.decisions)
            decisions.update(zip(rows, kept, strict=False))
        return replace(
            found,
            rejections=counts[0],
            false_rejections=counts[1],
            runs=np.ones(len(rules), np.int64),
            decisions=[decisions[row] for row in sorted(decisions)],
        )
