"""FDR procedures for correlations: Cai and Liu's LCT-N and LCT-B, and BH on bootstrap p-values."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcflow.arrays import Bools, Floats, Ints
from mcflow.evidence import Evidence, Normal
from mcflow.procedures.resampling import null_draws, resampling_p
from mcflow.procedures.stepwise import bh


def _tail_p(evidence: Evidence, scores: Floats) -> Floats:
    return evidence.law.p_value(scores)


def _bootstrap_counts(
    evidence: Evidence, scores: Floats, count: Callable[[Floats, Floats], Ints]
) -> tuple[Ints, int]:
    """The sum of `count(draws, a replicate's scores)` over all chunks, and the draws in all."""
    null = null_draws(evidence, "bootstrap")
    counts = np.zeros(scores.shape, np.int64)
    for row, observed in enumerate(scores.astype(np.float32)):
        for chunk in null.chunks(row // null.run):
            draws = chunk.astype(np.float32, copy=False)
            counts[row] += count(np.abs(draws) if evidence.law.two_sided else draws, observed)
    return counts, null.resamples


def _own_p(evidence: Evidence, scores: Floats) -> Floats:
    """Each score against its own pair's draws."""
    return resampling_p(
        *_bootstrap_counts(evidence, scores, lambda draws, score: np.sum(draws >= score, axis=0))
    )


def _pooled_p(evidence: Evidence, scores: Floats) -> Floats:
    """Each score against the draws of all pairs."""

    def count(draws: Floats, observed: Floats) -> Ints:
        return draws.size - np.searchsorted(np.sort(draws.ravel("K")), observed)

    counts, resamples = _bootstrap_counts(evidence, scores, count)
    return resampling_p(counts, resamples * evidence.m)


@dataclass(frozen=True)
class CalibratedBH:
    """BH on the p-values that `calibrate(evidence, scores)` gives."""

    name: str
    calibrate: Callable[[Evidence, Floats], Floats]
    needs: str | None = None

    def reject(self, evidence: Evidence, alpha: float) -> Bools:
        return self.adjusted(evidence) <= alpha

    def adjusted(self, evidence: Evidence) -> Floats:
        return evidence.shared(self, lambda: self._adjust(evidence, evidence.scores))

    def _adjust(self, evidence: Evidence, scores: Floats) -> Floats:
        return np.minimum(bh.adjusted(Evidence.from_p_values(self.calibrate(evidence, scores))), 1)


class CaiLiu(CalibratedBH):
    """BH's threshold if it is at most sqrt(4 log d - 2 log log d), and else sqrt(4 log d).

    That is BH on scores capped at the first, and the rejection at any level of those past the
    second. Both bounds are on the normal scale, and d is such that m = d (d - 1) / 2.
    """

    def _adjust(self, evidence: Evidence, scores: Floats) -> Floats:
        log_d = _log_d(evidence.m)
        squares = np.array([4 * log_d - 2 * math.log(log_d), 4 * log_d])
        bounds = np.sqrt(np.maximum.accumulate(squares))  # at d = 2 they are in the wrong order
        cap, fallback = evidence.law.score(Normal().p_value(bounds))
        adjusted = super()._adjust(evidence, np.minimum(scores, cap))
        return np.where(scores >= fallback, 0.0, adjusted)


def _log_d(m: int) -> float:
    return math.log((1 + math.sqrt(1 + 8 * m)) / 2)


def least_level(m: int) -> float:
    """The chance that the fallback alone rejects one of m independent nulls, whatever alpha is."""
    return 1 - (1 - math.erfc(math.sqrt(2 * _log_d(m)))) ** m


lct = CaiLiu("lct", _tail_p)
lct_bootstrap = CaiLiu("lct_bootstrap", _pooled_p, needs="bootstrap")
bh_bootstrap = CalibratedBH("bh_bootstrap", _own_p, needs="bootstrap")
