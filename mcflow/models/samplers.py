"""The count, leave-one-out and tail estimators, as samplers that a model hands a sweep."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mcflow.errors import InputError
from mcflow.models import counts, tail
from mcflow.models.base import Model
from mcflow.models.groups import Groups
from mcflow.outcomes import Outcomes
from mcflow.procedures.rules import Rule, count_outcomes, critical_values, is_stepwise
from mcflow.randomness import Block

MOST_TABULATED = 10**8
DITHER = 0.05
"""Near independence the tail terms are constant but for rare ones, and a run that met none would
report no error. Noise of mean 1 and this spread covers what a few thousand terms can miss."""


def direction_of(method: Any) -> str | None:
    """ "up" or "down" for a stepwise rule."""
    is_rule = isinstance(method, Rule) and is_stepwise(method.procedure)
    return getattr(method.procedure, "direction", None) if is_rule else None


def counting_sampler(groups: Groups, sampler: str, method: Any, break_even: int) -> Model | None:
    """The sampler by counts, if it can serve the method and is asked for or faster. Counting a
    group costs as much as `break_even` statistics of the model."""
    if sampler == "statistics" or direction_of(method) not in ("up", "down"):
        return None
    if sampler == "auto" and groups.m < break_even * max(len(groups.sizes), 2):
        return None
    if groups.m > MOST_TABULATED and not hasattr(method.procedure, "critical_value"):
        raise InputError(
            f"past m = {MOST_TABULATED:,}, a procedure needs critical_value(k, m, alpha),"
            " since a table of all its critical values would not fit"
        )
    leaves_out = sampler == "leave_one_out" and direction_of(method) == "up"
    return (LeaveOneOutSampler if leaves_out else CountSampler)(groups=groups)


class CountSampler(Model):
    """Stepwise rules in a block factor model, with no statistic drawn."""

    groups: Any

    @property
    def identity(self) -> Any:
        return self.groups.tables(), self.groups.is_null.tolist(), self.groups.law

    @property
    def block_size(self) -> int:
        return max(counts.STRATA, 2**15 >> (len(self.groups.sizes) | 2).bit_length())

    def cutoffs(self, block: Block, rules: Sequence[Rule]) -> list[counts.Cutoffs]:
        key = tuple(rules), self.groups.m, self.groups.law
        return block.workspace.latest(
            "counted cutoffs", key, lambda: [counts.cutoffs_of(rule, self.groups) for rule in rules]
        )

    def outcomes(self, block: Block, rules: Sequence[Rule]) -> Outcomes:
        groups, factors = self.groups, self.groups.factors
        # The whole block is drawn, since binomials use their random numbers unevenly.
        z = block.rng("counted factors", factors).standard_normal((self.block_size, factors))
        centres, found = groups.centres(z), np.empty((2, len(rules), block.replicates))
        for row, (rule, cutoffs) in enumerate(zip(rules, self.cutoffs(block, rules), strict=True)):
            step = counts.step_up if direction_of(rule) == "up" else counts.step_down
            rejected = step(groups, cutoffs, centres, block.rng("counts"))[:, : block.replicates]
            found[:, row] = rejected.sum(axis=0), rejected[groups.is_null].sum(axis=0)
        return Outcomes(found[0], found[1], groups.m - groups.m0)


class LeaveOneOutSampler(CountSampler):
    """The FDR and FWER by leaving one null out; every other metric by counts."""

    def dependent_run(self, rule: Rule) -> int:
        return counts.STRATA

    def outcomes(self, block: Block, rules: Sequence[Rule]) -> Outcomes:
        runs = self.block_size // counts.STRATA
        terms = [
            counts.leave_one_out(self.groups, cutoffs, runs, block.rng("leave one out"))
            for cutoffs in self.cutoffs(block, rules)
        ]
        fdp, any_false = np.stack(terms, axis=1)[:, :, : block.replicates]
        return replace(super().outcomes(block, rules), fdp=fdp, any_false=any_false)


class TailSampler(Model):
    """The FDR and FWER of a `gaussian` model by importance sampling; other metrics plainly."""

    model: Any

    @property
    def identity(self) -> Any:
        return self.model.identity

    @property
    def block_size(self) -> int:
        return self.model.block_size

    def outcomes(self, block: Block, rules: Sequence[Rule]) -> Outcomes:
        sample, m = self.model.sample(block), self.model.m
        order, law = np.argsort(~sample.is_null, kind="stable"), sample.evidence.law
        covariance = block.workspace.latest(
            "tail covariance",
            (self.identity, order.tobytes()),
            lambda: self.model.sigma[np.ix_(order, order)],
        )
        statistics, m0 = sample.evidence.statistics, int(sample.is_null.sum())
        if not sample.is_null[:m0].all():
            statistics = statistics.take(order, axis=1)
        uniforms = block.rng("tail").random((block.replicates, tail.UNIFORMS))
        terms = [
            tail.tail_terms(statistics, covariance, m0, critical_values(rule, m), law, uniforms)
            for rule in rules
        ]
        dither = 1 + DITHER * block.normals("dither")
        fdp, any_false = np.stack(terms, axis=1) * dither
        plain = count_outcomes(rules, sample.evidence, sample.is_null, block.workspace)
        return replace(plain, fdp=fdp, any_false=any_false)
