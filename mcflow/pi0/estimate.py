"""The share of true nulls in a user's list of p-values, with what casts doubt on it."""

import math
import warnings
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mcflow.arrays import Bools, Floats
from mcflow.errors import InputError
from mcflow.inputs import defaults
from mcflow.inputs.containers import checked_p_values
from mcflow.inputs.types import EstimatorLike
from mcflow.pi0 import ESTIMATORS, build
from mcflow.pi0.base import Estimator, PValues

SHORT = 100
MOST_PADDED = 10**8
_TIE_SAMPLE = 512  # enough to see any ties that matter, at a cost that does not grow with n


class Pi0Warning(UserWarning):
    """The list is not what the estimators assume: long, complete and continuous."""


@dataclass(frozen=True)
class Pi0Estimate:
    """What `estimate_pi0` returns."""

    estimator: str
    value: float
    """In (0, 1]."""
    se: float
    """For independent p-values, and without the bias. NaN where no sound one exists."""
    note: str
    """Why `se` is NaN, if it is."""
    unclipped: float
    n: int
    missing: int
    """NaNs, which are not in n."""
    truncated: bool
    warnings: tuple[str, ...]

    def __float__(self) -> float:
        return self.value

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The normal interval within [0, 1]; NaN where `se` is."""
        if not 0 < level < 1:
            raise InputError(f"level = {level}: should be between 0 and 1")
        reach = NormalDist().inv_cdf((1 + level) / 2) * self.se
        low, high = np.clip([self.value - reach, self.value + reach], 0, 1).tolist()
        return low, high


def estimate_pi0(
    p: ArrayLike,
    estimator: EstimatorLike = defaults.ESTIMATOR,
    *,
    lambda_: float | None = None,
    bins: int | None = None,
    depth: int | None = None,
    leave_out: int | None = None,
    knots: int | None = None,
    order: int | None = None,
    scale: float | None = None,
    support: float | None = None,
    **own: Any,
) -> Pi0Estimate:
    """Estimate the share of true nulls from a list of p-values.

    Doubts about the list are issued as `Pi0Warning`, and kept in the result.

    Args:
        p: The p-values. NaNs are left out, and counted.
        estimator: A name, a table of a `name` and its options, or a function of the p-values.
        lambda_: For `storey`: where the tail starts.
        bins: For `histogram`: how many.
        depth: For `celisse_robin`: the finest partition has 2^depth cells.
        leave_out: For `celisse_robin`: the p of its leave-p-out risk.
        knots: For `convex`: how many triangles the mixture has.
        order: For `kernel`: the order of its polynomial.
        scale: For `kernel`: multiplies its bandwidth.
        support: For `oracle`: where the density of the non-nulls ends.
        **own: The options of your own estimator.

    Example:
        >>> p = np.append(np.linspace(0, 1, 800), np.linspace(0, 0.01, 200))
        >>> mcflow.estimate_pi0(p, "storey", lambda_=0.5).value
        0.8
    """
    named: dict[str, Any] = {"lambda_": lambda_, "scale": scale, "support": support, "bins": bins}
    named |= {"depth": depth, "leave_out": leave_out, "knots": knots, "order": order}
    options = {key: value for key, value in named.items() if value is not None} | own
    result = PValueList(p).estimate(with_options(estimator, options))
    for message in result.warnings:
        warnings.warn(message, Pi0Warning, stacklevel=2)
    return result


def with_options(entry: Any, options: dict[str, Any]) -> Any:
    if not options:
        return entry
    return (entry if isinstance(entry, dict) else {"name": entry}) | options


class PValueList:
    """A user's p-values, checked once for any number of estimators. If they are the smallest of a
    `total`, the others count as 1."""

    def __init__(self, p: Any, total: int | None = None) -> None:
        values = p if type(p) is np.ndarray and p.dtype == float else checked_p_values(p)
        if values.size and values.size != max(values.shape, default=1):
            raise InputError(f"p has shape {values.shape}; give one list of p-values")
        values, self.missing = values.ravel(), 0
        self.largest = float(values.max(initial=0))
        if not (self.largest <= 1 and values.min(initial=0) >= 0):  # a NaN fails it too
            present = checked_p_values(values)[~np.isnan(values)]
            values, self.missing = present, values.size - present.size
            self.largest = float(values.max(initial=0))
        if not values.size:
            raise InputError("there are no p-values" + (": all are missing" * bool(self.missing)))
        if total is not None and not values.size <= total <= MOST_PADDED:
            raise InputError(
                f"total = {total:,}: should be from {values.size:,} to {MOST_PADDED:,}"
            )
        unseen = total - values.size if total else 0
        self.is_partial, self.doubts = unseen > 0, [] if unseen else _doubts(values)
        self.batch = PValues((np.append(values, np.ones(unseen)) if unseen else values)[None])

    def estimate(self, entry: Any) -> Pi0Estimate:
        label, estimator = _built_in(entry) if isinstance(entry, str) else _prepare(entry)
        n, doubts = self.batch.n, self.doubts.copy()
        unclipped = float(estimator.formula(self.batch)[0])
        errors = estimator.standard_error(self.batch)
        se, note = math.nan, estimator.no_error_because
        if errors is not None:
            sound = unclipped > 0 and errors[0] > 1e-6 / n and n > 1
            se, note = (float(errors[0]), "") if sound else (se, "the list gives it no spread")
        value = min(unclipped, 1.0) if unclipped > 0 else 1.0
        # Nulls alone would leave such a gap below 1 once in a million lists.
        truncated = self.largest < 0.95 or (1 - self.largest) * n * value > 14
        truncated &= not self.is_partial
        if truncated:
            doubts.append(
                f"the list looks truncated: its largest p-value is {self.largest:.4g}, and an"
                " estimate needs the p-values of all the tests"
            )
        if not unclipped > 0:
            doubts.append(f"{label} gives {unclipped:.3g}, so the safe value 1 is reported")
        if unclipped > 1 + 4 * se:
            doubts.append(
                f"{label} gives {unclipped:.3g}, well above 1: the null p-values are not uniform,"
                " or not independent"
            )
        return Pi0Estimate(
            label, value, se, note, unclipped, n, self.missing, truncated, tuple(doubts)
        )


def is_surely_truncated(p: Floats) -> Bools:
    """For each row: whether it ends so far below 1 that its larger p-values must be missing. Unlike
    an estimate's `truncated`, this spares short lists, which often end early by chance."""
    largest, nulls = p.max(axis=1), (p > 0.5).sum(axis=1) * 2
    has_gap = (largest < 0.95) | ((1 - largest) * nulls > 14)
    return has_gap & (largest ** p.shape[1] < 1e-6) & (p.shape[1] >= 30)


def _prepare(entry: Any) -> tuple[str, Estimator]:
    estimator = build(entry)
    estimator.check_standalone()
    return ESTIMATORS.label(entry), estimator


def _built_in(name: str) -> tuple[str, Estimator]:
    """Building costs as much as a quick estimate. A plug-in's module may be reloaded, though."""
    return _prepare(name) if ":" in name else _prepare_once(name)


_prepare_once = cache(_prepare)


def _doubts(values: Floats) -> list[str]:
    doubts = []
    if values.size < SHORT:
        doubts.append(f"the list is short (n = {values.size}), so the estimate is rough")
    sample = values[:: -(-values.size // _TIE_SAMPLE)].copy()
    sample.sort()
    if np.count_nonzero(sample[1:] == sample[:-1]) >= 0.02 * sample.size:
        doubts.append(
            "many p-values are tied: they look discrete or rounded, which biases the estimate"
        )
    return doubts
