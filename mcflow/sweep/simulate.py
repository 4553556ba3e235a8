"""A run of replicates of some cells, as a pure function: a sweep and its work in, sums out."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.contracts import Method, Metric, Needs, Sampler
from mcflow.metrics.adding import accumulate
from mcflow.metrics.builtin import OF_ESTIMATORS
from mcflow.metrics.counts import Counts, rows_of
from mcflow.metrics.sums import REPLICATES, SAMPLER, SAMPLERS
from mcflow.models.base import Model
from mcflow.plugins.asking import RNG_RUN
from mcflow.randomness import Block
from mcflow.sweep.spec import Sweep

MOST_COUNTS = 2**22
"""Methods times replicates that are held at once."""
MOST_DECISIONS = 2**26
"""The same times hypotheses, where a metric looks at each rejection."""


class Work(NamedTuple):
    """Replicates [starts, stops) of the cells at points x columns, which have one block size."""

    points: Ints
    columns: Ints
    starts: Ints
    stops: Ints


class Result(NamedTuple):
    sums: Floats
    reached: int
    seconds: float


@dataclass(frozen=True)
class _Job:
    """The methods of one kind that one sampler serves for one model."""

    model: Model
    sampler: Sampler
    point: int
    columns: Ints
    methods: list[Method]
    room: int
    """For methods times replicates."""


def simulate(sweep: Sweep, stage: str, work: Work, seconds: float = np.inf) -> Result:
    """Once `seconds` have passed, it ends with the block."""
    began, template = time.perf_counter(), sweep.first_block(stage)
    sums, jobs = np.zeros((*work.starts.shape, *sweep.row_shape)), list(_jobs(sweep, work))
    reached = end = int(work.stops.max())
    size = jobs[0].sampler.block_size if jobs else 1
    unit = RNG_RUN if "rng" in sweep.needs else 1
    start = int(work.starts[work.starts < work.stops].min(initial=end))
    for first in range(start - start % size, end, size):
        replicates = min(size, -((first - end) // unit) * unit)
        block = replace(template, index=first // size, replicates=replicates)
        spans = np.clip(np.stack([work.starts, work.stops], axis=-1) - first, 0, replicates)
        for job in jobs:
            own, noise = spans[job.point, job.columns], job.model.own(block)
            every, most = np.flatnonzero(own[:, 0] < own[:, 1]), max(job.room // replicates, 1)
            for due in (every[i : i + most] for i in range(0, every.size, most)):
                rows, methods = sums[job.point, job.columns[due]], [job.methods[i] for i in due]
                add_block(job.sampler, methods, sweep.rule_metrics, noise, own[due], rows)
                sums[job.point, job.columns[due]] = rows
        if time.perf_counter() > began + seconds:
            reached = min(first + size, end)
            break
    for job in jobs:
        is_begun = sums[job.point, job.columns, :, REPLICATES] > 0
        sums[job.point, job.columns, :, SAMPLER] = is_begun * SAMPLERS.index(job.sampler.name)
    return Result(sums, reached, time.perf_counter() - began)


def _jobs(sweep: Sweep, work: Work) -> Iterator[_Job]:
    methods = [sweep.methods[column] for column in work.columns]
    for place, point in enumerate(work.points):
        model = sweep.grid.model(point)
        groups: dict[tuple[str, bool], tuple[Sampler, list[int]]] = {}
        for column in np.flatnonzero(work.starts[place] < work.stops[place]).tolist():
            sampler = sweep.sampler(model, methods[column])
            kind = sampler.name, methods[column].rule is None
            groups.setdefault(kind, (sampler, []))[1].append(column)
        room = MOST_COUNTS
        if "rejected" in sweep.metric_needs:
            room = min(room, MOST_DECISIONS // model.setting[0])
        for sampler, columns in groups.values():
            yield _Job(
                model, sampler, place, np.array(columns), [methods[c] for c in columns], room
            )


def add_block(
    sampler: Sampler,
    methods: Sequence[Method],
    of_rules: Sequence[Metric[Counts]],
    block: Block,
    spans: Ints,
    sums: Floats,
) -> None:
    """Add replicates spans[i] = (start, stop) of a block to sums[i], for methods of one kind."""
    measured: Any
    if estimators := [method.estimator for method in methods if method.estimator]:
        measured, runs = (
            (OF_ESTIMATORS, sampler.errors(block, estimators)),
            np.ones(len(spans), int),
        )
    else:
        needs: Needs = frozenset().union(*(metric.needs for metric in of_rules))
        counts, runs = _count(sampler, methods, block, needs)
        measured = of_rules, counts
    accumulate(measured[0], measured[1], np.column_stack([spans, runs]), sums)


def _count(
    sampler: Sampler, methods: Sequence[Method], block: Block, needs: Needs
) -> tuple[Counts, Ints]:
    if "baseline" not in needs:
        outcomes = sampler.outcomes(block, [method.rules[0] for method in methods], needs)
        return Counts(outcomes), outcomes.runs
    distinct = dict.fromkeys(rule for method in methods for rule in method.rules)
    outcomes = sampler.outcomes(block, list(distinct), needs)
    row_of = {None: -1} | {rule: row for row, rule in enumerate(distinct)}
    own = rows_of(outcomes, np.array([row_of[method.rule] for method in methods]))
    theirs = rows_of(outcomes, np.array([row_of[method.baseline] for method in methods]))
    return Counts(own, Counts(theirs)), np.maximum(own.runs, theirs.runs)
