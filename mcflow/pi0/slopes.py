"""Estimators that read slopes off the empirical distribution function."""

import math

import numpy as np

from mcflow.arrays import Floats
from mcflow.kernels import light_kernel
from mcflow.pi0.base import Estimator, PValues


class LowestSlope(Estimator):
    """(n + 1 - k) / (1 - p_(k)) at its first rise, rounded up, at most n, over n."""

    no_error_because = "it stops at a random rank, and is conservative by design"

    def formula(self, p: PValues) -> Floats:
        return _lowest_slopes(p.ascending)


@light_kernel
def _lowest_slopes(ascending: Floats) -> Floats:
    n, estimates = ascending.shape[1], np.empty(len(ascending))
    for row in range(ascending.shape[0]):
        nulls = np.inf
        for k in range(n):
            previous, nulls = nulls, (n - k) / (1 - ascending[row, k])
            if nulls > previous:
                break
        estimates[row] = math.ceil(min(nulls, n)) / n
    return estimates


class Grenander(Estimator):
    """The decreasing density of greatest likelihood, at the largest p-value."""

    no_error_because = "at the boundary it does not converge, however long the list"

    def formula(self, p: PValues) -> Floats:
        return _last_heights(p.ascending)


@light_kernel
def _last_heights(ascending: Floats) -> Floats:
    n, estimates = ascending.shape[1], np.empty(len(ascending))
    for row in range(ascending.shape[0]):
        largest = ascending[row, n - 1]
        spacing = largest / n  # the widest mean spacing of the last few p-values
        for count in range(1, n):
            span = largest - ascending[row, n - 1 - count]
            if span > spacing * count:
                spacing = span / count
        estimates[row] = 1 / (n * spacing) if spacing else 1.0
    return estimates


class LongestInterval(Estimator):
    """The height of Grenander's longest piece among those not above 1, or else of its last."""

    no_error_because = "the interval is chosen from the same data, and the limit is not normal"

    def formula(self, p: PValues) -> Floats:
        return _longest_pieces(p.ascending)


@light_kernel
def _concave_majorant(ascending: Floats, knots: Floats, ranks: Floats) -> int:
    """Fill in the corners of the least concave majorant of (0, 0), (p_(1), 1), ..., (p_(n), n),
    and return the number of pieces."""
    knots[0] = ranks[0] = top = 0
    for i in range(ascending.size):
        x, rank = ascending[i], i + 1.0
        while top and (ranks[top] - ranks[top - 1]) * (x - knots[top]) <= (rank - ranks[top]) * (
            knots[top] - knots[top - 1]
        ):
            top -= 1
        top += 1
        knots[top], ranks[top] = x, rank
    return top


@light_kernel
def _longest_pieces(ascending: Floats) -> Floats:
    n, estimates = ascending.shape[1], np.empty(len(ascending))
    knots, ranks = np.empty(n + 1), np.empty(n + 1)
    for row in range(ascending.shape[0]):
        longest, estimates[row] = 0.0, 1.0
        for piece in range(_concave_majorant(ascending[row], knots, ranks), 0, -1):
            length = knots[piece] - knots[piece - 1]
            height = (ranks[piece] - ranks[piece - 1]) / (n * length)
            if length > longest and (height <= 1 or not longest):
                longest, estimates[row] = length, height
    return estimates
