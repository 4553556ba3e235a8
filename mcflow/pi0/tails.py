"""Estimators made of tail heights, #{p > lambda} / (n (1 - lambda)) (Schweder and Spjotvoll)."""

from functools import cache
from typing import Annotated

import numpy as np
from pydantic import AliasChoices, Field

from mcflow.arrays import Floats, Ints
from mcflow.errors import InputError
from mcflow.evidence import Evidence
from mcflow.inputs.record import Level, Real
from mcflow.pi0.base import Binned, PValues, equal_cuts, tail_counts

# R's seq(0.05, 0.95, 0.05) to the last bit, and its p >= lambda, so that rounded p-values agree.
_QVALUE_LAMBDAS = np.minimum(0.05 + 0.05 * np.arange(19), 0.95)
_QVALUE_CUTS = np.nextafter(_QVALUE_LAMBDAS, 0)
_CHOSEN_LAMBDA = "lambda is chosen from the same data, and a binomial error would ignore that"


def _height_variance(height: Floats, start: Floats | float, n: int) -> Floats:
    return np.abs(height * (1 / (1 - start) - height)) / n  # rounding may leave it below 0


class FixedTail(Binned):
    """The height of a tail whose start does not depend on the data."""

    @property
    def start(self) -> float:
        raise NotImplementedError

    def cuts(self, n: int) -> Floats:
        return np.array([self.start])

    def from_counts(self, counts: Ints, n: int) -> Floats:
        return counts[:, 1] / (n * (1 - self.start))

    def standard_error(self, p: PValues) -> Floats:
        return np.sqrt(_height_variance(self.formula(p), self.start, p.n))

    def for_testing(self, evidence: Evidence) -> Floats:
        """One more in the count, and no clipping: the form whose FDR control is proved."""
        p = PValues.of(evidence)
        return self.from_counts(self.counts(p) + 1, p.n)


class Storey(FixedTail):
    """The height of the tail beyond a fixed lambda."""

    lambda_: Level = Field(
        default=0.5, alias="lambda", validation_alias=AliasChoices("lambda", "lambda_")
    )
    """Where the tail starts."""

    @property
    def start(self) -> float:
        return self.lambda_


class Oracle(FixedTail):
    """The height of the tail beyond the alternative's support. With no such tail it is NaN."""

    support: Annotated[Real, Field(gt=0, le=1)] | None = None
    """Where the alternative's density ends. The mixture model fills in its own."""
    clip: bool = False
    """Off, so that the MSE is the efficiency bound exactly."""

    @property
    def start(self) -> float:
        return self.support or 1.0

    def from_counts(self, counts: Ints, n: int) -> Floats:
        return super().from_counts(counts, n) if self.start < 1 else np.full(len(counts), np.nan)

    def check_standalone(self) -> None:
        if self.start == 1:
            raise InputError("the oracle needs the option 'support', a number below 1")


class FarTail(Binned):
    """The height of the tail beyond 1 - n^(-1/4), or beyond a half. Its bias is never downwards,
    and shrinks faster than its standard error unless the alternative reaches 1 steeply."""

    def cuts(self, n: int) -> Floats:
        return np.array([max(1 - n**-0.25, 0.5)])

    def from_counts(self, counts: Ints, n: int) -> Floats:
        return counts[:, 1] / (n * (1 - self.cuts(n)[0]))

    def standard_error(self, p: PValues) -> Floats:
        return np.sqrt(_height_variance(self.formula(p), self.cuts(p.n)[0], p.n))


class StoreySmoother(Binned):
    """A smoothing spline with 3 degrees of freedom through the tail heights, read at 0.95."""

    def cuts(self, n: int) -> Floats:
        return _QVALUE_CUTS

    def from_counts(self, counts: Ints, n: int) -> Floats:
        # Not a matrix product, whose rounding would depend on the number of rows.
        return (counts * _smoother_weights()).sum(axis=1) / n

    def standard_error(self, p: PValues) -> Floats:
        deviations = _smoother_weights() - self.formula(p)[:, None]
        return np.sqrt((self.counts(p) * deviations**2).sum(axis=1)) / p.n


@cache
def _smoother_weights() -> Floats:
    """The spline is linear in the heights, so the estimate is the mean of a weight for each bin."""
    size = _QVALUE_LAMBDAS.size
    differences = np.diff(np.eye(size), 2, axis=0)
    overlaps = (4 * np.eye(size - 2) + np.eye(size - 2, k=1) + np.eye(size - 2, k=-1)) / 6
    roughness, modes = np.linalg.eigh(differences.T @ np.linalg.solve(overlaps, differences))
    penalty = 1.0
    for _ in range(50):  # Newton's method rises to the root of this convex, falling function
        kept = 1 / (1 + penalty * roughness)
        penalty += (kept.sum() - 3) / (roughness * kept**2).sum()
    at_last = modes @ (kept * modes[-1])
    return np.concatenate(([0], np.cumsum(at_last / (1 - _QVALUE_LAMBDAS))))


def _least_mse(heights: Floats, lambdas: Floats, target: Floats, n: int) -> Floats:
    """The height of least bootstrap MSE about `target`, in the limit of many resamples."""
    mse = _height_variance(heights, lambdas, n) + (heights - target[:, None]) ** 2
    return heights[np.arange(len(heights)), mse.argmin(axis=1)]


class StoreyBootstrap(Binned):
    """The tail height, of lambda = 0, 0.05, ..., 0.95, of least MSE about the lowest."""

    no_error_because = _CHOSEN_LAMBDA

    def cuts(self, n: int) -> Floats:
        return equal_cuts(20)

    def from_counts(self, counts: Ints, n: int) -> Floats:
        lambdas = np.arange(20) / 20
        heights = tail_counts(counts) / (n * (1 - lambdas))
        return _least_mse(heights, lambdas, heights.min(axis=1), n)


class QvalueBootstrap(Binned):
    """The tail height, of lambda = 0.05, ..., 0.95, of least MSE about their 10% quantile."""

    no_error_because = _CHOSEN_LAMBDA

    def cuts(self, n: int) -> Floats:
        return _QVALUE_CUTS

    def from_counts(self, counts: Ints, n: int) -> Floats:
        heights = tail_counts(counts)[:, 1:] / (n * (1 - _QVALUE_LAMBDAS))
        ordered = np.sort(heights, axis=1)
        decile = 0.2 * ordered[:, 1] + 0.8 * ordered[:, 2]  # rank 0.1 * 18, counted from 0
        return _least_mse(heights, _QVALUE_LAMBDAS, decile, n)
