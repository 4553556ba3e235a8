"""The random models of a probe. Each is a function of the seed and its number alone."""

from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, get_args

import numpy as np
from pydantic import Field

from mcflow.arrays import Floats
from mcflow.covariance import build_family
from mcflow.covariance.roots import Root
from mcflow.evidence import NullLaw
from mcflow.inputs.record import Count, Integer, Level, Listed
from mcflow.models.base import Normals, Sample, SamplerName
from mcflow.models.drawing import Means, draw_sample
from mcflow.models.groups import Groups
from mcflow.models.random_blocks import best_sampler, random_groups, random_means
from mcflow.randomness import Block, stream

Family = Literal["lkj", "wishart", "random_factor", "random_spectrum", "random_blocks"]
Sizes = Annotated[Listed[Annotated[Count, Field(ge=2, le=2000)]], Field(min_length=1)]
BlockSizes = Annotated[Listed[Annotated[Count, Field(ge=2, le=10**9)]], Field(min_length=1)]


class Outline(NamedTuple):
    """What is known of a candidate before its Sigma is drawn, which may be slow."""

    family: str
    m: int
    shape: dict[str, Any]
    """The family's parameter, which is random too."""
    rng: np.random.Generator


class Candidate(Normals):
    """N(mu, Sigma), with both at random."""

    vectors = frozenset({"families", "m", "block_m"})
    counted_keys = {"candidates": "candidate"}  # noqa: RUF012

    conjecture: Literal["fdr", "simes"] = "fdr"
    """`fdr` allows any means (Conjecture 4.1); `simes` holds them at 0 (Conjecture 4.2)."""
    level: Level
    """The alpha whose cutoffs set the size of the means."""
    sided: Literal["one", "two"] = "two"
    families: Annotated[Listed[Family], Field(min_length=1)] = get_args(Family)
    m: Sizes = (3, 5, 10, 20, 50)
    """The sizes of a dense Sigma."""
    block_m: BlockSizes = (50, 1000, 10_000, 100_000)
    """The sizes of a random block factor model."""
    candidate: Annotated[Integer, Field(ge=0)] = 0

    def outline_of(self, number: int) -> Outline:
        family = self.families[number % len(self.families)]
        rng = stream(self.seed, "candidate", number)
        sizes = self.block_m if family == "random_blocks" else self.m
        m = sizes[rng.integers(len(sizes))]
        if family == "random_blocks":
            factors = int(rng.integers(1, 3)) + (self.conjecture == "simes")
            return Outline(family, m, {"factors": factors}, rng)
        return Outline(family, m, _random_shape(family, m, rng), rng)

    @cached_property
    def _outline(self) -> Outline:
        return self.outline_of(self.candidate)

    @cached_property
    def groups(self) -> Groups | None:
        family, m, shape, rng = self._outline
        if family != "random_blocks":
            return None
        is_simes = self.conjecture == "simes"
        nulls = int(rng.integers(2, 5) if is_simes else rng.integers(1, 3))
        signals = 0 if is_simes else int(rng.integers(1, 4))
        return random_groups(self.normal_law, self.level, m, nulls, signals, shape["factors"], rng)

    @cached_property
    def _drawn(self) -> tuple[Root, Floats]:
        if groups := self.groups:
            return groups.root(), np.repeat(groups.means, groups.sizes)
        family, m, shape, rng = self._outline
        root = build_family(family, shape).root(m, rng)
        m1 = 0 if self.conjecture == "simes" else int(m ** rng.random())
        return root, np.r_[np.zeros(m - m1), random_means(self.normal_law, self.level, m, m1, rng)]

    @property  # type: ignore[misc]
    def sampler(self) -> SamplerName:
        return best_sampler(self.groups) if self.groups else "tail"

    @property
    def mu(self) -> Floats:
        return self._drawn[1]

    @property
    def sigma(self) -> Floats:
        return self._drawn[0].matrix()

    @property
    def sizes(self) -> tuple[int, int]:
        return self._outline.m, self.groups.m0 if self.groups else int((self.mu == 0).sum())

    @property
    def setting(self) -> tuple[int, NullLaw]:
        return self._outline.m, self.law

    @cached_property
    def _means(self) -> Means:
        return Means.of(self.mu, self.mu == 0)

    @property
    def is_drawn(self) -> bool:
        return True

    def sample(self, block: Block) -> Sample:
        return draw_sample(
            self._drawn[0], (self.seed, self.candidate), self._means, self.law, {}, block
        )

    def table(self) -> dict[str, Any]:
        """The `[model]` of a spec that runs this candidate alone."""
        if self.groups:
            return self.groups.model_table()
        arrays = {"mean": self.mu.tolist(), "covariance": self.sigma.tolist()}
        return {"kind": "gaussian", "sampler": "tail", **arrays, "sided": self.sided}


def _random_shape(family: str, m: int, rng: np.random.Generator) -> dict[str, Any]:
    """Log-uniform. One factor is left to the block models, where it can have a large m."""
    spread = rng.random()
    return {
        "lkj": {"eta": round(0.1 * 100**spread, 3)},
        "wishart": {"rank": int(2 * m**spread)},
        "random_factor": {"factors": int(2 * 3**spread)},
        "random_spectrum": {"concentration": round(0.05 * 100**spread, 3)},
    }[family]
