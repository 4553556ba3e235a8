"""A kernel estimate of the p-values' density at 1."""

from functools import cache
from math import comb
from typing import Annotated

import numpy as np
from pydantic import Field

from mcflow.arrays import Floats
from mcflow.inputs.record import Integer, Real
from mcflow.kernels import kernel
from mcflow.pi0.base import Estimator, PValues


class BoundaryKernel(Estimator):
    """The mean of K((1 - p) / h) / h, with h = min(1, scale n^(-1 / (2 order + 1)))."""

    order: Annotated[Integer, Field(ge=1, le=6)] = 2
    """K is the polynomial on [0, 1] of least degree whose moments 1, ..., order - 1 are 0."""
    scale: Annotated[Real, Field(ge=1e-6)] = 1.0

    def formula(self, p: PValues) -> Floats:
        return self._moments(p)[0]

    def standard_error(self, p: PValues) -> Floats:
        mean, mean_square = self._moments(p)
        return np.sqrt(np.maximum(mean_square - mean**2, 0) / p.n)

    def _moments(self, p: PValues) -> Floats:
        bandwidth = min(1.0, self.scale * p.n ** (-1 / (2 * self.order + 1)))
        sums = np.empty((2, len(p.values)))
        _sum_weights(p.values, bandwidth, polynomial(self.order), sums)
        return sums / p.n


@cache
def polynomial(order: int) -> tuple[float, ...]:
    """K's coefficients, highest first: the first row of the inverse Hilbert matrix."""
    powers = reversed(range(order))
    return tuple(
        (-1.0) ** j * (j + 1) * comb(order + j, j + 1) * comb(order, j + 1) for j in powers
    )


@kernel(reorder=True)
def _sum_weights(p: Floats, bandwidth: float, terms: tuple[float, ...], sums: Floats) -> None:
    rate = 1 / bandwidth
    for row in range(p.shape[0]):
        total = squares = 0.0
        for i in range(p.shape[1]):
            u, weight = (1 - p[row, i]) * rate, 0.0
            for term in terms:
                weight = weight * u + term
            weight = weight * rate if u <= 1 else 0.0
            total += weight
            squares += weight * weight
        sums[0, row], sums[1, row] = total, squares
