"""Adding a block's terms to the sums."""

from collections.abc import Sequence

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
from mcflow.metrics.sums import OBSERVATIONS, REPLICATES, X


def accumulate(
    metrics: Sequence[Metric[Source]], source: Source, spans: Ints, sums: Floats
) -> None:
    """Add a block to sums[row], for each row of the terms that `source` gives.

    spans[row] is (start, stop, run): the replicates to add, and how many in a run are dependent.
    """
    first = len(ALWAYS) if _added_in_one_pass(metrics, source, spans, sums) else 0
    for place, metric in enumerate(metrics[first:], first):
        x, y = metric.terms(source)
        y = np.array(y, float, ndmin=2, copy=None, order="C")
        _add_sums(np.ascontiguousarray(x, float), y, spans, sums, place)


def _added_in_one_pass(
    metrics: Sequence[Metric[Source]], source: Source, spans: Ints, sums: Floats
) -> bool:
    """The four metrics of every sweep would otherwise cost more than a short list's statistics."""
    if not isinstance(source, Counts) or len(metrics) < len(ALWAYS) or metrics[0] is not ALWAYS[0]:
        return False
    outcomes, m1 = source.outcomes, source.m1
    if outcomes.fdp is not None or not isinstance(m1, int) or spans[:, 2].max() > 1:
        return False
    counts = map(np.ascontiguousarray, (outcomes.rejections, outcomes.false_rejections))
    _add_usual(*counts, m1, spans, sums)
    return True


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
