"""Block factor models: X = mean + loading . Z + sqrt(1 - |loading|^2) e, alike within a block."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, field_validator, model_validator

from mcflow.arrays import Floats
from mcflow.covariance.roots import FactorRoot
from mcflow.errors import InputError
from mcflow.evidence import Evidence, Normal
from mcflow.models.base import Model, Sample, block_size_for
from mcflow.models.groups import Groups
from mcflow.models.samplers import counting_sampler
from mcflow.randomness import Block
from mcflow.record import Count, Real, Record

MOST_COUNTED = 10**12
MOST_DRAWN = 10**7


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


class FactorBlocks(Model):
    """Blocks of exchangeable Gaussian statistics that load on common factors."""

    vectors: ClassVar[frozenset[str]] = frozenset({"blocks"})

    blocks: tuple[FactorBlock, ...] = Field(min_length=1)
    """Tables of `size`, `mean` and `loading`."""
    scale: Count = 1
    """Multiplies every size."""
    sided: Literal["two", "one"] = "two"
    sampler: Literal["auto", "statistics", "counts", "leave_one_out"] = "auto"
    """`auto` is the faster of `statistics` and `counts`. `leave_one_out` gives the FDR and FWER
    of step-up procedures with far smaller errors."""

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
        return FactorRoot.of(np.repeat(self.groups.loadings, self.groups.sizes, axis=0)).matrix()

    @cached_property
    def groups(self) -> Groups:
        means = np.array([block.mean for block in self.blocks], float)
        return Groups(
            np.array([block.size * self.scale for block in self.blocks]),
            means,
            np.array([np.atleast_1d(block.loading) for block in self.blocks], float),
            means == 0 if self.sided == "two" else means <= 0,
            Normal(self.sided == "two"),
        )

    @property
    def block_size(self) -> int:
        return block_size_for(self.m)

    def sample(self, block: Block) -> Sample:
        self._check_drawable()
        groups = self.groups
        z, noise = block.normals("factors", groups.factors), block.normals("own noise", groups.m)
        evidence = Evidence(groups.statistics(z, noise), groups.law)
        return Sample(evidence, np.repeat(groups.is_null, groups.sizes))

    def check(self, methods: Sequence[Any]) -> None:
        if any(self.sampler_for(method) is self for method in methods):
            self._check_drawable()

    def _check_drawable(self) -> None:
        if self.m > MOST_DRAWN:
            raise InputError(
                f"m = {self.m:,} is past the limit of {MOST_DRAWN:,} for drawing every statistic;"
                ' sampler = "counts" serves step-up and step-down procedures at any m'
            )

    def sampler_for(self, method: Any) -> Model:
        return counting_sampler(self.groups, self.sampler, method, break_even=100) or self
