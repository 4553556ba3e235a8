"""The same analysis again: on surrogates with no links, and on sliding windows."""

import math
from typing import Any

import numpy as np

from mcflow.arrays import Floats
from mcflow.errors import InputError
from mcflow.graphs.analysis import analyse, varying
from mcflow.graphs.settings import GraphSettings
from mcflow.metrics.binomial import clopper_pearson
from mcflow.randomness import stream
from mcflow.statistics.series.surrogates import with_random_phases


def null_check(series: Floats, settings: GraphSettings) -> dict[str, Any]:
    """How often surrogates get a false edge, with Clopper and Pearson's 95% interval."""
    standard, count = varying(series)[0], settings.surrogates
    rng = stream(settings.seed, "surrogates")
    false_edges = [
        np.nansum(analyse(with_random_phases(standard, rng), settings, f"surrogate {k}").found())
        for k in range(count)
    ]
    hits = np.count_nonzero(false_edges)
    low, high = clopper_pearson(hits, count, 0.025)
    return {
        "null_fwer": hits / count,
        "null_fwer_low": low,
        "null_fwer_high": high,
        "null_edges": np.mean(false_edges),
    }


def window_bootstrap(series: Floats, settings: GraphSettings) -> dict[str, Any]:
    """The share of pairs that are edges in overlapping windows (Roux 2018, Tables 6.2 and 6.3)."""
    n, length = len(series), settings.window or 0
    if length >= n:
        raise InputError(f"window = {length}: it must be shorter than the {n} time points")
    starts = np.linspace(0, n - length, min(settings.windows, n - length + 1)).round().astype(int)
    shares = []
    found, tested = np.zeros((2, math.comb(series.shape[1], 2)))
    for start in starts:
        try:
            edges = analyse(series[start : start + length], settings, f"window {start}").found()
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
