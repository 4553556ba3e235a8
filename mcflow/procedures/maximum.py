"""Procedures that know the law of the largest null score: Dunnett's, Tukey's and the oracle."""

import math
import threading
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import ClassVar

import numpy as np
from cachetools import LRUCache, cached
from scipy import interpolate

from mcflow.arrays import Bools, Floats
from mcflow.contracts import Steps
from mcflow.covariance.joint import JointNull, joint_of
from mcflow.covariance.roots import BlockRoot, DenseRoot, DifferenceRoot
from mcflow.covariance.variances import Separate
from mcflow.errors import InputError
from mcflow.evidence import Evidence, Normal, NullLaw, Student
from mcflow.procedures import maximum_law, subsets
from mcflow.procedures.maximum_draws import DrawnMaximum, single_step
from mcflow.procedures.maximum_law import critical_levels, factor_tails, range_tails
from mcflow.procedures.rejecting import rejected
from mcflow.procedures.resampling import MaxT

CACHE_BYTES = 2**28


class Maximum:
    """The thresholds for one joint law and level: exact if they can be, and else drawn."""

    def __init__(self, joint: JointNull, law: Normal | Student, alpha: float) -> None:
        self._root, self._law, self._alpha = joint.root, law, alpha
        self._drawn = DrawnMaximum(joint, law, alpha)
        self._is_shared = not isinstance(joint.variances, Separate)
        self._loadings = maximum_law.one_factor(joint.root) if self._is_shared else None

    @property
    def footprint(self) -> int:
        """In bytes: it keeps its root alive, and perhaps a pool of draws."""
        width = self._root.width if isinstance(self._root, DenseRoot) else 4
        return 12 * self._root.m * width + 2**22

    def _levels(self, counts: Floats, loadings: Floats) -> Floats:
        tails = factor_tails(counts, loadings, self._law.two_sided)
        return critical_levels(tails, self._law, self._alpha)

    @cached_property
    def _level(self) -> float:
        root, law = self._root, self._law
        if self._loadings is not None:
            kinds, counts = np.unique(self._loadings, return_counts=True)
            return self._levels(1.0 * counts[None], kinds)[0]
        if self._is_shared and isinstance(root, DifferenceRoot) and law.two_sided:
            return critical_levels(range_tails(root.groups), law, self._alpha)[0]
        if self._is_shared and isinstance(root, BlockRoot) and 0 <= root.rho < 0.999:
            sizes = np.array([[root.size], [root.m % root.size]], float)
            tails = factor_tails(sizes, np.sqrt([root.rho]), law.two_sided).clip(max=1 - 1e-16)
            tails = -np.expm1([[root.m // root.size, 1]] @ np.log1p(-tails))
            return critical_levels(tails, law, self._alpha)[0]
        return self._drawn.level

    @cached_property
    def single_step(self) -> Steps:
        return single_step(self._level)

    @cached_property
    def steps_down(self) -> Steps | None:
        """If the statistics are exchangeable, only the number that is left matters."""
        if self._loadings is None or np.ptp(self._loadings):
            return None
        m = self._root.m
        sizes = np.unique(np.r_[np.geomspace(1, m + 1, 200).round(), m])
        levels = self._levels(sizes[:, None], self._loadings[:1])
        between = interpolate.CubicSpline(np.log(sizes), np.log(levels))
        table = np.maximum.accumulate(np.exp(between(np.log(np.arange(m, 0, -1)))))
        return Steps("down", lambda m, alpha: table)

    @cached_property
    def _by_subset(self) -> Floats:
        assert self._loadings is not None
        members = subsets.every_subset(self._root.m)
        cutoffs = self._law.score(self._levels(1.0 * members[1:], self._loadings))
        return np.where(members, np.r_[np.nan, cutoffs][:, None], np.nan)

    def step_down(self, scores: Floats, is_data: bool) -> Bools:
        if self._loadings is not None and self._root.m <= subsets.MOST_HYPOTHESES:
            return subsets.step_down(scores, self._by_subset)
        if self._loadings is not None and is_data and self._root.m <= maximum_law.MOST_LOADINGS:
            return np.array(list(map(self._step_down_once, scores)))
        return self._drawn.step_down(scores, self._level)

    def _step_down_once(self, scores: Floats) -> Bools:
        assert self._loadings is not None
        order = np.argsort(-scores)
        levels = self._levels(np.triu(np.ones((len(order), len(order)))), self._loadings[order])
        return np.logical_and.accumulate(scores[order] >= self._law.score(levels))[
            np.argsort(order)
        ]


@cached(
    LRUCache(CACHE_BYTES, lambda held: min(held.footprint, CACHE_BYTES)),
    key=lambda joint, *rest: (joint.key, *rest),
    condition=threading.Condition(),
)
def _maximum(joint: JointNull, law: Normal | Student, alpha: float) -> Maximum:
    return Maximum(joint, law, alpha)


def _check_statistics(law: NullLaw) -> Normal | Student:
    if not isinstance(law, Normal | Student):
        raise InputError("this procedure needs z or t statistics, not p-values alone")
    return law


@dataclass(frozen=True)
class KnownMaxT:
    stepdown: bool
    needs: ClassVar[tuple[str, ...]] = ("joint",)

    def check_setting(self, m: int, law: NullLaw) -> None:
        _check_statistics(law)

    def _maximum(self, evidence: Evidence, alpha: float) -> Maximum:
        return _maximum(joint_of(evidence), _check_statistics(evidence.law), alpha)

    def steps_for(self, evidence: Evidence, alpha: float) -> Steps | None:
        maximum = self._maximum(evidence, alpha)
        return maximum.steps_down if self.stepdown else maximum.single_step

    def reject(self, evidence: Evidence, alpha: float) -> Bools:
        if steps := self.steps_for(evidence, alpha):
            return rejected(steps, evidence, alpha)
        return self._maximum(evidence, alpha).step_down(evidence.scores, evidence.is_data)


@dataclass(frozen=True)
class Oracle(KnownMaxT):
    """Correlation tests have a known law only in the limit, and there the model draws from it."""

    needs = "joint", "limit"

    @property
    def _by_draws(self) -> MaxT:
        return MaxT("maxt_oracle", "oracle", self.stepdown)

    def steps_for(self, evidence: Evidence, alpha: float) -> Steps | None:
        return None if _is_limit(evidence) else super().steps_for(evidence, alpha)

    def reject(self, evidence: Evidence, alpha: float) -> Bools:
        if _is_limit(evidence):
            return self._by_draws.reject(evidence, alpha)
        return super().reject(evidence, alpha)

    def adjusted(self, evidence: Evidence) -> Floats:
        return self._by_draws.adjusted(evidence)


def _is_limit(evidence: Evidence) -> bool:
    return "oracle" in evidence.nulls and not hasattr(evidence.nulls.get("oracle"), "joint")


@dataclass(frozen=True)
class Tukey:
    """The studentised range. With unequal groups it is Tukey and Kramer's, and conservative."""

    needs = "df"

    def check_setting(self, m: int, law: NullLaw) -> None:
        if not _check_statistics(law).two_sided or math.isqrt(8 * m + 1) ** 2 != 8 * m + 1:
            raise InputError(
                "'tukey' needs two-sided tests of all pairs of g groups, so m = g (g - 1) / 2"
            )

    def steps_for(self, evidence: Evidence, alpha: float) -> Steps:
        return _range_steps((1 + math.isqrt(8 * evidence.m + 1)) // 2, evidence.law, alpha)

    def reject(self, evidence: Evidence, alpha: float) -> Bools:
        return rejected(self.steps_for(evidence, alpha), evidence, alpha)


@lru_cache(maxsize=256)
def _range_steps(groups: int, law: Normal | Student, alpha: float) -> Steps:
    return single_step(critical_levels(range_tails(groups), law, alpha)[0])


dunnett, dunnett_stepdown, tukey = KnownMaxT(False), KnownMaxT(True), Tukey()
maxt_oracle, maxt_oracle_stepdown = Oracle(False), Oracle(True)
