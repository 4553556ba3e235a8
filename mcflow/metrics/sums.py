"""Every metric is a ratio of two means, kept as sums that merge by adding.

Each metric of each cell has a row of its own, so one can be added or redone alone. A row that
counts n replicates holds the replicates 0 to n - 1.
"""

from typing import Any

import numpy as np

from mcflow.arrays import Floats
from mcflow.contracts import Metric

REPLICATES, OBSERVATIONS, X, Y, XX, XY, YY, INHERITED, SAMPLER = range(9)
SLOTS = 9
"""OBSERVATIONS counts independent runs of replicates. The first INHERITED replicates came from
other random numbers than today's. SAMPLER is a place in SAMPLERS."""

SAMPLERS = (
    "none",
    "statistics",
    "counts",
    "leave_one_out",
    "tail",
    "binned",
    "several",
    "observations",
    "tilted",
)


def merge(held: Floats, added: Floats) -> Floats:
    """Rows of later replicates, added to those of earlier ones."""
    total = held + added
    before, now = held[..., SAMPLER], added[..., SAMPLER]
    is_mixed = (before != now) & (before * now > 0)
    total[..., SAMPLER] = np.where(is_mixed, SAMPLERS.index("several"), np.maximum(before, now))
    return total


def estimate(metric: Metric[Any], rows: Floats) -> tuple[Floats, Floats]:
    """The value and its standard error."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return (_variance if metric.is_variance else _ratio)(*np.moveaxis(rows, -1, 0)[:INHERITED])


def _ratio(
    _: Floats, n: Floats, x: Floats, y: Floats, xx: Floats, xy: Floats, yy: Floats
) -> tuple[Floats, Floats]:
    value = x / y
    scatter = xx - 2 * value * xy + value**2 * yy
    scatter = np.where(scatter < 1e-13 * xx, 0, scatter)  # all that rounding leaves of a constant
    return value, np.sqrt(scatter * n / np.where(n > 1, n - 1, np.nan)) / y


def _variance(
    n: Floats, _: Floats, e2: Floats, e: Floats, e4: Floats, e3: Floats, __: Floats
) -> tuple[Floats, Floats]:
    n = np.where(n > 1, n, np.nan)
    mean = e / n
    second = np.maximum(e2 / n - mean**2, 0)
    fourth = (e4 - 4 * mean * e3 + 6 * mean**2 * e2) / n - 3 * mean**4
    scatter = np.maximum(fourth - second**2 * (n - 3) / (n - 1), 0)
    return second * n / (n - 1), np.sqrt(scatter / n)
