"""Adding a block's terms to the sums."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.contracts import Metric, Source
from mcflow.kernels import kernel
from mcflow.kernels.elementary import maximum, minimum
from mcflow.kernels.vectors import (
    LANES,
    Vector,
    cast,
    fma,
    gather,
    lane_numbers,
    load,
    pointer,
    splat,
    total,
    where,
)
from mcflow.metrics.builtin import ALWAYS
from mcflow.metrics.counts import Counts
from mcflow.metrics.sums import INHERITED, OBSERVATIONS, REPLICATES, XX, XY, YY, X, Y

_OF_COUNTS = {"counts"}, {"counts", "rejected", "signs"}


def accumulate(
    metrics: Sequence[Metric[Source]], source: Source, spans: Ints, sums: Floats
) -> None:
    """Add a block to sums[row], for each row of the terms that `source` gives.

    spans[row] is (start, stop, run): the replicates to add, and how many in a run are dependent.
    """
    left = set(range(len(metrics)))
    # Each of these passes would otherwise cost more than a short list's statistics.
    if isinstance(source, Counts) and spans[:, 2].max() == 1:
        for shortcut in _usual, _by_outcome, _by_hypothesis:
            left -= shortcut(metrics, source, spans, sums)  # type: ignore[arg-type]
    for place in sorted(left):
        x, y = metrics[place].terms(source)
        y = np.array(y, float, ndmin=2, copy=None, order="C")
        _add_sums(np.ascontiguousarray(x, float), y, spans, sums, place)


def _usual(
    metrics: Sequence[Metric[Counts]], counts: Counts, spans: Ints, sums: Floats
) -> set[int]:
    """The four metrics of every sweep, in one pass. Each shortcut returns the places it served."""
    outcomes, m1 = counts.outcomes, counts.m1
    is_usual = len(metrics) >= len(ALWAYS) and metrics[0] is ALWAYS[0]
    if not is_usual or outcomes.fdp is not None or not isinstance(m1, int):
        return set()
    _add_usual(
        *map(np.ascontiguousarray, (outcomes.rejections, outcomes.false_rejections)),
        m1,
        spans,
        sums,
    )
    return set(range(len(ALWAYS)))


def _by_outcome(
    metrics: Sequence[Metric[Counts]], counts: Counts, spans: Ints, sums: Floats
) -> set[int]:
    """Few hypotheses have few outcomes: count each one, and measure it once."""
    outcomes, m1 = counts.outcomes, counts.m1
    places = [
        k for k, metric in enumerate(metrics) if k >= len(ALWAYS) and metric.needs in _OF_COUNTS
    ]
    if not places or not isinstance(m1, int) or outcomes.fdp is not None:
        return set()
    has_signs = any("signs" in metrics[place].needs for place in places)
    wrong = counts.wrong if has_signs else np.zeros((len(spans), 0), np.float32)
    shape = m1 + 1, outcomes.m - m1 + 1, int(wrong.max(initial=0)) + 1
    if 2 * math.prod(shape) > outcomes.rejections.shape[1]:
        return set()
    seen = np.zeros((len(spans), math.prod(shape)), np.int32)
    _count_outcomes(outcomes.rejections, outcomes.false_rejections, wrong, *shape[1:], spans, seen)
    kinds = np.flatnonzero(seen.any(axis=0))
    true, false, wrongs = (1.0 * part[None] for part in np.unravel_index(kinds, shape))
    each = Counts(replace(outcomes, rejections=true + false, false_rejections=false))
    vars(each)["wrong"], terms = wrongs, np.ones((INHERITED, len(places), len(kinds)))
    for row, place in enumerate(places):
        terms[X, row], terms[Y, row] = metrics[place].terms(each)
    terms[XX], terms[XY], terms[YY] = terms[X] ** 2, terms[X] * terms[Y], terms[Y] ** 2
    sums[:, places, :INHERITED] += np.einsum("rk,spk->rps", seen[:, kinds], terms)
    return set(places)


def _by_hypothesis(
    metrics: Sequence[Metric[Counts]], counts: Counts, spans: Ints, sums: Floats
) -> set[int]:
    places = [k for k, metric in enumerate(metrics) if "places" in metric.needs]
    for row, decision in enumerate(counts.outcomes.decisions if places else ()):
        (start, stop, _), held = spans[row], sums[row, places[0] : places[-1] + 1]
        tallies = decision.tallies(start, stop)[: len(held), None]
        held[:, [REPLICATES, OBSERVATIONS]] += stop - start
        held[: len(tallies), [Y, YY]] += stop - start
        held[: len(tallies), [X, XX, XY]] += tallies
    return set(places)


@kernel
def _count_outcomes(
    found: Floats, false: Floats, wrong: Floats, falses: int, wrongs: int, spans: Ints, out: Ints
) -> None:
    for row in range(len(found)):
        for i in range(np.uint64(spans[row, 0]), np.uint64(spans[row, 1])):
            kind = np.int32(found[row, i] * falses - false[row, i] * (falses - 1)) * wrongs
            out[row, np.uint64(kind + np.int32(wrong[row, i]) if wrongs > 1 else kind)] += 1


@kernel(bare=True)
def _add_usual(found: Floats, false: Floats, m1: int, spans: Ints, sums: Floats) -> None:
    """The FDR, the FWER, the power and the rejections."""
    for row in range(len(found)):
        start, stop = spans[row, 0], spans[row, 1]
        fdp = fdp2 = wrong = true = true2 = every = every2 = splat(0, np.float64)
        for at in range(start, stop, LANES):
            r, v = _within(found, row, at, stop), _within(false, row, at, stop)
            share, one = v / maximum(r, splat(1, r)), minimum(v, splat(1, v))
            fdp, fdp2, wrong = fdp + share, fma(share, share, fdp2), wrong + one
            true, true2 = true + (r - v), fma(r - v, r - v, true2)
            every, every2 = every + r, fma(r, r, every2)
        for place, (x, xx) in enumerate(
            ((fdp, fdp2), (wrong, wrong), (true, true2), (every, every2))
        ):
            y, n, sx = float(m1 if place == 2 else 1), float(stop - start), total(x)
            for slot, added in enumerate((n, n, sx, n * y, total(xx), sx * y, n * y * y)):
                sums[row, place, slot] += added


@kernel(inline=True)
def _within(counts: Floats, row: int, at: int, stop: int) -> Vector:
    """With 0 from `stop` on."""
    values = pointer(counts, row * counts.shape[1] + at)
    if at + LANES <= stop:
        return cast(load(values, 0), np.float64)
    is_within = lane_numbers() < stop - at
    return where(
        is_within, cast(gather(values, where(is_within, lane_numbers(), 0)), np.float64), 0
    )


@kernel(reorder=True)
def _add_sums(x: Floats, y: Floats, spans: Ints, sums: Floats, place: int) -> None:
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
        for offset, added in enumerate((sx, sy, sxx, sxy, syy)):
            sums[row, place, X + offset] += added
        sums[row, place, REPLICATES] += stop - start
        sums[row, place, OBSERVATIONS] += -start // run - -stop // run  # the runs that begin here
