"""Confidence intervals that stay sound when events are few or none."""

import numpy as np
import xarray as xr
from scipy import special

from mcflow.errors import InputError
from mcflow.queries.tables import OF_ESTIMATORS, replicates_of, variable

RATES = {"fdr", "fwer", "power", "kfwer", "fdx", "pfdr", "mfdr", "fdp_histogram"}


def interval(cube: xr.Dataset, name: str = "fdr", level: float = 0.95) -> xr.Dataset:
    """`lower` and `upper`. For a rate of yes-or-no events this is Clopper and Pearson's interval;
    for other rates, theirs at the number of trials that gives the same standard error."""
    if not 0 < level < 1:
        raise InputError(f"level = {level}: should be between 0 and 1")
    value, se, tail = variable(cube, name), variable(cube, f"{name}_se"), (1 - level) / 2
    n = replicates_of(cube, name).where(value.notnull())
    if name in ("pfdr", "mfdr"):  # only replicates that reject something count
        n = n * np.minimum(cube["rejections"], 1)
    half = -special.stdtrit(n - 1, tail) * se
    lower, upper = value - half, value + half
    if name not in OF_ESTIMATORS:
        # However small the spread seen, an outcome this rare may have been missed altogether.
        unseen = 1 - tail ** (1 / n)
        limits = _of_rate(value, se, n, tail) if name in RATES else (lower, upper)
        below, above = (value, 1 - value) if name in RATES else (1, 1)
        is_plain = ~_is_weighted(cube, name)
        lower = xr.where(is_plain, np.fmin(limits[0], value - below * unseen), lower)
        upper = xr.where(is_plain, np.fmax(limits[1], value + above * unseen), upper)
    if name != "bias" and not name.endswith("_diff"):
        lower = lower.clip(min=0)
    return xr.Dataset({"lower": lower, "upper": upper}).transpose(*value.dims)


def _of_rate(
    value: xr.DataArray, se: xr.DataArray, n: xr.DataArray, tail: float
) -> tuple[xr.DataArray, xr.DataArray]:
    trials = value * (1 - value) / (se.where(se > 0) ** 2 * (n - 1) / n)
    events, others = value * trials, (1 - value) * trials
    return (
        special.betaincinv(events, others + 1, tail),
        special.betainccinv(events + 1, others, tail),
    )


def _is_weighted(cube: xr.Dataset, name: str) -> xr.DataArray:
    """Where a sampler averages weights and not events, so that every replicate informs."""
    if "sampler" not in cube.coords or name not in ("fdr", "fwer"):
        return xr.DataArray(False)
    is_mostly_events = cube[f"{name}_se"] * 10 >= cube[name]
    return cube["sampler"].isin(["leave_one_out", "tail"]) & ~is_mostly_events
