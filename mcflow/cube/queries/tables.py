"""A cube as tables."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mcflow.contracts import Metric
from mcflow.errors import InputError, listed, unknown
from mcflow.inputs.numbers import tidy_number
from mcflow.metrics import builtin

OF_ESTIMATORS = {metric.name for metric in builtin.OF_ESTIMATORS}


def estimates(cube: xr.Dataset) -> list[str]:
    """The variables that have a standard error."""
    return [str(name) for name in cube.data_vars if f"{name}_se" in cube]


def variable(cube: xr.Dataset, name: str) -> xr.DataArray:
    if name not in cube.data_vars:
        raise unknown("variable", name, map(str, cube.data_vars))
    return cube[name]


def metric_of(cube: xr.Dataset, name: str) -> Metric[Any]:
    """What a variable measures. The range and title of the user's own are in its attributes."""
    attributes = variable(cube, name).attrs
    limits = attributes.get("valid_min", -math.inf), attributes.get("valid_max", math.inf)
    title = attributes.get("long_name", name)
    ours = builtin.BY_NAME.get(name)
    is_theirs = ours and ours in builtin.OF_TRIALS and title not in (name, ours.description)
    return ours if ours and not is_theirs else Metric(name, title, lambda x: (x, 1), title, limits)


def beside(cube: xr.Dataset, name: str, what: str) -> xr.DataArray | None:
    """A variable's `replicates`, `observations` or `sampler_used`, if the cube has them."""
    is_of_estimator = name in OF_ESTIMATORS or "estimator" in variable(cube, name).dims
    return cube.get(f"estimator_{what}" if is_of_estimator else what, cube.get(what))


def meanings(values: xr.DataArray) -> xr.DataArray:
    """The names that a variable's numbers stand for, if they do."""
    if "flag_meanings" not in values.attrs or values.dtype.kind != "i":
        return values
    return values.copy(data=np.array(values.attrs["flag_meanings"].split())[values.to_numpy()])


def groups(cube: xr.Dataset) -> list[tuple[str, ...]]:
    """The estimates, grouped by their dimensions."""
    grouped: dict[object, tuple[str, ...]] = {}
    for name in estimates(cube):
        kind = name in OF_ESTIMATORS, cube[name].dims
        grouped[kind] = (*grouped.get(kind, ()), name)
    return list(grouped.values())


def tidy(cube: xr.Dataset, names: Sequence[str] = (), most: int | None = None) -> pd.DataFrame:
    """A row for each cell, or the first `most`: coordinates, replicates, then each variable with
    its standard error. By default, the variables with the fewest dimensions."""
    names = names or groups(cube)[0]
    replicates = beside(cube, names[0], "replicates")
    columns = {} if replicates is None else {"replicates": replicates}
    for name in names:
        columns[name] = meanings(variable(cube, name))
        if f"{name}_se" in cube:
            columns[f"{name}_se"] = cube[f"{name}_se"]
    order = list(dict.fromkeys(dim for column in columns.values() for dim in column.dims))
    every = cube.coords.variables.items()
    along = {name: one for name, one in every if one.dims and {*one.dims} <= {*order}}
    part = xr.Dataset({name: column.variable for name, column in columns.items()}, along)
    if not order:
        return pd.DataFrame([{name: values.item() for name, values in part.items()}])
    for place, dim in enumerate(order if most else ()):
        inner = math.prod(part.sizes[later] for later in order[place + 1 :])
        part = part.head({dim: math.ceil((most or 0) / inner)})
    return part.to_dataframe(order).reset_index().iloc[:most]


def for_people(table: pd.DataFrame) -> pd.DataFrame:
    """Each estimate as "value ± error", to the digits that the error supports."""
    table = table.copy()
    for name in [column for column in table if f"{column}_se" in table]:
        table[name] = list(map(_with_error, table[name], table.pop(f"{name}_se")))
    return table


def _with_error(value: float, se: float) -> str:
    if not se > 0:
        return "-" if np.isnan(value) else f"{value:.6g}" + " ± 0" * (se == 0)
    decimals = max(1 - math.floor(math.log10(se)), 0)
    return f"{value:.{decimals}f} ± {se:.{decimals}f}"


def narrow(cube: xr.Dataset, where: Mapping[str, Any]) -> xr.Dataset:
    """`cube.sel`, which also takes scalar coordinates, and names what it cannot find."""
    found = {}
    for axis, wanted in where.items():
        if axis not in cube.coords:
            raise unknown("axis", axis, map(str, cube.coords))
        labels = {tidy_number(label): label for label in np.ravel(cube[axis]).tolist()}
        if not isinstance(wanted, slice):
            asked = list(map(tidy_number, np.ravel(wanted).tolist()))
            for label in (label for label in asked if label not in labels):
                raise InputError(f"{axis} has no value {label!r}; it has {listed([*labels], 12)}")
            wanted = [labels[label] for label in asked] if np.ndim(wanted) else labels[asked[0]]
        found[axis] = wanted
    return cube.sel({axis: wanted for axis, wanted in found.items() if axis in cube.dims})


def select(cube: xr.Dataset, conditions: Sequence[str]) -> xr.Dataset:
    """Keep the values named by "axis=value"; several for one axis add up."""
    where: dict[str, list[Any]] = {}
    for condition in conditions:
        axis, _, text = (part.strip() for part in condition.partition("="))
        labels = np.ravel(cube.coords.get(axis, [])).tolist()
        number = pd.to_numeric(text, errors="coerce")
        matches = (
            x
            for x in labels
            if tidy_number(x) == tidy_number(number) or str(x).lower() == text.lower()
        )
        where.setdefault(axis, []).append(next(matches, text))
    return narrow(cube, {axis: list(dict.fromkeys(labels)) for axis, labels in where.items()})
