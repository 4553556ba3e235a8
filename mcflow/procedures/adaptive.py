"""BH at a level raised by an estimate of the share of true nulls."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcflow import pi0 as estimators
from mcflow.arrays import Bools, Floats
from mcflow.contracts import Adaptive, Needs
from mcflow.evidence import Evidence
from mcflow.kernels import counting, kernel
from mcflow.pi0.slopes import LowestSlope
from mcflow.pi0.tails import FixedTail
from mcflow.procedures.ranking import on_sorted, rounded_off
from mcflow.procedures.rules import rejected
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
        return rejected(Adaptive(counting.SCALED, self.ceiling), evidence, alpha, pi0)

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
            self.adaptive = Adaptive(counting.STOREY, ceiling)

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
    q m / (m - r)."""

    adaptive = Adaptive(counting.TWO_STAGE)

    def reject(self, evidence: Evidence, alpha: float) -> Bools:
        return rejected(self.adaptive, evidence, alpha)

    def adjusted(self, evidence: Evidence) -> Floats:
        q = on_sorted(evidence.p, lambda p: _least_first_level(bh.adjusted_in_order(p)))
        with np.errstate(divide="ignore"):
            return rounded_off(q / (1 - np.minimum(q, 1)), evidence.p)


@kernel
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


storey, bky, adaptive_bh, bh_2000 = Storey, TwoStage(), AdaptiveBH, AdaptiveBH("lowest_slope")
