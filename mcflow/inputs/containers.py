"""Users' p-values out of their containers, and results back into them."""

import sys
from typing import Any

import numpy as np

from mcflow.arrays import Floats
from mcflow.errors import InputError

ROUNDED_ONE = 1 + 1e-12
"""Twice a tail, or a sum of probabilities, can come out just above 1."""


def as_floats(given: Any, what: str) -> Floats:
    """With NaN for what is missing."""
    if type(given) is np.ndarray and given.dtype == float:
        return given
    try:
        if _is(given, "pandas", "Series") or _is(given, "pandas", "DataFrame"):
            return given.to_numpy(float, na_value=np.nan)
        return np.ma.filled(np.asanyarray(given, float), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be an array of numbers: {error}") from None


def checked_p_values(p: Any) -> Floats:
    """`p` as floats, with NaN for what is missing; refuses a value outside [0, 1]."""
    values = as_floats(p, "p-values")
    largest = np.fmax.reduce(values, None, initial=1)
    if np.fmin.reduce(values, None, initial=0) < 0 or largest > ROUNDED_ONE:
        where = tuple(np.argwhere((values < 0) | (values > ROUNDED_ONE))[0].tolist())
        position = where[0] if len(where) == 1 else where
        raise InputError(f"the p-value at position {position} is {values[where]}, outside [0, 1]")
    return values if largest == 1 else np.minimum(values, 1)


def _is(value: Any, module: str, name: str) -> bool:
    """`isinstance`, without the cost of importing a library that the caller does not use."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def like(p: Any, values: np.ndarray) -> Any:
    """`values` in the container, and with the labels, of `p`."""
    if type(p) is np.ndarray:
        return values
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
