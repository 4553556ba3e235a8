"""Procedures that pass on a rejected hypothesis's share of alpha (Bretz and others, 2009)."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from mcflow.arrays import Bools, Floats, Ints
from mcflow.errors import InputError
from mcflow.evidence import Evidence, NullLaw
from mcflow.kernels import kernel
from mcflow.procedures.ranking import rounded_off
from mcflow.procedures.subsets import MOST_HYPOTHESES, every_subset, step_down
from mcflow.procedures.weighted import Weighted, shares

_ROUNDING = 1e-9


class FixedSequence:
    """Each at the whole of alpha, until one is not rejected. `order` counts from 1."""

    def __init__(self, order: Any = None) -> None:
        self.order = None if order is None else shares("order", order, 1)
        if self.order is not None and sorted(self.order) != list(range(1, len(self.order) + 1)):
            raise InputError(f"order: list each of 1 to {len(self.order)} once")

    def check_setting(self, m: int, law: NullLaw) -> None:
        if self.order is not None and len(self.order) != m:
            raise InputError(f"order: it lists {len(self.order):,}, for {m:,} tests")

    def reject(self, evidence: Evidence, alpha: float) -> Bools:
        return self.adjusted(evidence) <= alpha

    def adjusted(self, evidence: Evidence) -> Floats:
        order = np.arange(evidence.m) if self.order is None else self.order.astype(int) - 1
        return np.maximum.accumulate(evidence.p[:, order], axis=1)[:, np.argsort(order)]


class Graphical(Weighted):
    """Hypothesis i starts with weights[i] of alpha, and passes transitions[i][j] of it to j."""

    def __init__(self, weights: Any, transitions: Any) -> None:
        super().__init__(weights)
        self.transitions, m = shares("transitions", transitions, 2), len(self.weights)
        if self.weights.sum() > 1 + _ROUNDING:
            raise InputError(f"weights: they add up to {self.weights.sum():.10g}, which is over 1")
        if self.transitions.shape != (m, m):
            raise InputError(f"transitions: give {m} rows of {m}, since there are {m} weights")
        for row in np.flatnonzero(self.transitions.diagonal())[:1]:
            raise InputError(f"transitions: row {row + 1} passes weight to itself")
        for row in np.flatnonzero(self.transitions.sum(axis=1) > 1 + _ROUNDING)[:1]:
            raise InputError(f"transitions: row {row + 1} adds up to more than 1")

    @cached_property
    def by_subset(self) -> Floats:
        return _weights_left(every_subset(len(self.weights)), self.weights, self.transitions)

    def reject(self, evidence: Evidence, alpha: float) -> Bools:
        if evidence.m > MOST_HYPOTHESES:
            return self._levels(evidence, alpha * (1 + _ROUNDING)) <= alpha
        return step_down(evidence.scores, _cutoffs(self, evidence.law, alpha))

    def adjusted(self, evidence: Evidence) -> Floats:
        return self._levels(evidence, 1.0)

    def _levels(self, evidence: Evidence, most: float) -> Floats:
        self.check_setting(evidence.m, evidence.law)
        return rounded_off(_levels(evidence.p, self.weights, self.transitions, most), evidence.p)


@lru_cache(maxsize=256)
def _cutoffs(graph: Graphical, law: NullLaw, alpha: float) -> Floats:
    levels = np.minimum(alpha * graph.by_subset * (1 + 2**-50), 1)
    return np.where(levels > 0, law.score(levels), np.nan)


@kernel(reorder=True)
def _remove(j: int, weights: Floats, graph: Floats, gone: Ints, rows: Floats, step: int) -> None:
    """Only the row of a hypothesis that falls is ever needed, so only that is brought up to date,
    through the rows of those that fell before it."""
    m, row = len(weights), rows[step]
    for i in range(m):
        row[i] = graph[j, i]
    for earlier in range(step):
        passed, row[gone[earlier]] = row[gone[earlier]], 0.0
        for i in range(m * (passed > 0)):
            row[i] += passed * rows[earlier, i]
    kept, row[j], gone[step] = 1 - row[j], 0.0, j
    scale = 1 / max(kept, row.sum()) if kept > 1e-15 else 0.0
    freed, weights[j] = weights[j], 0.0
    for i in range(m):
        row[i] *= scale
        weights[i] += freed * row[i]


@kernel
def _weights_left(subsets: Bools, start: Floats, graph: Floats) -> Floats:
    out, gone, rows = np.empty(subsets.shape), np.empty(len(start), np.int64), np.empty_like(graph)
    for subset in range(len(subsets)):
        out[subset] = start
        for step, j in enumerate(np.flatnonzero(~subsets[subset])):
            _remove(j, out[subset], graph, gone, rows, step)
    return out


@kernel
def _levels(p: Floats, start: Floats, graph: Floats, most: float) -> Floats:
    """Adjusted p-values, as far as `most`."""
    out, gone, rows = np.ones(p.shape), np.empty(len(start), np.int64), np.empty_like(graph)
    for replicate in range(len(p)):
        weights, level = start.copy(), 0.0
        for step in range(len(start)):
            first, least = 0, np.inf
            for j in range(len(start)):
                if weights[j] > 0 and p[replicate, j] / weights[j] < least:
                    first, least = j, p[replicate, j] / weights[j]
            if least > most:
                break
            out[replicate, first] = level = max(level, least)
            _remove(first, weights, graph, gone, rows, step)
    return out


fixed_sequence, graphical = FixedSequence, Graphical
