"""Bonferroni, Holm and BH with a weight for each hypothesis, fixed before the data are seen."""

from typing import Any

import numpy as np

from mcflow.arrays import Bools, Floats
from mcflow.errors import InputError
from mcflow.evidence import Evidence, NullLaw
from mcflow.procedures.ranking import make_monotone, rounded_off
from mcflow.procedures.stepwise import bh


def shares(name: str, given: Any, dimensions: int) -> Floats:
    try:
        values = np.array(given, float, order="C")
    except (TypeError, ValueError):
        values = np.array(np.nan)
    if (
        values.ndim != dimensions
        or not values.size
        or not (np.isfinite(values) & (values >= 0)).all()
    ):
        shape = "a list" if dimensions == 1 else "a square table"
        raise InputError(f"{name}: give {shape} of numbers, none of them negative")
    return values


class Weighted:
    def __init__(self, weights: Any) -> None:
        self.weights = shares("weights", weights, 1)
        if not self.weights.any():
            raise InputError("weights: they are all 0")

    def check_setting(self, m: int, law: NullLaw) -> None:
        if m != len(self.weights):
            raise InputError(f"weights: there are {len(self.weights):,}, for {m:,} tests")

    def reject(self, evidence: Evidence, alpha: float) -> Bools:
        return evidence.shared(self, lambda: self.adjusted(evidence)) <= alpha

    def adjusted(self, evidence: Evidence) -> Floats:
        raise NotImplementedError

    def ratios(self, evidence: Evidence) -> Floats:
        """Each p-value over its share of the weight. One with none is never rejected."""
        self.check_setting(evidence.m, evidence.law)
        out = np.full(evidence.shape, np.inf)
        return np.divide(evidence.p * self.weights.sum(), self.weights, out, where=self.weights > 0)


class WeightedBonferroni(Weighted):
    def adjusted(self, evidence: Evidence) -> Floats:
        return rounded_off(self.ratios(evidence), evidence.p)


class WeightedHolm(Weighted):
    def adjusted(self, evidence: Evidence) -> Floats:
        order = np.argsort(ratios := self.ratios(evidence), axis=1)
        left = np.cumsum(self.weights[order[:, ::-1]], axis=1)[:, ::-1] / self.weights.sum()
        levels = np.take_along_axis(ratios, order, 1) * np.where(left > 0, left, 1)
        np.put_along_axis(ratios, order, make_monotone(levels, False), 1)
        return rounded_off(ratios, evidence.p)


class WeightedBH(Weighted):
    """Genovese, Roeder and Wasserman (2006)."""

    def adjusted(self, evidence: Evidence) -> Floats:
        return bh.adjusted(Evidence.from_p_values(self.ratios(evidence) / evidence.m))


WEIGHTED = {"bonferroni": WeightedBonferroni, "holm": WeightedHolm, "bh": WeightedBH}
