"""maxT and its kin: one single step and one step-down, on any draws from the joint null.

Methods 5.3, 5.4, 5.7 and 5.8 of Roux (2018). They differ only in the entry of `Evidence.nulls`
that they read: "oracle", "estimated", "bootstrap" or, for Westfall and Young's (5.2.1),
"permutation".
"""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from mcflow.arrays import Bools, Floats, Ints
from mcflow.errors import InputError
from mcflow.evidence import Evidence, NullDraws
from mcflow.procedures.exceedances import Exceedances


def null_draws(evidence: Evidence, name: str) -> NullDraws:
    if name not in evidence.nulls:
        raise InputError(f"this procedure needs {name} draws from the joint null; there are none")
    return evidence.nulls[name]


def resampling_p(exceedances: Ints, draws: int) -> Floats:
    """The observed value counts as a draw, so that the p-value is valid and never 0."""
    return (1 + exceedances) / (1 + draws)


class _Tally:
    """The exceedances of the draws read so far, for all procedures and levels that need them."""

    def __init__(self, evidence: Evidence, null: NullDraws) -> None:
        self.null = null
        self.exceedances = Exceedances(evidence.scores, evidence.law.two_sided)
        pools = -(-len(evidence.scores) // null.run) if evidence.m else 0
        self.read = [0] * pools  # chunks
        self.least = [0.0] * pools  # exceedances of any top score; infinite once all is read

    def draw_until(self, enough: int) -> None:
        """Read each pool to its end, or until all of its scores have `enough` exceedances."""
        for pool, read in enumerate(self.read):
            if self.least[pool] >= enough:
                continue
            rows = slice(pool * self.null.run, (pool + 1) * self.null.run)
            # Drawn again from the start: an iterator kept for later would hold its data too.
            for chunk in islice(self.null.chunks(pool), read, None):
                self.least[pool] = self.exceedances.add(chunk, rows)
                self.read[pool] += 1
                if self.least[pool] >= enough:
                    break
            else:
                self.least[pool] = np.inf


@dataclass(frozen=True)
class MaxT:
    """Compare each score with the largest null draw, among all or among those not yet rejected."""

    name: str
    needs: str
    stepdown: bool

    def reject(self, evidence: Evidence, alpha: float) -> Bools:
        """Exactly `adjusted(evidence) <= alpha`, but stops drawing once nothing can be rejected."""
        resamples = null_draws(evidence, self.needs).resamples
        too_many = int(np.sum(resampling_p(np.arange(resamples + 1), resamples) <= alpha))
        return self._exceedances(evidence, too_many) < too_many

    def adjusted(self, evidence: Evidence) -> Floats:
        resamples = null_draws(evidence, self.needs).resamples
        return resampling_p(self._exceedances(evidence, resamples), resamples)

    def _exceedances(self, evidence: Evidence, enough: int) -> Ints:
        null = null_draws(evidence, self.needs)
        tally = evidence.shared((_Tally, self.needs), lambda: _Tally(evidence, null))
        tally.draw_until(enough)
        return tally.exceedances.counts(self.stepdown)


maxt = MaxT("maxt", "estimated", stepdown=False)
maxt_stepdown = MaxT("maxt_stepdown", "estimated", stepdown=True)
romano_wolf = MaxT("romano_wolf", "bootstrap", stepdown=False)
romano_wolf_stepdown = MaxT("romano_wolf_stepdown", "bootstrap", stepdown=True)
westfall_young = MaxT("westfall_young", "permutation", stepdown=False)
westfall_young_stepdown = MaxT("westfall_young_stepdown", "permutation", stepdown=True)
