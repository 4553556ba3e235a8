"""The same analysis again: on surrogates with no links, and on sliding windows."""

import math
from typing import Any

import numpy as np

from mcflow.errors import InputError
from mcflow.graphs.analysis import analyse, testable
from mcflow.graphs.settings import GraphSettings
from mcflow.metrics.binomial import clopper_pearson
from mcflow.randomness import stream
from mcflow.statistics import standardise
from mcflow.statistics.series.cleaning import Run
from mcflow.statistics.series.surrogates import with_random_phases


def null_check(runs: list[Run], settings: GraphSettings) -> dict[str, Any]:
    """How often surrogates get a false edge, with Clopper and Pearson's 95% interval."""
    runs, count = testable(runs, settings.test)[0], settings.surrogates
    rng = stream(settings.seed, "surrogates")
    false_edges = []
    for k in range(count):
        copies = [
            run.part(slice(None), with_random_phases(standardise(run.series), rng)) for run in runs
        ]
        false_edges.append(np.nansum(analyse(copies, settings, f"surrogate {k}").found()))
    hits = np.count_nonzero(false_edges)
    low, high = clopper_pearson(hits, count, 0.025)
    return {
        "null_fwer": hits / count,
        "null_fwer_low": low,
        "null_fwer_high": high,
        "null_edges": np.mean(false_edges),
    }


def window_bootstrap(runs: list[Run], settings: GraphSettings) -> dict[str, Any]:
    """The share of pairs that are edges in overlapping windows (Roux 2018, Tables 6.2 and 6.3)."""
    if len(runs) > 1:
        raise InputError("'window' slides along one run; give the runs one at a time")
    (n, d), length = runs[0].series.shape, settings.window or 0
    if length >= n:
        raise InputError(f"window = {length}: it must be shorter than the {n} time points")
    starts = np.linspace(0, n - length, min(settings.windows, n - length + 1)).round().astype(int)
    shares = []
    found, tested = np.zeros((2, math.comb(d, 2)))
    for start in starts:
        try:
            edges = analyse(
                [runs[0].part(slice(start, start + length))], settings, f"window {start}"
            ).found()
        except InputError as error:
            raise InputError(f"window = {length}, from time point {start + 1}: {error}") from None
        shares.append(np.nanmean(edges))
        found, tested = found + (edges == 1), tested + ~np.isnan(edges)
    return {
        "window_start": ("window", starts),
        "window_share": ("window", shares),
        "window_mean": np.mean(shares),
        "window_sd": np.std(shares, ddof=1),
        "stability": ("edge", found / np.where(tested, tested, np.nan)),
    }
