"""The one-step estimator: a Newton step along the efficient score, with sample splitting."""

import math
import zlib

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.kernels import kernel
from mcflow.pi0.base import Binned, PValues, equal_cuts
from mcflow.pi0.efficiency import efficient_score


class OneStep(Binned):
    """Each half of the p-values is scored with the support that the other half estimates."""

    def cuts(self, n: int) -> Floats:
        # Fine enough that rounding the support to an edge costs nothing in the limit.
        return equal_cuts(2 ** math.ceil(1 + math.log2(n) / 3))

    def from_counts(self, counts: Ints, n: int) -> Floats:
        return self._step(counts)[0]

    def standard_error(self, p: PValues) -> Floats:
        return self._step(self.counts(p))[1]

    def _step(self, counts: Ints) -> tuple[Floats, Floats]:
        first = np.stack([_random_half(row) for row in counts])
        halves = first, counts - first
        start = flat_tails(counts)[1]
        # The score has no finite value at theta = 0; such a list keeps its start.
        theta = np.where(start > 0, start, 1.0)[:, None]
        middles = (np.arange(counts.shape[1]) + 0.5) / counts.shape[1]
        score, information = np.zeros((2, len(counts)))
        for scored, other in (halves, halves[::-1]):
            support = flat_tails(other)[0][:, None]
            scores = efficient_score(middles, theta, support)
            score += (scored * scores).sum(axis=1)
            information += (scored * scores**2).sum(axis=1)
        # A plus sign: Nguyen and Matias's slides print a minus, which doubles the start's error.
        estimates = np.where(start > 0, start + score / information, 0.0)
        return estimates, information**-0.5


def _random_half(counts: Ints) -> Ints:
    """A fair coin for each p-value. Seeded by the counts, so that the estimate is repeatable and
    does not depend on the order of the list, which is often sorted or has its nulls first."""
    seed = zlib.crc32(counts.astype("<i8").tobytes())
    return np.random.Generator(np.random.SFC64(seed)).binomial(counts, 0.5)


def flat_tails(counts: Ints) -> Floats:
    """For each histogram, the inner edge at which it flattens, and its height beyond, at most 1.

    The edge is where Grenander's density falls to within log(n) / (2 sqrt(n)) of that height.
    The slack outgrows the noise, so the edge converges to the support; yet it shrinks so fast
    that a density which ends like a power leaves o(n^-1/2) of its mass beyond the edge.
    """
    found = np.empty((2, len(counts)))
    _find_flat_tails(counts, found[0], found[1])
    return found


@kernel
def _find_flat_tails(counts: Ints, edges: Floats, heights: Floats) -> None:
    bins = counts.shape[1]
    quarter = max(bins // 4, 1)
    for row in range(counts.shape[0]):
        n = max(counts[row].sum(), 1)
        slack = math.log(n) / (2 * math.sqrt(n))
        # The first level is the top quarter's: from the whole list's, a weak alternative would
        # pass for flat.
        edge, beyond = 1, n - counts[row, 0]
        bar, previous = counts[row, bins - quarter :].sum() / quarter, 0
        while edge != previous:
            # Move to the edge that has the most mass to its left in excess of the level.
            level = bar + slack * n / bins
            previous, left, excess, most = edge, beyond, 0.0, 0.0
            for k in range(previous, bins - 1):
                left -= counts[row, k]
                excess += counts[row, k] - level
                if excess > most:
                    edge, beyond, most = k + 1, left, excess
            bar = beyond / (bins - edge)
        edges[row], heights[row] = edge / bins, min(beyond * bins / (n * (bins - edge)), 1.0)
