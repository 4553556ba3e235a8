"""Confidence intervals that stay sound when events are few or none."""

import numpy as np
import xarray as xr
from scipy import special

from mcflow.cube.queries.tables import OF_ESTIMATORS, beside, metric_of, variable
from mcflow.errors import InputError
from mcflow.metrics.binomial import clopper_pearson
from mcflow.metrics.sums import SAMPLERS

_WEIGHTED = ["leave_one_out", "tail"]


def interval(cube: xr.Dataset, name: str = "fdr", level: float = 0.95) -> xr.Dataset:
    """`lower` and `upper`. For a rate of yes-or-no events this is Clopper and Pearson's interval;
    for other rates, theirs at the number of trials that gives the same standard error."""
    if not 0 < level < 1:
        raise InputError(f"level = {level}: should be between 0 and 1")
    value, se, tail = variable(cube, name), variable(cube, f"{name}_se"), (1 - level) / 2
    metric, replicates = metric_of(cube, name), beside(cube, name, "replicates")
    n = (variable(cube, "replicates") if replicates is None else replicates).where(value.notnull())
    if metric.is_conditional:
        n = n * np.minimum(cube["rejections"], 1)
    observations = beside(cube, name, "observations")
    half = (
        -special.stdtrit((n if observations is None else np.minimum(n, observations)) - 1, tail)
        * se
    )
    lower, upper = value - half, value + half
    if name not in OF_ESTIMATORS:
        # However small the spread seen, an outcome this rare may have been missed altogether.
        unseen, is_rate = 1 - tail ** (1 / n), metric.range == (0, 1)
        limits = _of_rate(value, se, n, tail) if is_rate else (lower, upper)
        below, above = (value, 1 - value) if is_rate else (1, 1)
        is_plain = (
            "counts" in metric.needs or "baseline" in metric.needs or ~_is_weighted(cube, name)
        )
        missed = abs(value) * unseen  # a weighted term is of about the size of their mean
        lower = xr.where(is_plain, np.fmin(limits[0], value - below * unseen), lower - missed)
        upper = xr.where(is_plain, np.fmax(limits[1], value + above * unseen), upper + missed)
    lower = lower.clip(min=metric.range[0])
    return xr.Dataset({"lower": lower, "upper": upper}).transpose(*value.dims)


def _of_rate(
    value: xr.DataArray, se: xr.DataArray, n: xr.DataArray, tail: float
) -> tuple[xr.DataArray, xr.DataArray]:
    trials = value * (1 - value) / (se.where(se > 0) ** 2 * (n - 1) / n)
    lower, upper = clopper_pearson(value * trials, trials, tail)
    return lower.where(trials > 0), upper.where(trials > 0)


def _is_weighted(cube: xr.Dataset, name: str) -> xr.DataArray:
    """Where a sampler averages weights and not events, so that every replicate informs."""
    if "sampler_used" in cube:
        is_theirs = cube["sampler_used"].isin(list(map(SAMPLERS.index, _WEIGHTED)))
    else:  # format 1 has only the sampler that was asked for
        is_theirs = cube.get("sampler", xr.DataArray("")).isin(_WEIGHTED)
    return is_theirs & (cube[f"{name}_se"] * 10 < cube[name])
