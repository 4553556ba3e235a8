"""The metrics that mcflow has. Nothing else knows them by name."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mcflow.arrays import Floats
from mcflow.contracts import Metric, Terms
from mcflow.metrics.counts import Counts

_rate = partial(Metric[Counts], range=(0, 1))
_error_rate = partial(_rate, is_controlled=True)
_POSITIVE = 0, math.inf

FDR = _error_rate(
    "fdr", "false discovery rate", lambda c: (c.fdr_terms, 1), "FDR", needs=frozenset()
)
FWER = _error_rate(
    "fwer", "family-wise error rate", lambda c: (c.fwer_terms, 1), "FWER", needs=frozenset()
)
ALWAYS = (
    FDR,
    FWER,
    _rate("power", "share of non-nulls rejected", lambda c: (c.true, c.m1)),
    Metric[Counts]("rejections", "number of rejections", lambda c: (c.total, 1), range=_POSITIVE),
)
PFDR = _rate(
    "pfdr", "positive FDR", lambda c: (c.fdp, np.minimum(c.total, 1)), "pFDR", is_conditional=True
)
MFDR = _error_rate(
    "mfdr", "marginal FDR", lambda c: (c.false, c.total), "mFDR", is_conditional=True
)
OF_ESTIMATORS: tuple[Metric[Floats], ...] = (
    Metric("bias", "bias", lambda error: (error, 1)),
    Metric("variance", "variance", lambda e: (e**2, e), range=_POSITIVE, is_variance=True),
    Metric("mse", "mean squared error", lambda error: (error**2, 1), "MSE", _POSITIVE),
)


def k_fwer(k: int) -> Metric[Counts]:
    def terms(counts: Counts) -> Terms:
        return counts.indicator(counts.false >= k), 1

    return _error_rate("kfwer", "P(k or more false)", terms, "k-FWER", at=("k", k))


def exceedance(gamma: float) -> Metric[Counts]:
    def terms(counts: Counts) -> Terms:
        return counts.indicator(counts.fdp > gamma), 1

    return _error_rate("fdx", "P(FDP > gamma)", terms, at=("gamma", gamma))


def histogram_bar(place: int, bins: int) -> Metric[Counts]:
    low, high = place / bins, (place + 1) / bins if place + 1 < bins else np.inf

    def terms(counts: Counts) -> Terms:
        return counts.indicator((low <= counts.fdp) & (counts.fdp < high)), 1

    at = "fdp_bin", low
    return _rate("fdp_histogram", "P(FDP in the bin)", terms, at=at, detail=f"of {bins}")


def _finding(enough: Callable[[Counts], Any]) -> Callable[[Counts], Terms]:
    """A replicate with no non-null does not count."""

    def terms(counts: Counts) -> Terms:
        has_signals = np.greater(counts.m1, 0) * 1
        return counts.indicator(counts.true >= enough(counts)) * has_signals, has_signals

    return terms


POWER_ANY = _rate("power_any", "P(a non-null is rejected)", _finding(lambda c: 1), "power, any")
POWER_ALL = _rate(
    "power_all", "P(all non-nulls are rejected)", _finding(lambda c: c.m1), "power, all"
)
FNR = _rate(
    "fnr",
    "false non-discovery rate",
    lambda c: ((c.m1 - c.true) / np.maximum(c.outcomes.m - c.total, 1), 1),
    "FNR",
)
_of_signs = partial(_error_rate, needs=frozenset({"counts", "rejected", "signs"}))
DIRECTIONAL = (
    _of_signs(
        "directional_fdr",
        "share of rejections that are false or of the wrong sign",
        lambda c: ((c.false + c.wrong) / np.maximum(c.total, 1), 1),
        "directional FDR",
    ),
    _of_signs(
        "directional_fwer",
        "P(a rejection is false or of the wrong sign)",
        lambda c: (np.minimum(c.false + c.wrong, 1), 1),
        "directional FWER",
    ),
)


def power_at_least(count: int) -> Metric[Counts]:
    description, at = "P(so many non-nulls are rejected)", ("at_least", count)
    return _rate("power_at_least", description, _finding(lambda c: count), "power", at=at)


def power_of(place: int) -> Metric[Counts]:
    """For a null hypothesis, this is its type I error."""

    def terms(counts: Counts) -> Terms:
        if place >= counts.outcomes.m:
            return np.zeros_like(counts.total), 0
        return 1.0 * counts.rejected[..., place], 1

    needs, at = frozenset({"counts", "rejected", "places"}), ("hypothesis", place + 1)
    return _rate("power_each", "P(the hypothesis is rejected)", terms, "power", at=at, needs=needs)


def _difference(metric: Metric[Counts]) -> Metric[Counts]:
    def terms(counts: Counts) -> Terms:
        assert counts.baseline
        x, y = metric.terms(counts)
        return x - metric.terms(counts.baseline)[0], y

    description, title = (
        f"{text}, minus the baseline's"
        for text in (metric.description, metric.title or metric.name)
    )
    return Metric(
        f"{metric.name}_diff", description, terms, title, needs=metric.needs | {"baseline"}
    )


DIFFERENCES = tuple(map(_difference, ALWAYS))
_OF_RULES = *ALWAYS, *DIFFERENCES, PFDR, MFDR, k_fwer(1), exceedance(0), histogram_bar(0, 1)
OF_TRIALS = POWER_ANY, POWER_ALL, power_at_least(1), power_of(0), FNR, *DIRECTIONAL
_EVERY: list[Metric[Any]] = [*_OF_RULES, *OF_TRIALS, *OF_ESTIMATORS]
BY_NAME = {metric.name: metric for metric in _EVERY}
