"""A run of replicates of some cells, as a pure function: models and methods in, sums out."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.metrics import ESTIMATOR_METRICS, Counts, Metric, Metrics, accumulate
from mcflow.models.base import Model
from mcflow.outcomes import Outcomes
from mcflow.procedures.rules import Rule
from mcflow.randomness import Block


@dataclass(frozen=True)
class Method:
    """What a cell applies to its model: a rule, with the rule it is compared with, or an
    estimator."""

    applied: Any
    baseline: Rule | None = None

    def sampler(self, model: Model) -> Model:
        sampler = model.sampler_for(self.applied)
        if self.baseline and type(model.sampler_for(self.baseline)) is not type(sampler):
            return model  # a paired difference needs both rules to see the same sample
        return sampler

    def dependent_run(self, sampler: Model) -> int:
        rules = [rule for rule in (self.applied, self.baseline) if isinstance(rule, Rule)]
        return max(map(sampler.dependent_run, rules), default=1)


@dataclass(frozen=True)
class _Job:
    """The methods of one kind that one sampler serves for one model."""

    sampler: Model
    point: int
    columns: list[int]
    spans: Ints
    """For each column: first replicate, end, and the length of a dependent run."""


def simulate(
    models: Sequence[Model],
    methods: Sequence[Method],
    metrics: Metrics,
    template: Block,
    starts: Ints,
    stops: Ints,
    seconds: float = np.inf,
) -> tuple[Floats, int]:
    """Sums of replicates [starts, stops), both of shape (models, methods), and how far they got:
    once `seconds` have passed, they end with the block. All samplers have one block size."""
    deadline = time.monotonic() + seconds
    sums = np.zeros((*starts.shape, metrics.slots))
    jobs = list(_jobs(models, methods, starts, stops))
    if not jobs:
        return sums, int(stops.max())
    size, end, of_rules = jobs[0].sampler.block_size, int(stops.max()), metrics.of_rules
    for index in range(min(job.spans[:, 0].min() for job in jobs) // size, -(-end // size)):
        first = index * size
        block = replace(template, index=index, replicates=min(size, end - first))
        for job in jobs:
            spans = job.spans.copy()
            spans[:, :2] = np.minimum(np.maximum(spans[:, :2] - first, 0), block.replicates)
            due = spans[:, 0] < spans[:, 1]
            if columns := [c for c, is_due in zip(job.columns, due, strict=True) if is_due]:
                rows = sums[job.point, columns]
                measured = _measure(job.sampler, [methods[c] for c in columns], block, of_rules)
                accumulate(*measured, spans[due], rows)
                sums[job.point, columns] = rows
        if time.monotonic() > deadline:
            return sums, first + block.replicates
    return sums, end


def _jobs(
    models: Sequence[Model], methods: Sequence[Method], starts: Ints, stops: Ints
) -> Iterator[_Job]:
    for point, model in enumerate(models):
        groups: dict[Any, tuple[Model, list[int]]] = {}
        for column in np.flatnonzero(starts[point] < stops[point]).tolist():
            sampler = methods[column].sampler(model)
            kind = type(sampler), isinstance(methods[column].applied, Rule)
            groups.setdefault(kind, (sampler, []))[1].append(column)
        for sampler, columns in groups.values():
            runs = [methods[column].dependent_run(sampler) for column in columns]
            spans = np.column_stack([starts[point, columns], stops[point, columns], runs])
            yield _Job(sampler, point, columns, spans)


def _measure(
    sampler: Model, methods: Sequence[Method], block: Block, of_rules: Sequence[Metric]
) -> tuple[Sequence[Metric], Any]:
    applied = [method.applied for method in methods]
    if not isinstance(applied[0], Rule):
        return ESTIMATOR_METRICS, sampler.estimation_errors(block, applied)
    if not any(metric.name.endswith("_diff") for metric in of_rules):
        return of_rules, Counts(sampler.outcomes(block, applied))

    def key(rule: Rule) -> tuple[int, float]:
        return id(rule.procedure), rule.alpha

    baselines = [method.baseline for method in methods]
    distinct = {key(rule): rule for rule in applied + baselines if rule}
    outcomes, row_of = sampler.outcomes(block, list(distinct.values())), list(distinct).index
    own, theirs = (
        _rows(outcomes, np.array([row_of(key(rule)) if rule else -1 for rule in rules]))
        for rules in (applied, baselines)
    )
    return of_rules, Counts(own, Counts(theirs))


def _rows(outcomes: Outcomes, rows: Ints) -> Outcomes:
    """The outcomes of some rules; NaN for a row of -1."""
    chosen: dict[str, Any] = {
        field.name: np.where(rows[:, None] < 0, np.nan, values[rows])
        for field in fields(outcomes)
        if np.ndim(values := getattr(outcomes, field.name)) == 2
    }
    return replace(outcomes, **chosen)
