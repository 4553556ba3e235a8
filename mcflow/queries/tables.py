"""A cube as tables."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from mcflow.errors import unknown


def estimates(cube: xr.Dataset) -> list[str]:
    """The variables that have a standard error."""
    return [str(name) for name in cube.data_vars if f"{name}_se" in cube]


def variable(cube: xr.Dataset, name: str) -> xr.DataArray:
    if name not in cube.data_vars:
        raise unknown("variable", name, map(str, cube.data_vars))
    return cube[name]


def replicates_of(cube: xr.Dataset, name: str) -> xr.DataArray:
    """The count that a variable rests on."""
    is_apart = "estimator_replicates" in cube and "estimator" in cube[name].dims
    return cube["estimator_replicates" if is_apart else "replicates"]


def groups(cube: xr.Dataset) -> list[tuple[str, ...]]:
    """The estimates, grouped by their dimensions."""
    grouped: dict[object, tuple[str, ...]] = {}
    for name in estimates(cube):
        grouped[cube[name].dims] = (*grouped.get(cube[name].dims, ()), name)
    return list(grouped.values())


def tidy(cube: xr.Dataset, names: Sequence[str] = (), most: int | None = None) -> pd.DataFrame:
    """A row for each cell, or the first `most`: coordinates, replicates, then each variable with
    its standard error. By default, the variables with the fewest dimensions."""
    names = names or groups(cube)[0]
    columns = {"replicates": replicates_of(cube, variable(cube, names[0]).name)}  # type: ignore[arg-type]
    for name in names:
        columns[name] = variable(cube, name)
        if f"{name}_se" in cube:
            columns[f"{name}_se"] = cube[f"{name}_se"]
    order = list(dict.fromkeys(dim for column in columns.values() for dim in column.dims))
    part = xr.Dataset(columns)
    part = part.drop_vars([name for name, values in part.coords.items() if not values.dims])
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


def select(cube: xr.Dataset, conditions: Sequence[str]) -> xr.Dataset:
    """Keep the values named by "axis=value"; several for one axis add up."""
    chosen: dict[str, list[int]] = {}
    for condition in conditions:
        axis, _, text = (part.strip() for part in condition.partition("="))
        if axis not in cube.dims:
            raise unknown("axis", axis, map(str, cube.dims))
        labels = cube[axis].values.tolist()
        number = pd.to_numeric(text, errors="coerce")
        places = [
            i
            for i, label in enumerate(labels)
            if label == number or str(label).lower() == text.lower()
        ]
        if not places:
            raise unknown(axis, text, map(str, labels[:50]))
        chosen.setdefault(axis, []).extend(places)
    return cube.isel({axis: sorted(set(places)) for axis, places in chosen.items()})
