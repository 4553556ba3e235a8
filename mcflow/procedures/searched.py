"""Adjusted p-values for a procedure that has no formula for them."""

from collections.abc import Callable

import numpy as np

from mcflow.arrays import Floats
from mcflow.errors import InputError
from mcflow.evidence import Evidence
from mcflow.procedures.ranking import on_sorted

MOST_SEARCHED = 1000
Count = Callable[[Floats, float], int]
"""From sorted p-values and alpha to the number rejected, which must not fall as alpha grows."""


def adjusted_by_search(count: Count, evidence: Evidence) -> Floats:
    if evidence.m > MOST_SEARCHED:
        raise InputError(
            "this procedure's adjusted p-values are found by a search, for up to"
            f" {MOST_SEARCHED:,} tests; for more, `reject` gives its decisions at one level"
        )
    return on_sorted(evidence.p, lambda rows: np.array([_least_levels(count, p) for p in rows]))


def _least_levels(count: Count, p: Floats) -> Floats:
    """Bisection on the bits of alpha, for all ranks at once."""
    levels, top = np.ones(len(p)), np.nextafter(1, 0)
    spans = [(0, int(top.view(np.int64)), 0, count(p, float(top)))]
    while spans:
        low, high, fewest, most = spans.pop()
        if high - low == 1:
            levels[fewest:most] = np.int64(high).view(float) * (low > 0)
        elif fewest < most:
            middle = (low + high) // 2
            found = min(max(count(p, float(np.int64(middle).view(float))), fewest), most)
            spans += [(low, middle, fewest, found), (middle, high, found, most)]
    return levels
