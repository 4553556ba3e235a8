"""Several runs of one subject as one test. Each run is tested apart, with its own cleaning."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from mcflow.arrays import Floats
from mcflow.evidence import Evidence, NullDraws
from mcflow.statistics.nulls.chunks import chunk_width
from mcflow.statistics.series.series_test import Edges


def mean_correlation(r: Floats, weights: Floats) -> Floats:
    """Over the first axis, on Fisher's scale."""
    return r[0] if len(r) == 1 else np.tanh((np.arctanh(r) * weights).sum(0) / weights.sum(0))


def combined(runs: Sequence[Edges]) -> Edges:
    """Stouffer's sum of the normal scores, weighted by each run's degrees of freedom."""
    if len(runs) == 1:
        return runs[0]
    free = np.array([run.n_effective - 2 for run in runs]).clip(1e-3)
    weights, first = np.sqrt(free / free.sum(axis=0)), runs[0].evidence
    scores = (weights * [run.evidence.statistics for run in runs]).sum(axis=0)
    nulls = {
        name: _Summed([run.evidence.nulls[name] for run in runs], weights, draws.resamples)
        for name, draws in first.nulls.items()
    }
    r = mean_correlation(np.array([run.r for run in runs]), free)
    return Edges(r, free.sum(axis=0) + 2, Evidence(scores, first.law, nulls))


@dataclass
class _Summed:
    parts: list[NullDraws]
    weights: Floats
    resamples: int
    run: int = field(default=1, init=False)

    def chunks(self, pool: int) -> Iterator[Floats]:
        width = chunk_width(self.weights.shape[-1], self.resamples)
        # Each run's chunks have a width of their own, so the draws are read one by one.
        draws = [(row for chunk in part.chunks(pool) for row in chunk) for part in self.parts]
        for left in range(self.resamples, 0, -width):
            out = np.zeros((min(width, left), self.weights.shape[-1]), np.float32)
            for rows, weight in zip(draws, self.weights[:, pool], strict=True):
                for total, row in zip(out, rows, strict=False):
                    total += weight * row
            yield out
