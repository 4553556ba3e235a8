"""A precision target: how many replicates each cell needs.

A pilot on other random numbers fixes each cell's count before its first replicate is drawn. A
rule that looked at the cell's own replicates would stop on lucky runs, and bias rates near 0.
"""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from mcflow.arrays import Floats, Ints
from mcflow.errors import unknown
from mcflow.metrics import OBSERVATIONS, REPLICATES, Metric
from mcflow.record import Listed, Real, Record

MARGIN = 4.0
"""In standard errors of the pilot's variance."""


class Precision(Record):
    """The `[precision]` of a spec. `replicates` is then the most that a cell gets."""

    se: Annotated[Real, Field(gt=0)]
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

    def needed(self, pilot: Floats, metrics: list[Metric], cap: int) -> Ints:
        """Replicates for each cell, given rows of the pilot's sums; the cap until that is done."""
        n, needed = pilot[..., REPLICATES], np.zeros(pilot.shape[:-1])
        for place, metric in enumerate(metrics):
            if metric.name in self.metric:
                _, se = metric.estimate(pilot, place)
                needed = np.fmax(needed, _variance_bound(se**2 * n, n, pilot[..., OBSERVATIONS]))
        enough = np.maximum(np.ceil(needed / self.se**2), n)
        is_done = (n > 0) & (n == self.pilot_size(cap))
        return np.where(is_done, np.minimum(enough, cap), cap).astype(np.int64)


def _variance_bound(variance: Floats, n: Floats, observations: Floats) -> Floats:
    """An upper bound on a replicate's variance: the score bound for an event of that rarity, and
    room for the error of a variance estimated from few observations."""
    with np.errstate(divide="ignore", invalid="ignore"):
        half = MARGIN / (2 * np.sqrt(n))
        for_events = (half + np.sqrt(half**2 + variance)) ** 2
        return np.maximum(for_events, variance * (1 + MARGIN * np.sqrt(2 / observations)))
