"""BH at a level raised by an estimate of the share of true nulls."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcflow import pi0 as estimators
from mcflow.arrays import Bools, Floats, Ints
from mcflow.contracts import Needs
from mcflow.evidence import Evidence
from mcflow.kernels import kernel
from mcflow.kernels.counting import count_reaching
from mcflow.pi0.tails import FixedTail
from mcflow.procedures.ranking import on_sorted
from mcflow.procedures.stepwise import bh


def _bh_count(evidence: Evidence, levels: Floats, ceiling: float = 1.0) -> tuple[Ints, Floats]:
    """BH with a level for each replicate, which no table of cutoffs can serve: the number of
    rejections and their p-value threshold, by the iteration of `kernels.counting`."""
    rows = np.arange(len(levels))
    counts, thresholds = np.full(len(levels), evidence.m), np.empty(len(levels))
    while rows.size:
        before = counts[rows]
        thresholds[rows] = lower = np.minimum(levels[rows] * before / evidence.m, ceiling)
        counts[rows] = after = count_reaching(evidence.scores, rows, evidence.law.score(lower))
        rows = rows[(after < before) & (after > 0)]
    return counts, thresholds


def _at_most(evidence: Evidence, thresholds: Floats) -> Bools:
    return evidence.scores >= evidence.law.score(thresholds)[:, None]


@dataclass(frozen=True, eq=False)
class ScaledBH:
    """BH at level alpha / pi0, rejecting no p-value above `ceiling`."""

    pi0: Callable[[Evidence], Floats]
    """A positive estimate for each replicate."""
    ceiling: float = 1.0
    needs: Needs = frozenset()

    def reject(self, evidence: Evidence, alpha: float) -> Bools:
        pi0 = evidence.shared(self, lambda: self.pi0(evidence))
        return _at_most(evidence, _bh_count(evidence, alpha / pi0, self.ceiling)[1])

    def adjusted(self, evidence: Evidence) -> Floats:
        def capped_bh(p: Floats) -> Floats:
            return bh.adjusted_in_order(np.where(p <= self.ceiling, p, np.inf))

        return on_sorted(evidence.p, capped_bh) * self.pi0(evidence)[:, None]


class AdaptiveBH(ScaledBH):
    """`estimator` is a name, a table of a `name` and options, or a function of the p-values.
    Only with a fixed tail is FDR control proved, and then for independent p-values."""

    def __init__(self, estimator: object = "storey") -> None:
        built = estimators.build(estimator)
        built.check_standalone()
        ceiling = built.start if isinstance(built, FixedTail) else 1.0
        super().__init__(built.for_testing, ceiling, built.needs)


class Storey(AdaptiveBH):
    """Storey, Taylor and Siegmund's form. Its option is `lambda`."""

    def __init__(self, **options: object) -> None:
        super().__init__({"name": "storey", **options})


@dataclass(frozen=True)
class TwoStage:
    """Benjamini, Krieger and Yekutieli: BH at q = alpha / (1 + alpha) rejects r, then BH again at
    q m / (m - r)."""

    def reject(self, evidence: Evidence, alpha: float) -> Bools:
        level = np.full(len(evidence.statistics), alpha / (1 + alpha))
        first, _ = _bh_count(evidence, level)
        second_level = level * evidence.m / np.maximum(evidence.m - first, 1)
        return _at_most(evidence, _bh_count(evidence, second_level)[1])

    def adjusted(self, evidence: Evidence) -> Floats:
        q = on_sorted(evidence.p, lambda p: _least_first_level(bh.adjusted_in_order(p)))
        with np.errstate(divide="ignore"):
            return q / (1 - np.minimum(q, 1))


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


storey, bky, adaptive_bh = Storey, TwoStage(), AdaptiveBH
