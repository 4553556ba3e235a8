"""A cube as one wide table of estimates, each with its standard error."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import xarray as xr

from mcflow.arrays import Floats
from mcflow.cube.naming import axis_name, in_spec_order, names_along
from mcflow.cube.opening import is_graph
from mcflow.cube.queries.exceeding import by_rate
from mcflow.cube.queries.tables import beside, groups, metric_of, variable
from mcflow.errors import InputError, unknown
from mcflow.inputs.record import as_list

VARIABLE = "variable"
"""The axis along which the variables lie."""
METHODS = "procedure", "estimator"
MOST_CELLS = 20_000
_MOST_ACROSS = 5
"""Columns of estimates that a page holds."""


@dataclass(frozen=True)
class Wide:
    """All is plain text."""

    row_axes: list[str]
    rows: list[tuple[str, ...]]
    columns: list[tuple[str, ...]]
    cells: list[list[str]]
    note: str


def wide(
    cube: xr.Dataset,
    names: Sequence[str] = (),
    columns: str | Sequence[str] | None = None,
    digits: int | None = None,
) -> Wide:
    if digits is not None and not (isinstance(digits, int) and 0 <= digits <= 17):
        raise InputError(f"digits = {digits}: should be a whole number, from 0 to 17")
    if is_graph(cube):
        raise InputError("this is a graph, not a sweep; see `mcflow.graphs.edge_table`")
    cube = in_spec_order(cube)
    names = list(dict.fromkeys(names or _usual_variables(cube)))
    axes = list(dict.fromkeys(str(axis) for name in names for axis in variable(cube, name).dims))
    if {*METHODS} <= {*axes}:
        raise InputError("procedures and estimators need a table each")
    sizes = {axis: cube.sizes[axis] for axis in axes}
    if (count := len(names) * math.prod(sizes.values())) > MOST_CELLS:
        raise InputError(f"that is {count:,} numbers, and a table has up to {MOST_CELLS:,}; select")
    labels = {axis: names_along(cube, axis) for axis in axes}
    labels[VARIABLE] = [metric_of(cube, name).title or name for name in names]
    across = _across(labels, columns)
    fixed = [axis for axis in axes if cube.sizes[axis] == 1 and axis not in (*across, *METHODS)]
    down = [axis for axis in (VARIABLE, *axes) if axis not in (*across, *fixed)]
    down = [axis for axis in down if axis != VARIABLE or len(names) > 1]

    parts = [_texts(cube, name, sizes, digits) for name in names]
    texts = xr.DataArray(np.stack(parts), dims=[VARIABLE, *axes])
    rows = list(product(*(labels[axis] for axis in down)))
    heads = list(product(*(_heads(axis, labels[axis]) for axis in across)))
    cells = texts.transpose(*down, *across, ...).to_numpy().reshape(len(rows), -1).tolist()
    fixed += [axis for axis in ("procedure", "alpha") if axis in cube.coords.keys() - cube.dims]
    settings = [f"{axis_name(axis)} = {names_along(cube, axis)[0]}" for axis in fixed]
    what = [] if VARIABLE in (*down, *across) else labels[VARIABLE]
    note = "; ".join([", ".join([*what, *settings]), *_remarks(cube, names)]).lstrip("; ")
    stubs = ["" if axis == VARIABLE else axis_name(axis) for axis in down]
    return Wide(stubs, rows, heads, cells, note and f"{note}.")


def _usual_variables(cube: xr.Dataset) -> list[str]:
    """The error rates that the procedures control, and their power."""
    if "unknown" in cube.attrs:  # from `solve`
        return ["value", "lower", "upper"]
    if "fdr" not in cube or "power" not in cube or "procedure" not in cube.coords:
        return list(map(str, [*groups(cube), cube.data_vars][0]))
    controlled = {rate for rate, *_ in by_rate(cube)}
    rates = [str(name) for name in cube.data_vars if name in controlled]
    return [*rates, *["power"] * bool(cube["power"].count())]


def _across(labels: dict[str, list[str]], columns: str | Sequence[str] | None) -> list[str]:
    if columns is not None and len(columns):
        across = list(dict.fromkeys(as_list(columns)))
        for axis in (axis for axis in across if axis not in labels):
            raise unknown("axis", axis, labels)
        return across
    method = next((axis for axis in METHODS if axis in labels), None)
    settings = [axis for axis in labels if axis not in (VARIABLE, method) and len(labels[axis]) > 1]
    if method is None or not settings or len(labels[method]) > _MOST_ACROSS:
        return [VARIABLE]
    fits = len(labels[method]) * len(labels[VARIABLE]) <= _MOST_ACROSS
    return [VARIABLE, method] if fits else [method]


def _heads(axis: str, labels: list[str]) -> list[str]:
    is_plain = axis in (VARIABLE, "scenario", *METHODS)
    return labels if is_plain else [f"{axis_name(axis)} = {label}" for label in labels]


def _texts(cube: xr.Dataset, name: str, sizes: dict[str, int], digits: int | None) -> np.ndarray:
    def spread(values: xr.DataArray) -> Floats:
        return values.variable.set_dims(sizes).to_numpy().astype(float).ravel()

    values = spread(cube[name])
    errors = spread(cube.get(f"{name}_se", xr.DataArray(np.nan)))
    # The same decimals throughout, unless an error is far smaller than the largest.
    is_known = errors > 0
    needed = np.where(is_known, -np.floor(np.log10(np.where(is_known, errors, 1) / 0.95)), 0)
    usual = max(min(needed.max(), needed[is_known].min() + 2), 0) if is_known.any() else None

    def text(value: float, error: float, own: float) -> str:
        if np.isnan(value):
            return "-"
        if digits is None and usual is None:
            return f"{value:.10g}" + " (0)" * bool(error == 0)
        places = int(max(usual or 0, own) if digits is None else digits)
        return f"{value:z.{places}f}" + f" ({error:.{places}f})" * (not np.isnan(error))

    return np.array(list(map(text, values, errors, needed)), object).reshape([*sizes.values()])


def _remarks(cube: xr.Dataset, names: Sequence[str]) -> list[str]:
    if not any(f"{name}_se" in cube for name in names):
        return []
    remarks, done = ["standard errors in parentheses"], beside(cube, names[0], "replicates")
    if done is not None and (counts := done.to_numpy()[done.to_numpy() > 0]).size:
        ends = dict.fromkeys(f"{count:,.0f}" for count in (counts.min(), counts.max()))
        remarks.insert(0, f"{' to '.join(ends)} replicates")
    return remarks
