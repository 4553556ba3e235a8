"""What is measured. Every metric is a ratio of two means, kept as five sums that merge by adding.

A cell's row of sums is its number of replicates, its number of independent observations, and
for each metric, with x and y its two terms: the sums of x, y, x^2, xy and y^2.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mcflow.arrays import Floats, Ints
from mcflow.kernels import kernel
from mcflow.outcomes import Outcomes
from mcflow.record import Count, Listed, Real, Record

REPLICATES, OBSERVATIONS, HEAD, SUMS = 0, 1, 2, 5
Terms = tuple[Any, Any]


def _ratio(head: Floats, x: Floats, y: Floats, xx: Floats, xy: Floats, yy: Floats) -> Terms:
    value, n = x / y, head[OBSERVATIONS]
    scatter = xx - 2 * value * xy + value**2 * yy
    scatter = np.where(scatter < 1e-13 * xx, 0, scatter)  # all that rounding leaves of a constant
    return value, np.sqrt(scatter * n / np.where(n > 1, n - 1, np.nan)) / y


def _variance(head: Floats, e2: Floats, e: Floats, e4: Floats, e3: Floats, _: Floats) -> Terms:
    n = np.where(head[REPLICATES] > 1, head[REPLICATES], np.nan)
    mean = e / n
    second = np.maximum(e2 / n - mean**2, 0)
    fourth = (e4 - 4 * mean * e3 + 6 * mean**2 * e2) / n - 3 * mean**4
    scatter = np.maximum(fourth - second**2 * (n - 3) / (n - 1), 0)
    return second * n / (n - 1), np.sqrt(scatter / n)


@dataclass(frozen=True)
class Metric:
    name: str
    description: str
    terms: Callable[[Any], Terms]
    """From a block's `Counts`, or its estimation errors, to x and y of each replicate."""
    at: tuple[str, float] | None = None
    """Its coordinate, where several metrics make one variable."""
    finish: Callable[..., Terms] = _ratio

    def estimate(self, sums: Floats, place: int) -> Terms:
        """The value and its standard error, for the metric at this place in rows of sums."""
        slots = np.moveaxis(sums, -1, 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.finish(slots[:HEAD], *slots[HEAD + SUMS * place :][:SUMS])


@dataclass(frozen=True)
class Counts:
    """The per-replicate quantities of some rules, each computed when a metric asks."""

    outcomes: Outcomes
    baseline: "Counts | None" = None

    @property
    def total(self) -> Floats:
        return self.outcomes.rejections

    @property
    def false(self) -> Floats:
        return self.outcomes.false_rejections

    @cached_property
    def fdp(self) -> Floats:
        return self.false / np.maximum(self.total, 1)

    def stand_in(self, name: str, otherwise: Callable[[], Floats]) -> Floats:
        given = getattr(self.outcomes, name)
        return otherwise() if given is None else given

    def indicator(self, event: Any) -> Floats:
        return event + 0 * self.false  # keeps the NaN of what was not observed


_ALWAYS = (
    Metric("fdr", "false discovery rate", lambda c: (c.stand_in("fdp", lambda: c.fdp), 1)),
    Metric(
        "fwer",
        "family-wise error rate",
        lambda c: (c.stand_in("any_false", lambda: np.minimum(c.false, 1)), 1),
    ),
    Metric("power", "share of non-nulls rejected", lambda c: (c.total - c.false, c.outcomes.m1)),
    Metric("rejections", "number of rejections", lambda c: (c.total, 1)),
)
_PFDR = Metric("pfdr", "positive FDR", lambda c: (c.fdp, np.minimum(c.total, 1)))
_MFDR = Metric("mfdr", "marginal FDR", lambda c: (c.false, c.total))
ESTIMATOR_METRICS = (
    Metric("bias", "bias", lambda error: (error, 1)),
    Metric("variance", "variance", lambda error: (error**2, error), finish=_variance),
    Metric("mse", "mean squared error", lambda error: (error**2, 1)),
)


def _k_fwer(k: int) -> Metric:
    return Metric("kfwer", "P(k or more false)", lambda c: (c.indicator(c.false >= k), 1), ("k", k))


def _exceedance(gamma: float) -> Metric:
    at = "gamma", gamma
    return Metric("fdx", "P(FDP > gamma)", lambda c: (c.indicator(c.fdp > gamma), 1), at)


def _histogram_bar(place: int, bins: int) -> Metric:
    low, high = place / bins, (place + 1) / bins if place + 1 < bins else np.inf
    return Metric(
        "fdp_histogram",
        "P(FDP in the bin)",
        lambda c: (c.indicator((low <= c.fdp) & (c.fdp < high)), 1),
        ("fdp_bin", low),
    )


def _difference(metric: Metric) -> Metric:
    def terms(counts: Counts) -> Terms:
        x, y = metric.terms(counts)
        return x - metric.terms(counts.baseline)[0], y

    return Metric(f"{metric.name}_diff", f"{metric.description}, minus the baseline's", terms)


class Metrics(Record):
    """The `[metrics]` of a spec: what to measure beyond FDR, FWER, power and rejections."""

    k: Listed[Count] = ()
    gamma: Listed[Annotated[Real, Field(ge=0, lt=1)]] = ()
    pfdr: bool = False
    mfdr: bool = False
    fdp_bins: Annotated[Count, Field(le=200)] | None = None
    baseline: str | dict[str, str] | None = None
    """A procedure, or one for each procedure that has one."""

    @property
    def of_rules(self) -> list[Metric]:
        bins = self.fdp_bins or 0
        return [
            *_ALWAYS,
            *map(_k_fwer, sorted(set(self.k))),
            *map(_exceedance, sorted(set(self.gamma))),
            *[_PFDR] * self.pfdr,
            *[_MFDR] * self.mfdr,
            *(_histogram_bar(place, bins) for place in range(bins)),
            *map(_difference, _ALWAYS if self.baseline else ()),
        ]

    @property
    def slots(self) -> int:
        return HEAD + SUMS * len(self.of_rules)


def accumulate(metrics: Sequence[Metric], source: Any, spans: Ints, sums: Floats) -> None:
    """Add a block to sums[row], for each row of the terms that `source` gives.

    spans[row] is (start, stop, run): the replicates to add, and how many in a run are dependent.
    """
    _add_counts(spans, sums)
    for place, metric in enumerate(metrics):
        x, y = metric.terms(source)
        y = np.array(y, float, ndmin=2, copy=None, order="C")
        _add_sums(np.ascontiguousarray(x, float), y, spans, sums, HEAD + SUMS * place)


@kernel
def _add_counts(spans: Ints, sums: Floats) -> None:
    for row, (start, stop, run) in enumerate(spans):
        sums[row, REPLICATES] += stop - start
        sums[row, OBSERVATIONS] += -start // run - -stop // run  # the runs that begin here


@kernel(reorder=True)
def _add_sums(x: Floats, y: Floats, spans: Ints, sums: Floats, slot: int) -> None:
    """y may have one row for all, or be a single number."""
    constant = y.shape[1] < x.shape[1]
    for row in range(len(x)):
        (start, stop, run), y_row = spans[row], min(row, len(y) - 1)
        sx = sy = sxx = sxy = syy = 0.0
        if run == 1:
            for i in range(np.uint64(start), np.uint64(stop)):
                a, b = x[row, i], y[0, 0] if constant else y[y_row, i]
                sx, sy, sxx, sxy, syy = sx + a, sy + b, sxx + a * a, sxy + a * b, syy + b * b
        else:
            # Each replicate adds the growth in the products of its run's totals, so a run may
            # be split between two sittings.
            run_x = run_y = 0.0
            for i in range(start - start % run, stop):
                a, b = x[row, i], y[0, 0] if constant else y[y_row, i]
                if i % run == 0:
                    run_x = run_y = 0.0
                if i >= start:
                    sx, sy = sx + a, sy + b
                    sxx += a * (2 * run_x + a)
                    sxy += a * run_y + b * run_x + a * b
                    syy += b * (2 * run_y + b)
                run_x, run_y = run_x + a, run_y + b
        for offset, total in enumerate((sx, sy, sxx, sxy, syy)):
            sums[row, slot + offset] += total
