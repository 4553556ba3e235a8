"""Nguyen and Matias's mixture: independent p-values of density theta + (1 - theta) f."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mcflow.arrays import Bools, Floats, Ints
from mcflow.errors import InputError
from mcflow.evidence import Evidence, NegatedP
from mcflow.kernels import kernel
from mcflow.models.base import Model, Sample
from mcflow.pi0.base import Binned
from mcflow.pi0.tails import Oracle
from mcflow.randomness import Block
from mcflow.record import Count, Real, Share

LONGEST_DRAWN = 10**8
"""The most p-values in a replicate, where they must be drawn one by one."""


class Mixture(Model):
    """Each p-value is null with probability theta, or else support (1 - U^(1/s))."""

    n: Annotated[Count, Field(le=10**10)]
    """The number of p-values."""
    s: Annotated[Real, Field(ge=1)] = 3.0
    """The alternative's density ends like (support - x)^(s - 1): with a jump if s = 1."""
    support: Annotated[Real, Field(gt=0, le=1)] = 1.0
    """Where the alternative's density ends."""
    theta: Share
    """The probability of a true null."""

    @property
    def block_size(self) -> int:
        return 2 ** min(max(18 - self.n.bit_length(), 0), 12)

    def check(self, methods: Sequence[Any]) -> None:
        if self.n > LONGEST_DRAWN and not all(isinstance(method, Binned) for method in methods):
            raise InputError(
                f"n = {self.n}: above {LONGEST_DRAWN:,} only histogram estimators can be simulated"
            )

    def sampler_for(self, method: Any) -> Model:
        return BinnedMixture(**dict(self)) if isinstance(method, Binned) else self

    def sample(self, block: Block) -> Sample:
        shape, buffer = (block.replicates, self.n), block.workspace.buffer

        def uniforms(purpose: str) -> Floats:
            rng = block.rng(purpose, self.n)
            return rng.random(out=buffer(purpose, shape))

        def roots() -> Floats:
            return np.power(positions, 1 / self.s, out=buffer("mixture roots", shape))

        labels, positions = block.shared(
            "mixture", self.n, lambda: (uniforms("mixture labels"), uniforms("mixture positions"))
        )
        root = block.shared("mixture roots", (self.n, self.s), roots)
        is_null = np.less(labels, self.theta, out=buffer("mixture nulls", shape, bool))
        p, statistics = buffer("mixture p", shape), buffer("mixture statistics", shape)
        _mix(is_null, positions, root, self.support, p, statistics)
        evidence = Evidence(statistics, NegatedP())
        evidence.p = p
        return Sample(evidence, is_null)

    def cdf(self, x: Floats) -> Floats:
        return self.theta * x + (1 - self.theta) * (
            1 - np.maximum(1 - x / self.support, 0) ** self.s
        )

    def counts(self, rng: np.random.Generator, cuts: Floats, replicates: int) -> Ints:
        """Histograms of n p-values, with these inner edges, at a cost that does not grow with n."""
        shares = np.diff(self.cdf(cuts), prepend=0, append=1)
        return rng.multinomial(self.n, np.maximum(shares, 0), replicates)

    def estimation_errors(self, block: Block, estimators: Sequence[Any]) -> Floats:
        """The truth is theta itself, not the share of nulls that a replicate happens to have."""
        informed = [self._informed(estimator) for estimator in estimators]
        return np.stack(self._estimates(block, informed)) - self.theta

    def _estimates(self, block: Block, estimators: Sequence[Any]) -> list[Floats]:
        evidence = self.sample(block).evidence
        return [estimator.estimate(evidence) for estimator in estimators]

    def _informed(self, estimator: Any) -> Any:
        if isinstance(estimator, Oracle) and estimator.support is None:
            return estimator.model_copy(update={"support": self.support})
        return estimator


class BinnedMixture(Mixture):
    """The same law, for estimators that read only a histogram. They always take this route, each
    with a fresh stream, so their numbers do not depend on what else a sweep holds."""

    @property
    def block_size(self) -> int:
        return 256

    def _estimates(self, block: Block, estimators: Sequence[Any]) -> list[Floats]:
        drawn: dict[bytes, Ints] = {}
        estimates = []
        for estimator in estimators:
            cuts = estimator.cuts(self.n)
            key = cuts.tobytes()
            if key not in drawn:
                rng = block.rng("mixture counts", self.n, cuts.size)
                drawn[key] = self.counts(rng, cuts, block.replicates)
            estimates.append(estimator.clipped(estimator.from_counts(drawn[key], self.n)))
        return estimates


@kernel
def _mix(
    is_null: Bools, positions: Floats, roots: Floats, support: float, p: Floats, negated: Floats
) -> None:
    for row in range(p.shape[0]):
        for i in range(p.shape[1]):
            null, alternative = positions[row, i], support * (1 - roots[row, i])
            value = null if is_null[row, i] else alternative
            p[row, i], negated[row, i] = value, -value
