"""Adding a block's terms to the sums."""

from collections.abc import Sequence

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.contracts import Metric, Source
from mcflow.kernels import kernel
from mcflow.metrics.sums import OBSERVATIONS, REPLICATES, X


def accumulate(
    metrics: Sequence[Metric[Source]], source: Source, spans: Ints, sums: Floats
) -> None:
    """Add a block to sums[row], for each row of the terms that `source` gives.

    spans[row] is (start, stop, run): the replicates to add, and how many in a run are dependent.
    """
    for place, metric in enumerate(metrics):
        x, y = metric.terms(source)
        y = np.array(y, float, ndmin=2, copy=None, order="C")
        _add_sums(np.ascontiguousarray(x, float), y, spans, sums, place)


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
        for offset, total in enumerate((sx, sy, sxx, sxy, syy)):
            sums[row, place, X + offset] += total
        sums[row, place, REPLICATES] += stop - start
        sums[row, place, OBSERVATIONS] += -start // run - -stop // run  # the runs that begin here
