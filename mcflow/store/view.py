"""The public cube: coordinates, and variables derived from the sums."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from mcflow.arrays import Floats
from mcflow.errors import InputError
from mcflow.metrics import REPLICATES
from mcflow.sweep import Sweep


class Variable(NamedTuple):
    name: str
    dimensions: tuple[str, ...]
    values: np.ndarray
    description: str = ""


def coordinates(sweep: Sweep) -> Iterator[Variable]:
    axes = [axis for axis in (*sweep.grid.axes, *sweep.method_axes.values()) if axis.is_coordinate]
    for axis in axes:
        labels = np.array(axis.labels)
        if axis.is_dimension:
            yield Variable(axis.name, (axis.name,), labels)
        else:
            yield Variable(axis.name, (), labels.reshape(()))
    extra = [metric.at for table in sweep.tables for metric in table.metrics if metric.at]
    for name, pairs in groupby(extra, lambda pair: pair[0]):
        yield Variable(name, (name,), np.array([value for _, value in pairs]))
    if sweep.estimators:
        clips = [method.applied.clip for method in sweep.methods[sweep.tables[-1].columns]]
        yield Variable("clipped", ("estimator",), np.array(clips), "estimates are clipped to 1")


def variables(sweep: Sweep, sums: Floats, pilot: Floats | None) -> Iterator[Variable]:
    """For a region of the grid, from sums of shape (*region, columns, slots). A variable's
    dimensions follow those of the grid."""
    for table, prefix in zip(sweep.tables, ("", "estimator_"), strict=False):
        sizes = [len(sweep.method_axes[name].labels) for name in table.dimensions]
        shape, dimensions = (*sums.shape[:-2], *sizes), table.dimensions
        rows = sums[..., table.columns, :].reshape(*shape, -1)
        done = rows[..., REPLICATES].astype(np.int64)
        yield Variable(f"{prefix}replicates", dimensions, done, "finished replicates")
        if pilot is not None:
            due = sweep.targets(pilot)[..., table.columns].reshape(shape)
            yield Variable(f"{prefix}replicates_target", dimensions, due, "replicates to run")
        for name, group in groupby(enumerate(table.metrics), lambda pair: pair[1].name):
            places, metrics = zip(*group, strict=True)
            pairs = [table.metrics[place].estimate(rows, place) for place in places]
            value, se = np.moveaxis(np.array(pairs), 0, -1)
            at, description = metrics[0].at, metrics[0].description
            own = (*dimensions, at[0]) if at else dimensions
            cut: Any = ... if at else (..., 0)
            yield Variable(name, own, value[cut], description)
            yield Variable(f"{name}_se", own, se[cut], f"standard error of {name}")


def check_names(names: list[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"the cube has a variable '{name}' of its own; rename the model's key")
