"""One analysis of one table of series: the whole recording, a window of it or a surrogate."""

import math
from dataclasses import dataclass

import numpy as np

from mcflow.arrays import Bools, Floats
from mcflow.contracts import NULL_DRAWS
from mcflow.errors import InputError
from mcflow.graphs.recording import is_flat
from mcflow.graphs.settings import GraphSettings
from mcflow.procedures import cai_liu
from mcflow.procedures.adjust import adjusted_p
from mcflow.randomness import stream
from mcflow.statistics import draw_keys, pairs, standardise
from mcflow.statistics.series.series_test import Edges

_NO_SIGNAL = 1e-9


@dataclass(frozen=True)
class Analysis:
    settings: GraphSettings
    is_testable: Bools
    """For each region."""
    edges: Edges
    """Of the testable pairs."""

    def variables(self) -> dict[str, np.ndarray]:
        """A value for each pair, or NaN if it is untestable."""
        evidence = self.edges.evidence
        adjusted = self._spread(adjusted_p(self.settings.method, evidence))
        return {
            "r": self._spread(self.edges.r),
            "statistic": self._spread(evidence.statistics),
            "p": self._spread(evidence.p),
            "p_adjusted": adjusted,
            "significant": adjusted <= self.settings.alpha,
            "n_effective": self._spread(self.edges.n_effective),
        }

    def found(self) -> Floats:
        """1 for an edge, 0 for none, or NaN. Resampling stops early once it can find none."""
        method, alpha, evidence = self.settings.method, self.settings.alpha, self.edges.evidence
        if method.needs & NULL_DRAWS:
            return self._spread(method.reject(evidence, alpha))
        return self._spread(adjusted_p(method, evidence) <= alpha)

    def _spread(self, tested: np.ndarray) -> Floats:
        sources, targets = pairs(len(self.is_testable))
        is_tested = self.is_testable[sources] & self.is_testable[targets]
        values = np.full(len(is_tested), np.nan)
        values[is_tested] = tested[0]
        return values


def varying(series: Floats) -> tuple[Floats, Bools]:
    """The series that are not flat, standardised, and which they are."""
    varies = ~is_flat(series)
    kept = series[:, varies]
    return standardise(kept / np.abs(kept).max(axis=0)), varies  # squares must not overflow


def analyse(series: Floats, settings: GraphSettings, purpose: str) -> Analysis:
    """`purpose` keys the draws of the resampling procedures."""
    standard, is_testable = varying(series)
    rows = settings.test.rows(standard)
    has_signal = rows.std(axis=0) > _NO_SIGNAL  # wavelets see nothing of a straight line
    is_testable[is_testable] = has_signal
    if has_signal.sum() < 2:
        raise InputError(
            f"{has_signal.sum()} of {len(is_testable)} regions vary; a graph needs two"
        )
    rows = rows[:, has_signal]
    settings.test.check_rank(rows)
    least = cai_liu.least_level(math.comb(rows.shape[1], 2))
    if settings.method.name in ("lct", "lct_bootstrap") and settings.alpha < least:
        raise InputError(
            f"'{settings.label}' cannot hold alpha = {settings.alpha:g}: at any level, it finds a"
            f" false edge among {rows.shape[1]} unlinked regions in {least:.0%} of runs; use 'bh'"
        )
    keys = draw_keys(stream(settings.seed, purpose), 2)[None]
    edges = settings.test.edges(rows[None], keys, settings.resamples)
    return Analysis(settings, is_testable, edges)
