"""From whatever holds a recording to clean, named series."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mcflow.arrays import Bools, Floats
from mcflow.errors import InputError
from mcflow.graphs.confounds import read_confounds, trends
from mcflow.graphs.settings import GraphSettings
from mcflow.readers import read_series
from mcflow.readers.table import naming
from mcflow.statistics.series.cleaning import Run, basis_of

MOST_REGIONS = 2000
MOST_VALUES = 2 * 10**7
_MOST_MISSING = 0.25
_ROUNDING = 1e-14

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recording:
    runs: list[Run]
    """Their series have no NaN. A region that cannot be tested is flat."""
    names: list[str]
    source: str
    censored: int


def as_recording(
    data: Any, settings: GraphSettings, confounds: Any = None, censor: Any = None
) -> Recording:
    """`data` is one run or a list of them; `confounds` and `censor` then are lists too."""
    is_listed = is_runs(data)
    frames = [_as_frame(run) for run in (data if is_listed else [data])]
    extras = [
        for_each_run(len(frames), is_listed, *pair)
        for pair in (("confounds", confounds), ("censor", censor))
    ]
    source = frames[0].attrs.get("file", "the recording")
    runs, names = [], None
    for place, (frame, *extra) in enumerate(zip(frames, *extras, strict=True)):
        name = frame.attrs.get("file", f"run {place + 1}" if len(frames) > 1 else source)
        with naming(name) if len(frames) > 1 else nullcontext():
            series, theirs = _checked(frame, name)
            names = names or theirs
            if differing := sorted(set(names) ^ set(theirs)):
                raise InputError(f"its regions differ from the first run's, as in '{differing[0]}'")
            series = series[:, pd.Index(theirs).get_indexer(pd.Index(names))]
            runs.append(_as_run(series, names, name, settings, *extra))
    censored = sum(map(len, frames)) - sum(len(run.series) for run in runs)
    return Recording(runs, names or [], source, censored)


def is_runs(data: Any) -> bool:
    """Whether it is a list of tables, and not of rows."""
    first = data[0] if isinstance(data, list | tuple) and data else None
    is_nested = isinstance(first, list) and bool(first) and isinstance(first[0], list)
    return isinstance(first, str | PathLike) or getattr(first, "ndim", 0) >= 2 or is_nested


def is_numbered(names: Sequence[str]) -> bool:
    return any(list(names) == [str(k + start) for k in range(len(names))] for start in (0, 1))


def for_each_run(runs: int, is_listed: bool, name: str, given: Any) -> list[Any]:
    if given is None or not is_listed:
        return [given] * runs
    if not isinstance(given, list | tuple) or len(given) != runs:
        raise InputError(f"there are {runs} runs, so '{name}' must be a list of {runs}")
    return list(given)


def _checked(frame: pd.DataFrame, source: str) -> tuple[Floats, list[str]]:
    n, d = frame.shape
    if d > MOST_REGIONS or n * d > MOST_VALUES:
        raise InputError(
            f"{n:,} time points of {d:,} regions: the limits are {MOST_REGIONS:,} regions and "
            f"{MOST_VALUES:,} values, and time runs down the rows"
        )
    if d < 2 or n < 3:
        raise InputError(f"{n} time point(s) of {d} region(s) make no graph")
    names = _distinct([str(name) for name in frame.columns], source)
    for name, dtype in zip(names, frame.dtypes, strict=True):
        if dtype.kind not in "fiub":
            raise InputError(f"the column '{name}' holds {dtype}, not real numbers; drop it")
    series = frame.to_numpy(float, na_value=np.nan)
    is_matrix = n == d and np.allclose(series, series.T, rtol=1e-3, atol=0, equal_nan=True)
    if is_matrix and not is_flat(series).all():
        raise InputError(
            "this is a symmetric matrix, as of correlations; a test needs the series behind it"
        )
    for row, column in np.argwhere(np.isinf(series))[:1]:
        raise InputError(f"region '{names[column]}' is infinite at time point {row + 1}")
    return series, names


def _as_run(
    series: Floats, names: list[str], source: str, settings: GraphSettings, table: Any, censor: Any
) -> Run:
    n = len(series)
    regressors: Floats = np.zeros((n, 0))
    is_censored = _censored(censor, n)
    if table is not None:
        chosen = settings.confound_columns, settings.max_motion, settings.encoding
        regressors, by_table = read_confounds(table, n, *chosen)
        is_censored |= by_table
    elif settings.confound_columns or settings.max_motion is not None:
        raise InputError("'confound_columns' and 'max_motion' need 'confounds'")
    if (is_blank := _blanked(series) & ~is_censored).any():
        log.warning(
            "%s: left out %d time points that are 0 in every region", source, is_blank.sum()
        )
    if (kept := np.flatnonzero(~is_censored & ~is_blank)).size < 3:
        raise InputError(f"only {kept.size} of {n} time points are not censored")
    series, is_whole = _complete(series[kept], names, source)
    kept = kept[is_whole]
    for row, _ in np.argwhere(np.isnan(regressors[kept]))[:1]:
        raise InputError(
            f"a confound is missing at time point {kept[row] + 1}; censor it, or fill it"
        )
    regressors = np.hstack([regressors, trends(n, settings.detrend)])[kept]
    if regressors.size and len(kept) - basis_of(regressors).shape[1] < 4:
        raise InputError(
            f"{regressors.shape[1]} confounds leave too little of {len(kept)} time points"
        )
    is_declared = table is not None or settings.independent
    regressed = 0 if settings.regressed is None and is_declared else settings.regressed
    if regressed and regressed > n - 4:
        raise InputError(f"regressed = {regressed} leaves too little of {n} time points")
    varies = ~is_flat(series)
    series = series / np.where(varies, np.abs(series).max(axis=0), 1)  # squares must not overflow
    run = Run.of(series[:, varies], regressors, kept, regressed if varies.sum() > 1 else 0)
    return replace(run, series=series)


def _censored(censor: Any, n: int) -> Bools:
    is_censored, given = np.zeros(n, bool), np.asarray([] if censor is None else censor)
    if given.dtype == bool and given.shape == (n,):
        return given.copy()
    is_mask = given.size == n and np.isin(given, [0, 1]).all()
    if given.size and (
        given.dtype.kind not in "iu" or is_mask or given.min() < 0 or given.max() >= n
    ):
        raise InputError(
            f"censor: give frames from 0 to {n - 1}, or {n} booleans that are true where a frame is"
            " left out"
        )
    is_censored[given.astype(int)] = True
    return is_censored


def _blanked(series: Floats) -> Bools:
    """Frames that a pipeline censored by writing zeros. Counts may be 0 everywhere by chance."""
    if series.all():
        return np.zeros(len(series), bool)
    values = np.nan_to_num(series)
    is_zero = ~values.any(axis=1) & ~np.isnan(series).all(axis=1)
    others = values[~is_zero][:, values.any(axis=0)]
    return np.logical_and(is_zero, others.size > 0 and np.mean(others == 0) < 0.01)


def _as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, str | PathLike):
        return read_series(data)
    if isinstance(data, xr.DataArray) and data.ndim == 2:
        first, second = (str(dim).lower() for dim in data.dims)
        if second.startswith("time") or second == "t" or first.startswith(("region", "roi")):
            data = data.T
        return pd.DataFrame(data.to_numpy(), columns=data.indexes.get(data.dims[1]))
    try:
        array = np.asanyarray(data)
    except ValueError as error:
        raise InputError(f"the recording is not a table: {error}") from None
    if array.ndim != 2:
        hint = "; for several runs give a list" * (array.ndim == 3)
        raise InputError(f"a recording is time points by regions, not of shape {array.shape}{hint}")
    return pd.DataFrame(array).infer_objects()


def _distinct(names: list[str], source: str) -> list[str]:
    taken, seen, distinct = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        if seen[name] > 1:
            while (numbered := f"{name} ({seen[name]})") in taken:
                seen[name] += 1
            log.warning("%s: the name '%s' is repeated; one is now '%s'", source, name, numbered)
        distinct.append(numbered if seen[name] > 1 else name)
    return distinct


def is_flat(series: Floats) -> Bools:
    """Constant up to rounding. A standard deviation cannot tell: that of seven 0.1s is not 0."""
    top, bottom = np.fmax.reduce(series), np.fmin.reduce(series)
    return ~(top - bottom > _ROUNDING * np.maximum(top, -bottom))


def _complete(series: Floats, names: list[str], source: str) -> tuple[Floats, Bools]:
    """Leave out regions that are flat or often missing, then the time points that lack any."""
    missing = np.isnan(series)
    gaps = missing[~missing.all(axis=1)]
    is_sparse = gaps.sum(axis=0) > _MOST_MISSING * len(gaps)
    is_usable = ~is_sparse & ~is_flat(series)
    for why, regions in ("often missing", is_sparse), ("flat", ~is_usable & ~is_sparse):
        if regions.any():
            listed = ", ".join(np.array(names)[regions])
            log.warning("%s: %s regions, untestable and left out of m: %s", source, why, listed)
    holes = missing[:, is_usable]
    is_whole = holes.sum(axis=1) == 0
    if not is_whole.all():
        counts = holes.sum(), (~is_whole).sum(), len(series)
        log.warning("%s: %d missing cell(s); left out %d of %d time points", source, *counts)
    if is_whole.sum() < 3:
        raise InputError(f"only {is_whole.sum()} time point(s) have a value for every region")
    return np.where(is_usable, series[is_whole], 0), is_whole
