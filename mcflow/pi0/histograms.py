"""The two histogram estimators that Nguyen and Matias prove to converge at the parametric rate."""

from typing import Annotated

import numpy as np
from pydantic import Field

from mcflow.arrays import Floats, Ints
from mcflow.inputs.record import Count, Integer
from mcflow.kernels import kernel
from mcflow.pi0.base import Binned, equal_cuts


class Histogram(Binned):
    """The lowest bar of a histogram with equal bins."""

    no_error_because = "the lowest of several bars is biased and not normal"

    bins: Annotated[Integer, Field(ge=2, le=4096)] = 10

    def cuts(self, n: int) -> Floats:
        return equal_cuts(self.bins)

    def from_counts(self, counts: Ints, n: int) -> Floats:
        return counts.min(axis=1) * (self.bins / n)


class CelisseRobin(Binned):
    """The height of the last cell in the partition of least leave-p-out risk. A partition has
    k cells of width 1/M, for M = 2, 4, ..., 2^depth and k < M, and a last cell (k/M, 1]."""

    no_error_because = "the last cell is chosen from the same data, and the limit is not normal"

    depth: Annotated[Integer, Field(ge=1, le=12)] = 5
    leave_out: Count | None = None
    """A fixed p. By default each partition takes the p whose risk estimate has the least MSE."""

    def cuts(self, n: int) -> Floats:
        return equal_cuts(2**self.depth)

    def from_counts(self, counts: Ints, n: int) -> Floats:
        estimates = np.ones(len(counts))
        if n > 1:  # one p-value leaves nothing to cross-validate
            _best_last_cells(counts, float(n), float(self.leave_out or 0), estimates)
        return estimates


Sums = tuple[float, float, float, float, float]
"""s11, s21, s12, s22, s32, where s_ij sums share^i / width^j over the cells of a partition."""
NO_CELLS = (0.0, 0.0, 0.0, 0.0, 0.0)


@kernel
def with_cell(sums: Sums, share: float, width: float) -> Sums:
    s11, s21, s12, s22, s32 = sums
    height = share / width
    square = height * height
    return (
        s11 + height,
        s21 + share * height,
        s12 + height / width,
        s22 + square,
        s32 + share * square,
    )


@kernel
def leave_p_out_risk(sums: Sums, n: float, p: float) -> float:
    """The mean, over all ways to leave p out, of the L2 risk less the density's own norm."""
    singles, pairs = sums[0], (n * sums[1] - sums[0]) / (n - 1)
    return (singles - pairs) / (n - p) - pairs


@kernel
def best_leave_out(sums: Sums, n: float) -> float:
    """The p in 1, ..., n - 1 for which `leave_p_out_risk` has the least plug-in MSE."""
    s11, s21, s12, s22, s32 = sums
    squared_bias = (s11 - s21) ** 2
    var_singles = (s12 - s11**2) / n
    var_pairs = (4 * (n - 2) * (s32 - s21**2) + 2 * (s22 - s21**2)) / (n * (n - 1))
    covariance = 2 * (s22 - s11 * s21) / n
    curvature = squared_bias + var_singles - 2 * covariance + var_pairs
    slope = squared_bias / n + covariance - var_pairs
    # The MSE is a parabola in 1 / (n - p), least at slope / curvature.
    if slope <= 0 or curvature <= 0:
        return 1.0
    return min(max(np.rint(n - curvature / slope), 1.0), n - 1)


@kernel
def _best_last_cells(counts: Ints, n: float, leave_out: float, estimates: Floats) -> None:
    bins = counts.shape[1]
    for row in range(counts.shape[0]):
        least, widest = -1.0, 1.0  # the partition of one cell
        merged = bins // 2
        while merged:
            width, sums, left = merged / bins, NO_CELLS, n
            for k in range(1, bins // merged):
                count = 0
                for b in range((k - 1) * merged, k * merged):
                    count += counts[row, b]
                sums, left, last = with_cell(sums, count / n, width), left - count, 1 - k * width
                whole = with_cell(sums, left / n, last)
                p = min(leave_out, n - 1) if leave_out else best_leave_out(whole, n)
                risk = leave_p_out_risk(whole, n, p)
                tie = abs(risk - least) <= 1e-14 * abs(least)
                if (last > widest) if tie else (risk < least):
                    least, widest, estimates[row] = risk, last, left / (n * last)
            merged //= 2
