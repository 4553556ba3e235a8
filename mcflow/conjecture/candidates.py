"""The random models of a probe. Each is a function of the seed and its number alone."""

from typing import Annotated, Any, Literal, NamedTuple, get_args

import numpy as np
from pydantic import Field

from mcflow.conjecture import space
from mcflow.conjecture.estimates import Dense
from mcflow.conjecture.question import Question
from mcflow.covariance import build_family
from mcflow.models.groups import Groups
from mcflow.randomness import stream
from mcflow.record import Count, Listed

Family = Literal["lkj", "wishart", "random_factor", "random_spectrum", "random_blocks"]


class Candidate(NamedTuple):
    family: str
    shape: dict[str, Any]
    """The family's parameters, which are random too."""
    model: Dense | Groups


class Population(Question):
    families: Annotated[Listed[Family], Field(min_length=1)] = get_args(Family)
    m: Annotated[Listed[Annotated[Count, Field(ge=2, le=2000)]], Field(min_length=1)] = (
        3, 5, 10, 20, 50,
    )  # fmt: skip
    """The sizes of a dense Sigma."""
    block_m: Annotated[Listed[Annotated[Count, Field(ge=2, le=10**9)]], Field(min_length=1)] = (
        50, 1000, 10_000, 100_000,
    )  # fmt: skip
    """The sizes of a random block factor model."""

    def candidate(self, number: int) -> Candidate:
        rng, family = (
            stream(self.seed, "candidate", number),
            self.families[number % len(self.families)],
        )
        is_simes = self.conjecture == "simes"
        if family == "random_blocks":
            m, factors = int(rng.choice(self.block_m)), int(rng.integers(1, 3)) + is_simes
            nulls = int(rng.integers(2, 5) if is_simes else rng.integers(1, 3))
            signals = 0 if is_simes else int(rng.integers(1, 4))
            groups = space.random_groups(self, m, nulls, signals, factors, rng)
            return Candidate(family, {"factors": factors}, groups)
        m = int(rng.choice(self.m))
        shape = _random_shape(family, m, rng)
        root = build_family(family, shape).root(m, rng)
        m1 = 0 if is_simes else int(m ** rng.random())
        means = np.r_[np.zeros(m - m1), space.random_means(self, m, m1, rng)]
        return Candidate(family, shape, Dense(root, means, self.law))


def _random_shape(family: str, m: int, rng: np.random.Generator) -> dict[str, Any]:
    """Log-uniform. One factor is left to the block models, where it can have a large m."""
    spread = rng.random()
    return {
        "lkj": {"eta": round(0.1 * 100**spread, 3)},
        "wishart": {"rank": int(2 * m**spread)},
        "random_factor": {"factors": int(2 * 3**spread)},
        "random_spectrum": {"concentration": round(0.05 * 100**spread, 3)},
    }[family]
