"""Hommel's procedure: closed testing with the Simes test.

With h the largest i such that Simes keeps the i largest p-values, it rejects p <= alpha / h.
"""

from dataclasses import dataclass

import numpy as np

from mcflow.arrays import Bools, Floats, Ints
from mcflow.contracts import Adaptive
from mcflow.evidence import Evidence
from mcflow.kernels import kinds, light_kernel
from mcflow.procedures.ranking import on_sorted, rounded_off
from mcflow.procedures.rejecting import rejected


@dataclass(frozen=True)
class Hommel:
    adaptive = Adaptive(kinds.HOMMEL)

    def reject(self, evidence: Evidence, alpha: float) -> Bools:
        return rejected(self.adaptive, evidence, alpha)

    def adjusted(self, evidence: Evidence) -> Floats:
        return rounded_off(on_sorted(evidence.p, _adjusted_in_order), evidence.p)


@light_kernel
def _simes_of_largest(p: Floats, simes: Floats, hull: Ints) -> None:
    """simes[i], the Simes p-value of the i largest of sorted p, in O(m log m).

    It is i times the least slope from (m - i, 0) to a point (rank, p) on its right, which is
    met on the lower convex hull of those points.
    """
    m, size = p.size, 0
    for i in range(1, m + 1):
        new = m - i
        while size > 1:
            near, far = hull[size - 1], hull[size - 2]
            if (p[near] - p[new]) * (far - new) < (p[far] - p[new]) * (near - new):
                break
            size -= 1
        hull[size] = new
        size += 1
        low, high = 0, size - 1
        while low < high:
            middle = (low + high) // 2
            far, near = hull[middle], hull[middle + 1]
            if p[near] * (far - new + 1) <= p[far] * (near - new + 1):
                low = middle + 1
            else:
                high = middle
        simes[i] = p[hull[low]] * (i / (hull[low] - new + 1))


@light_kernel
def _adjusted_in_order(p: Floats) -> Floats:
    """h is at most i once alpha reaches simes[i + 1], so the adjusted p-value is the least over
    i of max(simes[i + 1], i p). The terms cross once, at an i that falls as p grows."""
    m = p.shape[1]
    out, simes, hull = np.empty_like(p), np.zeros(m + 2), np.empty(m, np.int64)
    for row in range(len(p)):
        _simes_of_largest(p[row], simes, hull)
        i = m
        for rank in range(m):
            while i > 1 and (i - 1) * p[row, rank] >= simes[i]:
                i -= 1
            out[row, rank] = min(i * p[row, rank], simes[i])
    return out


hommel = Hommel()
