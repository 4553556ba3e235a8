"""Block factor models: X = mean + loading . Z + sqrt(1 - |loading|^2) e, alike within a block."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, field_validator, model_validator

from mcflow.errors import InputError
from mcflow.evidence import Evidence, Normal
from mcflow.models import counts
from mcflow.models.base import Model, Sample
from mcflow.models.groups import Groups
from mcflow.outcomes import Outcomes
from mcflow.procedures.rules import Rule, is_stepwise
from mcflow.randomness import Block
from mcflow.record import Count, Real, Record

MOST_COUNTED = 10**12
MOST_DRAWN = 10**7
STATISTICS_PER_GROUP = 250
"""Counting a group costs about as much as drawing this many statistics."""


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
        return 1 << min(max(18 - self.m.bit_length(), 0), 12)

    def sample(self, block: Block) -> Sample:
        groups = self.groups
        z, noise = block.normals("factors", groups.factors), block.normals("own noise", groups.m)
        evidence = Evidence(groups.statistics(z, noise), groups.law)
        return Sample(evidence, np.repeat(groups.is_null, groups.sizes))

    def check(self, methods: Sequence[Any]) -> None:
        if self.m > MOST_DRAWN and any(self.sampler_for(method) is self for method in methods):
            raise InputError(
                f"m = {self.m:,} is past the limit of {MOST_DRAWN:,} for drawing every statistic;"
                " only step-up and step-down procedures can be simulated by counts"
            )

    def sampler_for(self, method: Any) -> Model:
        return counting_sampler(self.groups, self.sampler, method) or self


def counting_sampler(groups: Groups, sampler: str, method: Any) -> "CountSampler | None":
    """The sampler by counts, if it is asked for or faster, and can serve the method."""
    if sampler == "statistics" or not (isinstance(method, Rule) and is_stepwise(method.procedure)):
        return None
    groups = groups.merged()
    if sampler == "auto" and groups.m < STATISTICS_PER_GROUP * len(groups.sizes):
        return None
    leave_one_out = sampler == "leave_one_out" and method.procedure.direction == "up"
    return CountSampler(groups=groups, leave_one_out=leave_one_out)


class CountSampler(Model):
    """Stepwise rules in a block factor model, with no statistic drawn."""

    groups: Any
    leave_one_out: bool

    @property
    def identity(self) -> Any:
        groups = self.groups
        return groups.tables(), groups.is_null.tolist(), groups.law, self.leave_one_out

    @property
    def block_size(self) -> int:
        return max(counts.STRATA, 2**15 >> len(self.groups.sizes).bit_length())

    def dependent_run(self, rule: Rule) -> int:
        return counts.STRATA if self.leave_one_out else 1

    def outcomes(self, block: Block, rules: Sequence[Rule]) -> Outcomes:
        groups, drawn = self.groups, self.block_size  # all of it, since binomials draw unevenly
        z = block.rng("counted factors", groups.factors).standard_normal((drawn, groups.factors))
        centres = groups.centres(z)
        all_cutoffs = block.workspace.latest(
            "counted cutoffs",
            (tuple(rules), groups.m, groups.law),
            lambda: [counts.cutoffs_of(rule, groups) for rule in rules],
        )
        found = np.empty((4, len(rules), drawn))
        for row, (rule, cutoffs) in enumerate(zip(rules, all_cutoffs, strict=True)):
            step = counts.step_up if rule.procedure.direction == "up" else counts.step_down
            rejected = step(groups, cutoffs, centres, block.rng("counts"))
            found[:2, row] = rejected.sum(axis=0), rejected[groups.is_null].sum(axis=0)
            if self.leave_one_out:
                runs, rng = drawn // counts.STRATA, block.rng("leave one out")
                found[2:, row] = counts.leave_one_out(groups, cutoffs, runs, rng)
        rejections, false, fdp, any_false = found[:, :, : block.replicates]
        stand_ins = (fdp, any_false) if self.leave_one_out else ()
        return Outcomes(rejections, false, groups.m - groups.m0, *stand_ins)
