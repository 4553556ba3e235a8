"""The public cube: coordinates, and variables derived from the sums."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.contracts import Metric
from mcflow.metrics.sums import INHERITED, OBSERVATIONS, REPLICATES, SAMPLER, SAMPLERS, estimate
from mcflow.sweep.axes import Axis, Label


class Table(NamedTuple):
    """The columns of the procedures, or of the estimators, and what is measured in them."""

    dimensions: tuple[str, ...]
    columns: slice
    metrics: Sequence[Metric[Any]]


class Variable(NamedTuple):
    name: str
    dimensions: tuple[str, ...]
    """A data variable's values have the points first, and these dimensions after."""
    values: np.ndarray
    description: str = ""
    attributes: Mapping[str, Any] = MappingProxyType({})


def coordinates(axes: Sequence[Axis], tables: Sequence[Table]) -> Iterator[Variable]:
    for axis in (axis for axis in axes if axis.is_coordinate):
        labels = np.array(axis.labels)
        if axis.is_dimension:
            yield Variable(axis.name, (axis.name,), labels)
        else:
            yield Variable(axis.name, (), labels.reshape(()))
    extra = [metric.at for table in tables for metric in table.metrics if metric.at]
    for name, pairs in groupby(extra, lambda pair: pair[0]):
        yield Variable(name, (name,), np.array([value for _, value in pairs]))


def attached(name: str, dimension: str, values: Sequence[Any]) -> Iterator[Variable]:
    """A coordinate along another's dimension, if its values are numbers or names, or None."""
    given = [value for value in values if value is not None]
    if given and all(isinstance(value, Label) for value in given):
        if any(isinstance(value, str) for value in given):
            filled: list[Any] = ["" if value is None else str(value) for value in values]
        else:
            filled = [np.nan if value is None else value for value in values]
        yield Variable(name, (dimension,), np.array(filled))


def variables(table: Table, prefix: str, rows: Floats, target: Ints | None) -> Iterator[Variable]:
    """From sums of shape (points, *the table's dimensions, metrics, slots)."""
    dimensions, done = table.dimensions, rows[..., REPLICATES].min(axis=-1).astype(np.int64)
    yield Variable(f"{prefix}replicates", dimensions, done, "finished replicates")
    if target is not None:
        yield Variable(f"{prefix}replicates_target", dimensions, target, "replicates to run")
    for name, group in groupby(enumerate(table.metrics), lambda pair: pair[1].name):
        places, metrics = zip(*group, strict=True)
        pairs = [estimate(table.metrics[place], rows[..., place, :]) for place in places]
        value, se = np.moveaxis(np.array(pairs), 0, -1)
        metric = metrics[0]
        own = (*dimensions, metric.at[0]) if metric.at else dimensions
        cut: Any = ... if metric.at else (..., 0)
        limits = dict(zip(("valid_min", "valid_max"), metric.range, strict=True))
        finite = {key: limit for key, limit in limits.items() if np.isfinite(limit)}
        yield Variable(name, own, value[cut], metric.description, finite)
        yield Variable(f"{name}_se", own, se[cut], f"standard error of {name}")
    yield from provenance(prefix, dimensions, rows[..., 0, :])


def provenance(prefix: str, dimensions: tuple[str, ...], rows: Floats) -> Iterator[Variable]:
    """How the cells were simulated, from the rows of one metric."""
    observations, inherited = (
        rows[..., slot].astype(np.int64) for slot in (OBSERVATIONS, INHERITED)
    )
    yield Variable(f"{prefix}observations", dimensions, observations, "independent observations")
    yield flags(f"{prefix}sampler_used", dimensions, rows[..., SAMPLER], "sampler", SAMPLERS)
    yield Variable(
        f"{prefix}inherited", dimensions, inherited, "replicates of an earlier generator"
    )


def flags(
    name: str, dimensions: tuple[str, ...], codes: Any, description: str, meanings: Sequence[str]
) -> Variable:
    """Names as numbers, in the CF convention, so that arithmetic on a whole cube still works."""
    attributes = {"flag_values": list(range(len(meanings))), "flag_meanings": " ".join(meanings)}
    return Variable(name, dimensions, codes.astype(np.int8), description, attributes)
