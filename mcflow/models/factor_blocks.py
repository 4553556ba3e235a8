"""Block factor models: X = mean + loading . Z + sqrt(1 - |loading|^2) e, alike within a block."""

import math
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, field_validator, model_validator

from mcflow.arrays import Floats
from mcflow.contracts import Method
from mcflow.covariance.dense import check_dense_size
from mcflow.covariance.joint import JointNull
from mcflow.covariance.roots import Root
from mcflow.errors import InputError
from mcflow.inputs.record import Count, Real, Record
from mcflow.models.base import Normals, Sample, SamplerName
from mcflow.models.drawing import Means, draw_sample
from mcflow.models.groups import Groups
from mcflow.plugins.fingerprint import by_value
from mcflow.randomness import Block

MOST_COUNTED = 10**12


class FactorBlock(Record):
    model_config = ConfigDict(defer_build=False)

    size: Count
    mean: Real
    """A block of mean 0 is null; in a one-sided test, so is one of negative mean."""
    loading: Real | tuple[Real, ...]
    """One number for each factor."""

    @model_validator(mode="after")
    def _variance_is_one(self) -> Self:
        if math.hypot(*np.atleast_1d(self.loading)) > 1 + 1e-12:
            raise ValueError(f"loading = {self.loading} is longer than 1")
        return self


class FactorBlocks(Normals):
    """Blocks of exchangeable Gaussian statistics that load on common factors."""

    vectors: ClassVar[frozenset[str]] = frozenset({"blocks"})
    null_draws = frozenset({"joint"})

    blocks: tuple[FactorBlock, ...] = Field(min_length=1)
    """Tables of `size`, `mean` and `loading`."""
    scale: Count = 1
    """Multiplies every size."""
    df: Annotated[Real, Field(ge=1, le=1e12)] | None = None
    """Gives t statistics that share one estimate of the variance."""
    sided: Literal["two", "one"] = "two"
    sampler: SamplerName = "auto"
    """`auto` is the faster of `statistics` and `counts`. The others give the FDR and FWER with far
    smaller errors: `tilted` for any procedure, and the rest for step-up ones."""

    @field_validator("blocks", mode="before")
    @classmethod
    def _name_the_triples(cls, blocks: Any) -> Any:
        if not isinstance(blocks, list | tuple | np.ndarray):
            raise ValueError("expected a list of {size, mean, loading}")
        named = []
        for block in blocks:
            is_row = isinstance(block, list | tuple | np.ndarray)
            if is_row and len(block) != 3:
                raise ValueError(f"{block} is not (size, mean, loading)")
            named.append(
                dict(zip(FactorBlock.model_fields, block, strict=True)) if is_row else block
            )
        return named

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        lengths = {np.size(block.loading) for block in self.blocks}
        if len(lengths) > 1 or 0 in lengths:
            raise ValueError("blocks: every loading needs one number for each factor")
        if self.m > MOST_COUNTED:
            raise ValueError(f"blocks: m = {self.m:,} is past the limit of {MOST_COUNTED:,}")
        return self

    @property
    def m(self) -> int:
        return self.scale * sum(block.size for block in self.blocks)

    @property
    def m0(self) -> int:
        return self.groups.m0

    @property
    def sizes(self) -> tuple[int, int]:
        return self.m, self.m0

    @property
    def sigma(self) -> Floats:
        return self.groups.root().matrix()

    @property
    def mu(self) -> Floats:
        return np.repeat(self.groups.means, self.groups.sizes)

    @cached_property
    def groups(self) -> Groups:
        means = np.array([block.mean for block in self.blocks], float)
        return Groups(
            np.array([block.size * self.scale for block in self.blocks]),
            means,
            np.array([np.atleast_1d(block.loading) for block in self.blocks], float),
            means == 0 if self.sided == "two" else means <= 0,
            self.law,
        )

    @cached_property
    def _parts(self) -> tuple[Root, Hashable, Means]:
        groups = self.groups
        member = by_value([groups.sizes, groups.loadings])
        return groups.root(), member, Means.of(self.mu, np.repeat(groups.is_null, groups.sizes))

    @cached_property
    def joint(self) -> JointNull:
        return JointNull.of(self._parts[0], self.law)

    def sample(self, block: Block) -> Sample:
        return draw_sample(*self._parts, self.law, {}, block, self.joint.variances)

    def check(self, methods: Sequence[Method]) -> None:
        if self.df and self.sampler not in ("auto", "statistics", "tilted"):
            raise InputError(f"sampler = '{self.sampler}' needs z statistics")
        if self.sampler in ("tail", "tilted"):
            check_dense_size(self.m)
            if self.groups.means[self.groups.is_null].any():
                raise InputError(f"sampler = '{self.sampler}' needs nulls of mean 0")
