"""Adjusted p-values: the least level at which a procedure rejects each hypothesis."""

import sys
from typing import Any

import numpy as np

from mcflow.arrays import Floats
from mcflow.errors import InputError
from mcflow.evidence import Evidence
from mcflow.procedures import PROCEDURES, build

BATCH = 2**15
"""Values adjusted at a time, so that the work stays in the processor's cache."""


def adjusted_p(procedure: Any, evidence: Evidence) -> Floats:
    return np.minimum(procedure.adjusted(evidence), 1.0)


def adjust(p: Any, procedure: Any = "bh", axis: int | str | None = -1) -> Any:
    """Adjusted p-values, in the shape and container of `p`.

    Each line along `axis` (a dimension's name for a DataArray; None for all values) is one
    family. A hypothesis is rejected at level alpha when its adjusted p-value is at most alpha.
    NaN and masked values are left out of their family.
    """
    label, procedure = PROCEDURES.label(procedure), build(procedure)
    if getattr(procedure, "needs", None):
        raise InputError(f"'{label}' needs the joint law of the statistics, not p-values alone")
    if not hasattr(procedure, "adjusted"):
        raise InputError(f"'{label}' has no adjusted(evidence) method")
    values = checked_p_values(p)
    if isinstance(axis, str):
        if axis not in getattr(p, "dims", ()):
            raise InputError(f"axis = {axis!r}: p has no dimension of that name")
        axis = p.dims.index(axis)
    if values.size == 0:
        return _like(p, values.copy())
    if axis is None or values.ndim == 0:
        return _like(p, _adjust_rows(procedure, values.reshape(1, -1)).reshape(values.shape))
    if not isinstance(axis, int | np.integer) or not -values.ndim <= axis < values.ndim:
        raise InputError(f"axis = {axis}: p has shape {values.shape}")
    lines = np.moveaxis(values, axis, -1)
    adjusted = _adjust_rows(procedure, lines.reshape(-1, lines.shape[-1]))
    return _like(p, np.moveaxis(adjusted.reshape(lines.shape), -1, axis))


def checked_p_values(p: Any) -> Floats:
    """`p` as floats, with NaN for what is missing; refuses a value outside [0, 1]."""
    try:
        if _is(p, "pandas", "Series") or _is(p, "pandas", "DataFrame"):
            values = p.to_numpy(float, na_value=np.nan)
        else:
            values = np.ma.filled(np.asanyarray(p, float), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"p-values must be an array of numbers: {error}") from None
    if np.nanmin(values, initial=0) < 0 or np.nanmax(values, initial=1) > 1:
        where = tuple(np.argwhere((values < 0) | (values > 1))[0].tolist())
        position = where[0] if len(where) == 1 else where
        raise InputError(f"the p-value at position {position} is {values[where]}, outside [0, 1]")
    return values


def _adjust_rows(procedure: Any, p: Floats) -> Floats:
    out = np.empty(p.shape)
    step = max(1, BATCH // p.shape[1])
    for first in range(0, len(p), step):
        batch, adjusted = p[first : first + step], out[first : first + step]
        present = ~np.isnan(batch)
        if present.all():
            adjusted[:] = adjusted_p(procedure, Evidence.from_p_values(batch))
            continue
        adjusted[:] = np.nan
        sizes = present.sum(axis=1)
        for m in np.unique(sizes[sizes > 0]):
            chosen = present & (sizes == m)[:, None]
            evidence = Evidence.from_p_values(batch[chosen].reshape(-1, m))
            adjusted[chosen] = adjusted_p(procedure, evidence).ravel()
    return out


def _is(value: Any, module: str, name: str) -> bool:
    """`isinstance`, without the cost of importing a library that the caller does not use."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _like(p: Any, values: Floats) -> Any:
    if _is(p, "xarray", "DataArray"):
        return p.copy(data=values)
    if _is(p, "pandas", "Series"):
        return type(p)(values, index=p.index, name=p.name)
    if _is(p, "pandas", "DataFrame"):
        return type(p)(values, index=p.index, columns=p.columns)
    if np.ma.isMaskedArray(p):
        return np.ma.array(values, mask=p.mask.copy())
    if isinstance(p, list | float | int):
        return values.tolist()
    return tuple(values.tolist()) if isinstance(p, tuple) else values
