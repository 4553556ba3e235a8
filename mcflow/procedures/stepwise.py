"""The classical procedures. Each is one formula, which gives its critical values for simulation
and its adjusted p-values for data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import scipy  # it loads `special` on first use

from mcflow.arrays import Floats
from mcflow.evidence import Evidence
from mcflow.procedures.ranking import make_monotone, on_sorted, rounded_off

Ranks = Floats | float


@dataclass(frozen=True)
class Stepwise:
    """The k-th smallest of m p-values is corrected as for `tests(k, m)` tests: a fraction,
    given as (numerator, denominator)."""

    name: str
    direction: Literal["up", "down"]
    tests: Callable[[Floats, int], tuple[Ranks, Ranks]]
    sidak: bool = False
    single_step: bool = False
    total: int | None = None
    """For adjusted p-values: m, if the p-values at hand are only the smallest."""

    def levels(self, p: Floats, k: Any, m: int) -> Floats:
        """The least alpha at which a p-value of rank k meets its critical value."""
        over, under = self.tests(k, m)
        if self.sidak:
            with np.errstate(divide="ignore"):
                return np.where(over == under, p, -np.expm1(np.log1p(-p) * over / under))
        return rounded_off(p * (over / under), p)

    def critical_values(self, m: int, alpha: float) -> Floats:
        return self.critical_value(_ranks(m), m, alpha)

    def critical_value(self, k: Any, m: int, alpha: float) -> Floats:
        """At the ranks k alone, for an m too large for a table."""
        over, under = self.tests(k, m)
        share = np.ones(np.shape(k)) * under / over
        values = -np.expm1(np.log1p(-alpha) * share) if self.sidak else alpha * share
        # Settle the last bits, so that p is rejected exactly when its adjusted p is at most alpha.
        for _ in range(12):
            above, below = np.nextafter(values, 2), np.nextafter(values, 0)
            too_large, room = self.levels(values, k, m) > alpha, self.levels(above, k, m) <= alpha
            if not (too_large | room).any():
                break
            values = np.where(too_large, below, np.where(room, above, values))
        return values

    def adjusted(self, evidence: Evidence) -> Floats:
        return self.of_p_values(evidence.p)

    def of_p_values(self, p: Floats) -> Floats:
        if self.single_step:
            return self.levels(p, 1.0, self.total or p.shape[1])
        return on_sorted(p, self.adjusted_in_order)

    def adjusted_in_order(self, p: Floats) -> Floats:
        levels = self.levels(p, _ranks(p.shape[1]), self.total or p.shape[1])
        return make_monotone(levels, self.direction == "up")


def _ranks(m: int) -> Floats:
    return np.arange(1.0, m + 1)


def harmonic(m: Any) -> Any:
    """1 + 1/2 + ... + 1/m. It broadcasts; a lone small m is summed, to be right to the last bit."""
    if isinstance(m, int) and m < 100:
        return float(np.sum(1 / np.arange(1, m + 1)))
    return scipy.special.psi(m + 1) + np.euler_gamma


def _one(k: Floats, m: int) -> tuple[Ranks, Ranks]:
    return 1, 1


def _all(k: Floats, m: int) -> tuple[Ranks, Ranks]:
    return m, 1


def _remaining(k: Floats, m: int) -> tuple[Ranks, Ranks]:
    return m + 1 - k, 1


def _linear(k: Floats, m: int) -> tuple[Ranks, Ranks]:
    return m, k


def _linear_for_any_dependence(k: Floats, m: int) -> tuple[Ranks, Ranks]:
    return m * harmonic(m), k


uncorrected = Stepwise("uncorrected", "up", _one, single_step=True)
bonferroni = Stepwise("bonferroni", "up", _all, single_step=True)
sidak = Stepwise("sidak", "up", _all, sidak=True, single_step=True)
holm = Stepwise("holm", "down", _remaining)
holm_sidak = Stepwise("holm_sidak", "down", _remaining, sidak=True)
hochberg = Stepwise("hochberg", "up", _remaining)
bh = Stepwise("bh", "up", _linear)
by = Stepwise("by", "up", _linear_for_any_dependence)
