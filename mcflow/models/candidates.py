"""The random models of a probe. Each is a function of the seed and its number alone."""

from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, get_args

import numpy as np
from pydantic import Field

from mcflow.arrays import Floats
from mcflow.covariance import build_family
from mcflow.covariance.joint import JointNull
from mcflow.covariance.roots import Root
from mcflow.covariance.variances import factor_of
from mcflow.evidence import NullLaw
from mcflow.inputs.record import Array, Count, Integer, Level, Listed, Real, Share
from mcflow.models.base import Normals, Sample, SamplerName
from mcflow.models.drawing import Means, draw_sample
from mcflow.models.groups import Groups
from mcflow.models.random_blocks import best_sampler, random_groups, random_means
from mcflow.models.within import Kind, Within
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
    null_draws = frozenset({"joint"})
    counted_keys = {"candidates": "candidate"}  # noqa: RUF012

    conjecture: Literal["fdr", "simes"] = "fdr"
    """`fdr` allows any means (Conjecture 4.1); `simes` holds them at 0 (Conjecture 4.2)."""
    level: Level
    """The alpha whose cutoffs set the size of the means."""
    sided: Literal["one", "two"] = "two"
    df: Annotated[Real, Field(ge=1, le=1e12)] | None = None
    within: Kind | None = None
    max_correlation: Share | None = None
    covariance: Array | None = None
    """These three hold Sigma to a class, or to one matrix."""
    null_share: Share | None = None
    """The share of the candidates that have no signal."""
    families: Annotated[Listed[Family], Field(min_length=1)] = get_args(Family)
    m: Sizes = (3, 5, 10, 20, 50)
    """The sizes of a dense Sigma."""
    block_m: BlockSizes = (50, 1000, 10_000, 100_000)
    """The sizes of a random block factor model."""
    candidate: Annotated[Integer, Field(ge=0)] = 0

    @cached_property
    def held_to(self) -> Within:
        return Within(self.within, self.max_correlation, self.covariance)

    @cached_property
    def _has_signals(self) -> bool:
        is_spared = (
            self.null_share
            and stream(self.seed, "spared", self.candidate).random() < self.null_share
        )
        return self.conjecture != "simes" and not is_spared

    def outline_of(self, number: int) -> Outline:
        family = self.families[number % len(self.families)]
        rng = stream(self.seed, "candidate", number)
        if self.held_to.is_fixed or self.within == "many_to_one":
            m = self.m[rng.integers(len(self.m))]
            return Outline(self.within or "given", m, {"means": "random"}, rng)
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
        if self.held_to.is_fixed:
            return self.held_to.with_random_means(self.law, self.level, m, self._has_signals, rng)
        if family in ("random_blocks", "many_to_one"):
            nulls = int(rng.integers(1, 3) if self._has_signals else rng.integers(2, 5))
            signals, factors = (
                int(rng.integers(1, 4)) if self._has_signals else 0,
                shape.get("factors", 1),
            )
            return self.held_to.held(
                random_groups(self.law, self.level, m, nulls, signals, factors, rng)
            )
        if not self.held_to:
            return None
        root, mu = self._dense
        return self.held_to.held(
            Groups(np.ones(m, np.int64), mu, factor_of(root), mu == 0, self.law)
        )

    @cached_property
    def _dense(self) -> tuple[Root, Floats]:
        family, m, shape, rng = self._outline
        root = build_family(family, shape).root(m, rng)
        m1 = int(m ** rng.random()) if self._has_signals else 0
        return root, np.r_[np.zeros(m - m1), random_means(self.law, self.level, m, m1, rng)]

    @cached_property
    def _drawn(self) -> tuple[Root, Floats]:
        if groups := self.groups:
            return groups.root(), np.repeat(groups.means, groups.sizes)
        return self._dense

    @cached_property
    def joint(self) -> JointNull:
        return JointNull.of(self._drawn[0], self.law)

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
        drawn = self._drawn[0], (self.seed, self.candidate), self._means
        return draw_sample(*drawn, self.law, {}, block, self.joint.variances)

    def table(self, is_tilted: bool = False) -> dict[str, Any]:
        """The `[model]` of a spec that runs this candidate alone."""
        if self.groups:
            return self.groups.model_table("tilted" if is_tilted else self.sampler)
        keys = {"mean": self.mu.tolist(), "covariance": self.sigma.tolist(), "sided": self.sided}
        sampler, df = "tilted" if is_tilted else "tail", {"df": self.df} if self.df else {}
        return {"kind": "gaussian", "sampler": sampler, **keys, **df}


def _random_shape(family: str, m: int, rng: np.random.Generator) -> dict[str, Any]:
    """Log-uniform. One factor is left to the block models, where it can have a large m."""
    spread = rng.random()
    return {
        "lkj": {"eta": round(0.1 * 100**spread, 3)},
        "wishart": {"rank": int(2 * m**spread)},
        "random_factor": {"factors": int(2 * 3**spread)},
        "random_spectrum": {"concentration": round(0.05 * 100**spread, 3)},
    }[family]
