"""The result of a search."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mcflow.conjecture.hunt.audit import points_for
from mcflow.conjecture.hunt.estimates import estimate_ratio, even_ratio
from mcflow.conjecture.hunt.problem import Peak, Problem
from mcflow.models.groups import Groups
from mcflow.procedures import PROCEDURES
from mcflow.randomness import stream


@dataclass(frozen=True)
class Found:
    """What `search` returns."""

    m: int
    ratio: float
    """The rate over alpha."""
    error: float
    """Of the ratio: a bound if `exact`, else the standard error on fresh random numbers."""
    exact: bool
    violates: bool
    """Whether the ratio exceeds 1 by more than its error, or by four standard errors."""
    blocks: list[dict[str, Any]] = field(repr=False)
    """The model, as `exact_fdr` and `certify` take it if it has one factor."""
    spec: dict[str, Any] = field(repr=False)
    """The model, as `run` takes it."""
    starts: int
    seconds: float
    rate: str
    searched: str
    """The class of models."""
    groups: Groups = field(repr=False, compare=False)
    _problem: Problem = field(repr=False, compare=False)

    @classmethod
    def of(cls, problem: Problem, peak: Peak, starts: int, seconds: float) -> "Found":
        groups, ratio, error, is_exact = peak
        is_dense = len(groups.sizes) > 12
        sampler = "tilted" if not problem.steps_up else "tail" if is_dense else "leave_one_out"
        spec, violates = problem.spec(groups.model_table(sampler)), bool(peak.violates)
        about = starts, seconds, problem.rate, problem.searched, groups, problem
        return cls(groups.m, ratio, error, is_exact, violates, groups.tables(), spec, *about)

    @property
    def headline(self) -> str:
        ratio = round(self.ratio, 7 if self.exact else 5)
        return (
            f"{self.rate.upper()} / alpha = {ratio} +- {self.error:.0e}"
            f" ({'exact' if self.exact else 'estimated'}) at m = {self.m}:"
            f" {'a violation' if self.violates else 'no violation'}"
        )

    @property
    def verdict(self) -> str:
        """What was found, and in which class of models."""
        label, alpha = PROCEDURES.label(self._problem.procedure), self._problem.alpha
        return f"{self.headline}\nSearched for {label} at alpha = {alpha:g}: {self.searched}."

    @cached_property
    def confirmed(self) -> tuple[float, float]:
        """The ratio and its standard error in a run of the model, as a sweep would make it."""
        problem, blocks = self._problem, len(self.groups.sizes)
        seed = int(stream(problem.seed, "confirming run", self.starts).integers(2**62))
        work = max(blocks, 4) ** 2 if problem.steps_up else self.m
        replicates = min(max(2**24 // work, 2**14), 2**22)
        return estimate_ratio(self.groups, problem.rule, replicates, seed, self.rate)

    def profile(self) -> pd.DataFrame:
        """The `ratio` and its `se` as the means are scaled or, with none, the correlations."""
        problem, groups, has_signals = self._problem, self.groups, self.groups.m0 < self.m
        scales = np.linspace(0.5, 1.5, 41) if has_signals else np.linspace(0, 1, 21)

        def at(scale: float) -> tuple[float, float]:
            loadings = groups.loadings * (1 if has_signals else scale**0.5)
            model = replace(groups, means=groups.means * scale, loadings=loadings)
            if problem.steps_up and self.m > 20:
                return estimate_ratio(model, problem.rule, 2**14, problem.seed, self.rate)
            return even_ratio(
                model, problem.rule, self.rate, points_for(self.m, 2**14), 4, problem.seed
            )

        index = pd.Index(
            scales, name=f"multiple of the {'means' if has_signals else 'correlations'}"
        )
        return pd.DataFrame(list(map(at, scales)), index, ["ratio", "se"])
