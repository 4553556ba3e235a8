"""From whatever holds a recording to clean, named series."""

import logging
from collections import Counter
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mcflow.arrays import Bools, Floats
from mcflow.errors import InputError
from mcflow.readers import read_series

MOST_REGIONS = 2000
MOST_VALUES = 2 * 10**7
_MOST_MISSING = 0.25
_ROUNDING = 1e-14

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recording:
    series: Floats
    """Time points by regions, with no NaN. A region that cannot be tested is flat."""
    names: list[str]


def as_recording(data: Any) -> Recording:
    frame = _as_frame(data)
    n, d = frame.shape
    if d > MOST_REGIONS or n * d > MOST_VALUES:
        raise InputError(
            f"{n:,} time points of {d:,} regions: the limits are {MOST_REGIONS:,} regions and "
            f"{MOST_VALUES:,} values, and time runs down the rows"
        )
    if d < 2 or n < 3:
        raise InputError(f"{n} time point(s) of {d} region(s) make no graph")
    source = frame.attrs.get("file", "the recording")
    names = _distinct([str(name) for name in frame.columns], source)
    for name, dtype in zip(names, frame.dtypes, strict=True):
        if dtype.kind not in "fiub":
            raise InputError(f"the column '{name}' holds {dtype}, not real numbers; drop it")
    series = frame.to_numpy(float, na_value=np.nan)
    for row, column in np.argwhere(np.isinf(series))[:1]:
        raise InputError(f"region '{names[column]}' is infinite at time point {row + 1}")
    return Recording(_complete(series, names, source), names)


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
        raise InputError(f"a recording is time points by regions, not of shape {array.shape}")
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


def _complete(series: Floats, names: list[str], source: str) -> Floats:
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
    is_whole = ~holes.any(axis=1)
    if not is_whole.all():
        counts = holes.sum(), (~is_whole).sum(), len(series)
        log.warning("%s: %d missing cell(s); left out %d of %d time points", source, *counts)
    if is_whole.sum() < 3:
        raise InputError(f"only {is_whole.sum()} time point(s) have a value for every region")
    return np.where(is_usable, series[is_whole], 0)
