"""Samplers of the mixture. Its truth is theta, not the share of nulls that a replicate has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.contracts import Estimator
from mcflow.models.mixture import Mixture
from mcflow.pi0.tails import Oracle
from mcflow.randomness import Block
from mcflow.samplers.plain import PlainSampler


@dataclass(frozen=True, eq=False)
class MixtureSampler(PlainSampler):
    model: Mixture

    def errors(self, block: Block, estimators: Sequence[Estimator]) -> Floats:
        informed = [self._informed(estimator) for estimator in estimators]
        return np.stack(self._estimates(block, informed)) - self.model.theta

    def _estimates(self, block: Block, estimators: Sequence[Any]) -> list[Floats]:
        evidence = self.sample(block).evidence
        return [estimator.estimate(evidence) for estimator in estimators]

    def _informed(self, estimator: Estimator) -> Estimator:
        if isinstance(estimator, Oracle) and estimator.support is None:
            return estimator.model_copy(update={"support": self.model.support})
        return estimator


class BinnedSampler(MixtureSampler):
    """For estimators that read only a histogram. They always take this route, each with a fresh
    stream, so their numbers do not depend on what else a sweep holds."""

    name: ClassVar[str] = "binned"

    @property
    def block_size(self) -> int:
        return 256

    def _estimates(self, block: Block, estimators: Sequence[Any]) -> list[Floats]:
        drawn: dict[bytes, Ints] = {}
        estimates, n = [], self.model.n
        for estimator in estimators:
            cuts = estimator.cuts(n)
            key = cuts.tobytes()
            if key not in drawn:
                rng = block.rng("mixture counts", n, cuts.size)
                drawn[key] = self.model.counts(rng, cuts, block.replicates)
            estimates.append(estimator.clipped(estimator.from_counts(drawn[key], n)))
        return estimates
