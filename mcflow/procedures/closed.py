"""The closures of BY and BH (Xu and others, 2025 and 2026), which reject all that those do."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcflow.arrays import Bools, Floats, Ints
from mcflow.errors import InputError
from mcflow.evidence import Evidence, NullLaw
from mcflow.kernels import kernel
from mcflow.procedures.searched import adjusted_by_search

MOST_TESTS = 10**5
_SLACK = 1 + 2**-50
"""A p-value that is typed as its critical value meets it."""


@dataclass(frozen=True)
class Closed:
    counts: Callable[[Floats, float], Ints]
    """From rows of sorted p-values to the number rejected in each."""

    def check_setting(self, m: int, law: NullLaw) -> None:
        if m > MOST_TESTS:
            raise InputError(f"m = {m:,}: a closed procedure takes up to {MOST_TESTS:,} tests")

    def reject(self, evidence: Evidence, alpha: float) -> Bools:
        ascending = evidence.shared("sorted p", lambda: np.sort(evidence.p, axis=1))
        counts = self.counts(ascending, alpha * _SLACK)
        last = np.where(counts > 0, ascending[np.arange(len(counts)), counts - 1], -1)
        return evidence.p <= last[:, None]

    def adjusted(self, evidence: Evidence) -> Floats:
        return adjusted_by_search(lambda p, a: self.counts(p[None], a * _SLACK)[0], evidence)


@kernel
def _closed_by(rows: Floats, alpha: float) -> Ints:
    """Each size s of an intersection rules out some counts r. None at or below BY's is."""
    m = rows.shape[1]
    harmonics, counts = np.cumsum(1 / np.arange(1, m + 1)), np.zeros(len(rows), np.int64)
    sums, is_possible = np.zeros(m + 1), np.empty(m + 1, np.bool_)
    for row, p in enumerate(rows):
        small = top = sure = np.searchsorted(p, alpha, "right")
        while sure and p[sure - 1] * m * harmonics[-1] > alpha * sure:
            sure -= 1
        is_possible[: top + 1] = True
        for s in range(m, 0, -1):
            if top <= sure:
                break
            scale = s * harmonics[s - 1] / alpha
            for j in range(small):
                needed = max(np.ceil(scale * p[j]), 1.0)
                sums[j + 1] = sums[j] + (needed <= s) / needed
            u = s
            for r in range(top, sure, -1):
                if is_possible[r]:
                    u, margin = _least_margin(sums, small, m, s, r, u)
                    is_possible[r] = margin > -1e-12
            while not is_possible[top]:
                top -= 1
        counts[row] = top
    return counts


@kernel(inline=True)
def _margin(sums: Floats, small: int, m: int, s: int, r: int, u: int) -> float:
    return sums[r] - sums[r - u] + sums[small] - sums[min(m - s + u, small)] - u / r


@kernel(inline=True)
def _least_margin(sums: Floats, small: int, m: int, s: int, r: int, u: int) -> tuple[int, float]:
    """Over the number u of the r that are in the intersection. The margin is convex in u, so we
    walk downhill from where the last search ended."""
    low, high = max(1, s - (m - r)), min(r, s)
    u = min(max(u, low), high)
    least = _margin(sums, small, m, s, r, u)
    for step in (-1, 1):
        while low <= u + step <= high and _margin(sums, small, m, s, r, u + step) < least:
            u += step
            least = _margin(sums, small, m, s, r, u)
    return u, least


@kernel
def _closed_bh(rows: Floats, alpha: float) -> Ints:
    """With d hypotheses outside an intersection, a count k needs a p-value that reaches it. For
    d >= k - 1 only the k-th can, and of those d the least is the hardest."""
    m = rows.shape[1]
    counts, is_possible = np.zeros(len(rows), np.int64), np.ones(m + 1, np.bool_)
    for row, p in enumerate(rows):
        top = m
        for k in range(1, m + 1):
            is_possible[k] = p[k - 1] * (m - k + 1) <= k * alpha
        for d in range(m):
            while not is_possible[top]:
                top -= 1
            if d + 1 >= top:
                break
            s, r = m - d, d + 1.0
            reach = m * (d == 0 and p[0] * m <= alpha)
            for k in range(d + 2, top + 1):
                under = (k - d) * d - r
                r = np.floor(d * (k - d - 1) * r / under) if under > 0 else m
                r = min(r, m, np.floor(k * s / (m - k)))
                if p[k - 1] * (r - d) * s <= alpha * (k - d) * r:
                    reach = max(reach, int(r))
                is_possible[k] &= reach >= k
        while not is_possible[top]:
            top -= 1
        counts[row] = top
    return counts


closed_by, closed_bh = Closed(_closed_by), Closed(_closed_bh)
