"""Nguyen and Matias's mixture: independent p-values of density theta + (1 - theta) f."""

from typing import Annotated

import numpy as np
from pydantic import Field

from mcflow.arrays import Bools, Floats, Ints
from mcflow.evidence import Evidence, NegatedP, NullLaw
from mcflow.inputs.record import Count, Real, Share
from mcflow.kernels import kernel
from mcflow.models.base import Model, Sample
from mcflow.randomness import Block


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

    @property
    def setting(self) -> tuple[int, NullLaw]:
        return self.n, NegatedP()

    @property
    def mean_m0(self) -> float:
        return self.theta * self.n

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


@kernel
def _mix(
    is_null: Bools, positions: Floats, roots: Floats, support: float, p: Floats, negated: Floats
) -> None:
    for row in range(p.shape[0]):
        for i in range(p.shape[1]):
            null, alternative = positions[row, i], support * (1 - roots[row, i])
            value = null if is_null[row, i] else alternative
            p[row, i], negated[row, i] = value, -value
