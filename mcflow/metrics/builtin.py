"""The metrics that mcflow has. Nothing else knows them by name."""

import math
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
    _rate("power", "share of non-nulls rejected", lambda c: (c.total - c.false, c.m1)),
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
_EVERY: list[Metric[Any]] = [*_OF_RULES, *OF_ESTIMATORS]
BY_NAME = {metric.name: metric for metric in _EVERY}
