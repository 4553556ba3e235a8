"""A precision target: how many replicates each cell needs.

A pilot on other random numbers fixes each cell's count before its first replicate is drawn. A
rule that looked at the cell's own replicates would stop on lucky runs, and bias rates near 0.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mcflow.arrays import Floats, Ints
from mcflow.contracts import Metric
from mcflow.errors import unknown
from mcflow.inputs.record import Listed, Real, Record
from mcflow.metrics.sums import OBSERVATIONS, REPLICATES, estimate

MARGIN = 4.0
"""In standard errors of the pilot's variance."""


class Precision(Record):
    """The `[precision]` of a spec. `replicates` is then the most that a cell gets."""

    se: Annotated[Real, Field(ge=1e-100, le=1e100)]
    metric: Listed[str] = ("fdr", "bias")
    """Variables whose standard error is to be at most `se`."""

    def check(self, measured: set[str]) -> None:
        if "metric" in self.model_fields_set:
            for name in set(self.metric) - measured:
                raise unknown("precision.metric", name, measured)

    def pilot_size(self, cap: int) -> int:
        """Enough that a rate never seen in the pilot is below the target; 0 if the cap is less."""
        size = max(1024, math.ceil(MARGIN / self.se))
        return size if size < cap else 0

    def needed(self, pilot: Floats, metrics: Sequence[Metric[Any]], cap: int) -> Ints:
        """Replicates for each cell, given its pilot's sums; the cap until that is done."""
        size, needed = self.pilot_size(cap), np.zeros(pilot.shape[:-2])
        for place, metric in enumerate(metrics):
            rows = pilot[..., place, :]
            if metric.name in self.metric:
                n, (_, se) = rows[..., REPLICATES], estimate(metric, rows)
                bound = _variance_bound(se**2 * n, n, rows[..., OBSERVATIONS])
                needed = np.fmax(needed, np.where(n < size, np.inf, bound))
        enough = np.clip(np.ceil(needed / self.se**2), size or cap, cap)
        return enough.astype(np.int64)


def _variance_bound(variance: Floats, n: Floats, observations: Floats) -> Floats:
    """An upper bound on a replicate's variance: the score bound for an event of that rarity, and
    room for the error of a variance estimated from few observations."""
    with np.errstate(divide="ignore", invalid="ignore"):
        half = MARGIN / (2 * np.sqrt(n))
        for_events = (half + np.sqrt(half**2 + variance)) ** 2
        return np.maximum(for_events, variance * (1 + MARGIN * np.sqrt(2 / observations)))
