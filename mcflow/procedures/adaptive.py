"""BH at a level raised by an estimate of the share of true nulls."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from mcflow import pi0 as estimators
from mcflow.arrays import Bools, Floats, Ints
from mcflow.contracts import Adaptive, Needs, Steps
from mcflow.errors import InputError
from mcflow.evidence import Evidence, NullLaw
from mcflow.inputs.record import Count, Record
from mcflow.kernels import kinds, light_kernel
from mcflow.pi0.slopes import LowestSlope
from mcflow.pi0.tails import FixedTail
from mcflow.procedures.ranking import on_sorted, rounded_off
from mcflow.procedures.rejecting import rejected
from mcflow.procedures.stepwise import bh


@dataclass(frozen=True, eq=False)
class ScaledBH:
    """BH at level alpha / pi0, rejecting no p-value above `ceiling`."""

    pi0: Callable[[Evidence], Floats]
    """A positive estimate for each replicate."""
    ceiling: float = 1.0
    needs: Needs = frozenset()

    def reject(self, evidence: Evidence, alpha: float) -> Bools:
        pi0 = evidence.shared(self, lambda: self.pi0(evidence))
        return rejected(Adaptive(kinds.SCALED, self.ceiling), evidence, alpha, pi0)

    def adjusted(self, evidence: Evidence) -> Floats:
        def capped_bh(p: Floats) -> Floats:
            return bh.adjusted_in_order(np.where(p <= self.ceiling, p, np.inf))

        levels = on_sorted(evidence.p, capped_bh) * self.pi0(evidence)[:, None]
        return rounded_off(levels, evidence.p)


class AdaptiveBH(ScaledBH):
    """`estimator` is a name, a table of a `name` and options, or a function of the p-values.
    Only with a fixed tail is FDR control proved, and then for independent p-values.

    With `first_stage`, nothing is rejected unless plain BH rejects something. It is on by default
    for the lowest slope, as Benjamini and Hochberg (2000) published it.
    """

    def __init__(self, estimator: object = "storey", first_stage: bool | None = None) -> None:
        built = estimators.build(estimator)
        built.check_standalone()
        ceiling = built.start if isinstance(built, FixedTail) else 1.0
        super().__init__(built.for_testing, ceiling, built.needs)
        self.first_stage = isinstance(built, LowestSlope) if first_stage is None else first_stage
        if isinstance(built, FixedTail) and not self.first_stage:
            self.adaptive = Adaptive(kinds.STOREY, ceiling)

    def reject(self, evidence: Evidence, alpha: float) -> Bools:
        found = super().reject(evidence, alpha)
        if self.first_stage:
            found &= (bh.adjusted(evidence) <= alpha).any(axis=1, keepdims=True)
        return found

    def adjusted(self, evidence: Evidence) -> Floats:
        least = bh.adjusted(evidence).min(axis=1, keepdims=True) if self.first_stage else 0
        return np.maximum(super().adjusted(evidence), least)


class Storey(AdaptiveBH):
    """Storey, Taylor and Siegmund's form. Its option is `lambda`."""

    def __init__(self, **options: object) -> None:
        super().__init__({"name": "storey", **options})


@dataclass(frozen=True)
class TwoStage:
    """Benjamini, Krieger and Yekutieli: BH at q = alpha / (1 + alpha) rejects r, then BH again at
    q m / (m - r). With `at_odds`, q is alpha itself, as in statsmodels' `fdr_tsbh`."""

    adaptive: Adaptive

    def reject(self, evidence: Evidence, alpha: float) -> Bools:
        return rejected(self.adaptive, evidence, alpha)

    def adjusted(self, evidence: Evidence) -> Floats:
        q = on_sorted(evidence.p, lambda p: _least_first_level(bh.adjusted_in_order(p)))
        with np.errstate(divide="ignore"):
            return rounded_off(q / (1 - np.minimum(q, 1) * (not self.adaptive.at_odds)), evidence.p)


@light_kernel
def _least_first_level(by_bh: Floats) -> Floats:
    """The least q that rejects each hypothesis: min over r of max(a_r, a_i (m - r) / m), for
    BH's sorted adjusted p-values a. The terms cross once, at an r that grows with i."""
    out, m = np.empty_like(by_bh), by_bh.shape[1]
    for row in range(len(by_bh)):
        a, r = by_bh[row], 0
        for i in range(m):
            while a[r] * m < a[i] * (m - r - 1):
                r += 1
            out[row, i] = min(a[r], a[i] * (m - r) / m)
    return out


class OracleBH(Record):
    """BH at alpha m / m0. In a sweep it is told the truth; on data, give it `m0`."""

    m0: Count | None = None

    @property
    def needs(self) -> Needs:
        return frozenset() if self.m0 else frozenset({"m0"})

    def check_setting(self, m: int, law: NullLaw) -> None:
        if (self.m0 or 0) > m:
            raise InputError(f"bh_oracle: m0 = {self.m0} is more than m = {m}")

    def steps_for(self, evidence: Evidence, alpha: float) -> Steps | None:
        m0 = self.m0 or evidence.m0
        return _as_if(int(m0)) if m0 is not None and not np.ndim(m0) else None

    def reject(self, evidence: Evidence, alpha: float) -> Bools:
        return rejected(Adaptive(kinds.SCALED), evidence, alpha, self._pi0(evidence))

    def adjusted(self, evidence: Evidence) -> Floats:
        return ScaledBH(self._pi0).adjusted(evidence)

    def _pi0(self, evidence: Evidence) -> Floats:
        if (m0 := self.m0 or evidence.m0) is None:
            raise InputError("'bh_oracle' needs the number of true nulls, as its option m0")
        return np.maximum(np.broadcast_to(m0, evidence.shape[:1]), 1e-9) / evidence.m


@lru_cache(maxsize=1024)
def _as_if(m0: int) -> Steps:
    def at_ranks(k: Ints, m: int, alpha: float) -> Floats:
        return np.minimum(alpha * k / m0, 1) if m0 else np.ones(len(k))

    return Steps("up", lambda m, alpha: at_ranks(np.arange(1, m + 1), m, alpha), at_ranks)


storey, adaptive_bh, bh_2000, bh_oracle = Storey, AdaptiveBH, AdaptiveBH("lowest_slope"), OracleBH
bky, tsbh = (TwoStage(Adaptive(kinds.TWO_STAGE, at_odds=odds)) for odds in (False, True))
