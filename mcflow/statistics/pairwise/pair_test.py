"""From a sample of independent rows to the evidence that procedures see."""

from dataclasses import dataclass

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.errors import InputError, unknown
from mcflow.evidence import Evidence, Normal, NullLaw, Student
from mcflow.statistics.nulls.asymptotic import LimitDraws
from mcflow.statistics.nulls.bootstrap import BootstrapDraws, MultiplierDraws
from mcflow.statistics.nulls.noise import draw_keys
from mcflow.statistics.pairwise.correlations import (
    correlation_matrix,
    dual_matrix,
    from_upper,
    residuals,
    upper,
)
from mcflow.statistics.pairwise.pair_statistics import STATISTICS, SecondOrder, Statistic


@dataclass(frozen=True)
class PairTest:
    """The test of every pair of d variables on n rows.

    The `of_` methods and the null draws take what the `tested_` methods return.
    """

    name: str
    n: int
    d: int
    partial: bool = False
    two_sided: bool = True

    def __post_init__(self) -> None:
        if self.name not in STATISTICS:
            raise unknown("statistic", self.name, STATISTICS)
        least = max(3, self.statistic.lost + 1) + self.n - self.free_rows
        if self.n < least:
            what = f"partial correlations of d = {self.d}" if self.partial else "correlations"
            raise InputError(f"n = {self.n}: {what} need n >= {least} with '{self.name}'")

    @property
    def statistic(self) -> Statistic:
        return STATISTICS[self.name]

    @property
    def needs_rows(self) -> bool:
        """Whether the statistic depends on more than the sample correlations."""
        return isinstance(self.statistic, SecondOrder)

    @property
    def free_rows(self) -> int:
        """Holding a variable fixed costs one row."""
        return self.n - (self.d - 2) * self.partial

    @property
    def law(self) -> NullLaw:
        if self.name == "student":
            return Student(self.free_rows - 2, self.two_sided)
        return Normal(self.two_sided)

    def tested_rows(self, data: Floats) -> Floats:
        return residuals(data) if self.partial else data

    def tested_correlations(self, r: Floats) -> Floats:
        return upper(dual_matrix(from_upper(r, self.d))) if self.partial else r

    def of_correlations(self, r: Floats) -> Floats:
        return self._evaluate(r)

    def of_rows(self, rows: Floats) -> Floats:
        return self._evaluate(rows if self.needs_rows else upper(correlation_matrix(rows)))

    def estimated(self, rows: Floats, keys: Ints, resamples: int) -> LimitDraws | MultiplierDraws:
        if self.needs_rows:
            return MultiplierDraws(rows, keys, resamples)
        return LimitDraws(correlation_matrix(rows), self.statistic, keys, resamples)

    def bootstrap(self, rows: Floats, keys: Ints, resamples: int) -> BootstrapDraws:
        return BootstrapDraws(rows, keys, resamples, self.statistic)

    def _evaluate(self, argument: Floats) -> Floats:
        values = self.statistic(argument, self.free_rows)
        return -values if self.partial else values


def pair_evidence(
    data: Floats, statistic: str, partial: bool, rng: np.random.Generator, resamples: int = 1000
) -> Evidence:
    """Two-sided tests of all pairs, with the null draws that maxT and Romano-Wolf need.

    Args:
        data: Of shape (replicates, n, d).
        statistic: As for `omega`.
        partial: Test each pair given all other variables.
        rng: For the null draws.
        resamples: How many of them.

    Example:
        >>> rng = np.random.default_rng(0)
        >>> mcflow.statistics.pair_evidence(rng.random((1, 50, 4)), "fisher", False, rng).p.shape
        (1, 6)
    """
    replicates, n, d = data.shape
    test = PairTest(statistic, n, d, partial)
    rows = test.tested_rows(data)
    nulls = {
        "estimated": test.estimated(rows, draw_keys(rng, replicates), resamples),
        "bootstrap": test.bootstrap(rows, draw_keys(rng, replicates), resamples),
    }
    return Evidence(test.of_rows(rows), test.law, nulls)
