"""What a rule rejected, as a mask or as each replicate's cutoff."""

from dataclasses import dataclass

import numpy as np

from mcflow.arrays import Bools, Floats
from mcflow.contracts import Rule, Sample
from mcflow.errors import InputError
from mcflow.kernels.tiles import count_wrong_signs, tally
from mcflow.kernels.vectors import LANES
from mcflow.procedures.counted import is_tiled, rounded_up


@dataclass(frozen=True)
class Decided:
    sample: Sample
    rule: Rule
    verdict: Bools | Floats
    """A mask, or the cutoff that a score had to reach."""

    @property
    def rejected(self) -> Bools:
        is_mask = self.verdict.ndim == 2
        return self.verdict if is_mask else self.sample.evidence.scores >= self.verdict[:, None]  # type: ignore[return-value]

    def tallies(self, start: int, stop: int) -> Floats:
        evidence = self.sample.evidence
        if self.verdict.ndim == 2 or not is_tiled(evidence):
            return np.count_nonzero(self.rejected[start:stop], axis=0).astype(float)
        counts = np.zeros((evidence.m, LANES), np.float32)
        tally(evidence.tiles, self._cutoffs(start, stop), evidence.law.two_sided, counts)
        return counts @ np.ones(LANES)

    def wrong_signs(self) -> Floats:
        evidence, replicates = self.sample.evidence, len(self.verdict)
        if not evidence.law.two_sided and hasattr(evidence.law, "df"):
            return np.zeros(replicates)
        if self.verdict.ndim == 1 and is_tiled(evidence):
            cutoffs = self._cutoffs(0, replicates)
            count_wrong_signs(evidence.tiles, cutoffs, wrong := np.empty_like(cutoffs))
            return wrong[:replicates]
        if self.sample.signs is None or not hasattr(evidence.law, "df"):
            raise InputError(
                "metrics.directional needs statistics, and the signs of the true effects; a model"
                " of your own gives them as its attribute `signs`"
            )
        is_wrong = (evidence.statistics * self.sample.signs < 0) & ~self.sample.is_null
        return np.count_nonzero(self.rejected & is_wrong, axis=1).astype(float)

    def _cutoffs(self, start: int, stop: int) -> Floats:
        """For whole tiles; no score reaches those outside the span."""
        cutoffs = np.full(-(-len(self.verdict) // LANES) * LANES, np.nan, np.float32)
        cutoffs[start:stop] = rounded_up(np.asarray(self.verdict[start:stop]), np.float32)
        return cutoffs
