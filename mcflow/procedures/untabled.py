"""Stepwise rules whose tables of cutoffs would not fit in memory. The scores are sorted once, and
each rule asks only for the few cutoffs that its iteration visits."""

from collections.abc import Sequence

import numpy as np

from mcflow.arrays import Bools, Floats, Ints
from mcflow.contracts import Steps
from mcflow.evidence import Evidence
from mcflow.kernels import kernel
from mcflow.procedures.counted import cutoffs_at

MOST_TABLED = 2**26
"""Rules times hypotheses."""


def count_untabled(
    rules: Sequence[tuple[Steps, float]], evidence: Evidence, is_null: Bools
) -> Floats:
    """All rejections, the false ones and the cutoffs, of shape (3, rules, replicates)."""
    (replicates, m), scores = evidence.shape, evidence.scores
    every, nulls = np.sort(scores), np.where(is_null, scores, -np.inf)
    nulls.sort()
    counts = np.empty((3, len(rules), replicates))
    for row, (steps, alpha) in enumerate(rules):
        is_down, at = steps.direction == "down", cutoffs_at(steps, alpha, m, evidence.law, 0)
        before, found = np.full(replicates, -1), np.full(replicates, 0 if is_down else m)
        while (found != before).any():
            cutoff = at(np.clip(found + is_down, 1, m))
            before, found = found, _reaching(every, cutoff)
        counts[:, row] = found, _reaching(nulls, cutoff), cutoff
    return counts


@kernel
def _reaching(ascending: Floats, cutoffs: Floats) -> Ints:
    counts = np.empty(len(cutoffs), np.int64)
    for row, scores in enumerate(ascending):
        counts[row] = len(scores) - np.searchsorted(scores, max(cutoffs[row], -1e300))
    return counts
