"""The models of a sweep: every combination of the values in `[model]`, built on demand."""

import logging
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, product
from typing import Any

import numpy as np

from mcflow.errors import InputError, unknown
from mcflow.inputs.record import as_list, frozen_array
from mcflow.models import MODELS
from mcflow.models.base import Model
from mcflow.models.plugin import PluginModel
from mcflow.plugins.plugin import name_of, replaced
from mcflow.sweep.axes import Axis, Label, depth

log = logging.getLogger(__name__)

DEFAULT_KIND = "gaussian"
NUMBER = r"[-+]?[\d.][\d._e+-]*"
SCENARIO = "scenario"
MAX_CELLS = 10_000_000
CHECKED_MODELS = 2048
"""A larger grid is checked at the ends of its longest numeric axes, where limits are met."""


class Grid:
    """A *point* is the flat index of a model; the last axis varies fastest."""

    def __init__(self, table: Mapping[str, Any], seed: int, files: Mapping[str, Any]) -> None:
        table = dict(table)
        self.kind = Axis.of("kind", [table.pop("kind", DEFAULT_KIND)], False, MODELS.label)
        self.model_class = model_class(self.kind.values[0])
        self._seed, self._files = seed, files
        self._own_fields = self.model_class.model_fields.keys() - self.model_class.catalogues.keys()
        self._file_keys, self._counted = file_keys(self.model_class), counted_keys(self.model_class)
        axes = [self._axis(key, value) for key, value in table.items()]
        self.overridden = {
            key for axis in axes if axis.name == SCENARIO for one in axis.values for key in one
        }
        """The keys that some scenario sets."""
        for axis in (axis for axis in axes if axis.is_dimension and axis.name in self.overridden):
            raise InputError(f"'{axis.name}' is a list under [model], so no scenario can set it")
        self.given = self._in_order(axes)
        self.size = math.prod(len(axis.labels) for axis in self.given)
        check_cells(self.size)
        self.given = self._typed(self.given)
        self._sizes = [len(axis.labels) for axis in self.given]
        self.axes = [
            replace(axis, is_coordinate=False) if axis.name in self.overridden else axis
            for axis in self._in_order([*self.given, *self._defaults()])
        ]

    @property
    def dimensions(self) -> list[Axis]:
        return [axis for axis in self.axes if axis.is_dimension]

    def model(self, point: int) -> Model:
        return self.model_with(self.values_at(point))

    def values_at(self, point: int) -> dict[str, Any]:
        return self._values(np.unravel_index(point, self._sizes) if self._sizes else ())

    def _values(self, places: Sequence[Any]) -> dict[str, Any]:
        return {a.name: a.values[place] for a, place in zip(self.given, places, strict=True)}

    def model_with(self, values: Mapping[str, Any]) -> Model:
        keys: dict[str, Any] = {"seed": self._seed}
        for name, value in {**values, **values.get(SCENARIO, {})}.items():
            if name == SCENARIO:
                continue
            if self._is_file(name):
                name, value = self._field(name), self.content(name, value)
            elif name in self._own_fields and not isinstance(value, Label):
                value = replaced(value)
            keys[name] = value
        try:
            return self.model_class(**keys)
        except InputError as error:
            if SCENARIO not in values:
                raise
            (axis,) = (axis for axis in self.given if axis.name == SCENARIO)
            label = next((k for k, one in axis.items.items() if one is values[SCENARIO]), "")
            raise InputError(f"scenario '{label}': {error}") from None

    def representatives(self, most: int = CHECKED_MODELS) -> Iterator[Model]:
        """The models to check before any work starts."""
        alike = self._counted.values()
        chosen: list[Sequence[int]] = [
            range(1 if axis.name in alike else len(axis.labels)) for axis in self.given
        ]
        for place in np.argsort([-len(places) for places in chosen]):
            is_numeric = not isinstance(self.given[place].labels[0], str)
            if math.prod(map(len, chosen)) > most and is_numeric:
                chosen[place] = sorted({0, chosen[place][-1]})
        return (self.model_with(self._values(places)) for places in product(*chosen))

    def check(self, check_model: Callable[[Model], None]) -> None:
        ignored = {axis.name for axis in self.given} | self.overridden
        for model in self.representatives():
            check_model(model)
            ignored &= model.ignored
        for key in sorted(ignored):
            log.warning("'%s' has no effect on any model of this sweep.", key)

    def content(self, key: str, value: Any) -> Any:
        """What a value stands for: a file's name, for its numbers."""
        if key == SCENARIO:
            return {name: self.content(name, item) for name, item in value.items()}
        return self._files[str(value)] if self._is_file(key) else value

    def _is_file(self, key: str) -> bool:
        return key in self._file_keys

    def _field(self, key: str) -> str:
        return (
            key
            if key in self.model_class.model_fields or not self._is_file(key)
            else key.removesuffix("_file")
        )

    def _scenarios(self, tables: Any) -> Axis:
        named = []
        for place, table in enumerate(as_list(tables), 1):
            if not isinstance(table, Mapping) or not isinstance(table.get("name"), str):
                raise InputError(f"scenario {place} must be a table with a 'name', in quotes")
            axes = [self._axis(key, value) for key, value in table.items() if key != "name"]
            for axis in (axis for axis in axes if axis.is_dimension or axis.name == "kind"):
                raise InputError(
                    f"scenario '{table['name']}': a list, or the kind, belongs under [model],"
                    f" as '{axis.name}' does"
                )
            self._in_order(axes)
            named.append((table["name"], {axis.name: axis.values[0] for axis in axes}))
        return _named_axis(SCENARIO, named)

    def _axis(self, key: str, value: Any) -> Axis:
        if key == SCENARIO:
            return self._scenarios(value)
        if key in self._counted:
            if type(value) is not int or value < 1:
                raise InputError(f"{key} = {value!r}: should be a whole number, 1 or more")
            check_cells(value)
            return Axis(self._counted[key], list(range(value)), list(range(value)), True)
        if key in self.model_class.vectors:
            if isinstance(value, Mapping) and key != "blocks":
                return _named_axis(
                    key, [(str(name), _frozen(key, one)) for name, one in value.items()]
                )
            if depth(value) == 2 + (key == "loadings") and key != "blocks":
                vectors = [_frozen(key, one) for one in value]
                return _named_axis(
                    key, [(_spelt(one, place), one) for place, one in enumerate(vectors, 1)]
                )
            value = _frozen(key, value) if hasattr(value, "__array__") else value
            return Axis(key, ["given"], [value], False, False)
        is_list = depth(value) in (1, 3)  # of values, or of matrices
        items = as_list(value) if is_list or isinstance(value, np.generic) else [value]
        values = [_frozen(key, item) if depth(item) else item for item in items]
        if sum(isinstance(item, np.ndarray) for item in values) > 1:
            numbers = count(1)
            names = [
                f"matrix {next(numbers)}" if isinstance(v, np.ndarray) else str(self._label(key, v))
                for v in values
            ]
            return _named_axis(key, list(zip(names, values, strict=True)))
        return Axis.of(key, values, is_list, lambda item: self._label(key, item))

    def _label(self, key: str, value: Any) -> Label:
        if self._is_file(key):
            return str(value)
        if isinstance(value, np.ndarray):
            return "matrix"
        if key in self.model_class.catalogues:
            return self.model_class.catalogues[key].label(value)
        if isinstance(value, float) and not math.isfinite(value):
            raise InputError(f"{key} = {value}: should be a finite number")
        return value if isinstance(value, Label) else name_of(value)

    def _in_order(self, axes: list[Axis]) -> list[Axis]:
        values = {axis.name: list(axis.values) for axis in axes}
        for key, value in (item for one in values.get(SCENARIO, ()) for item in one.items()):
            values.setdefault(key, []).append(value)
        keys = [SCENARIO, *self.model_class.spec_keys(values)]
        by_key: dict[str, Axis] = {}
        for axis in axes:
            key = self._field(axis.name)
            if key not in keys:
                others = "kind", *self._file_keys, *self._counted
                raise unknown("key", axis.name, [*keys, *others])
            if by_key.setdefault(key, axis) is not axis:
                raise InputError(f"'{key}' is given twice, also as a file or by 'draws'")
        return [by_key[key] for key in keys if key in by_key]

    def _first(self) -> Model:
        return self.model_with({axis.name: axis.values[0] for axis in self.given})

    def _typed(self, axes: list[Axis]) -> list[Axis]:
        """Coordinates have the field's type: 1e3 hypotheses are 1000, and an effect of 2 is 2.0."""
        first, typed = dict(self._first()), []
        for axis in axes:
            kind = type(first.get(axis.name))
            is_untyped = axis.name not in self.model_class.model_fields
            if axis.name == SCENARIO or axis.name in self.model_class.vectors:
                typed.append(axis)
                continue
            is_quoted = isinstance(label := axis.labels[0], str) and re.fullmatch(NUMBER, label)
            if is_quoted and (kind in (int, float) or is_untyped):
                raise InputError(f"{axis.name} = {axis.labels[0]!r}: write a number without quotes")
            is_float = any(isinstance(label, float) for label in axis.labels)
            if kind is int and is_float and all(label == int(label) for label in axis.labels):
                axis = replace(axis, labels=list(map(int, axis.labels)))
            elif kind is float or is_float:
                axis = replace(axis, labels=list(map(float, axis.labels)))
            typed.append(axis)
        return typed

    def _defaults(self) -> Iterator[Axis]:
        """Keys left at their defaults are coordinates too, so that they may become axes."""
        given = {axis.name for axis in self.given} | {"seed"} | self.overridden
        first, last = dict(self._first()), dict(self.model(self.size - 1))
        for key, value in first.items():
            if key not in given and isinstance(value, Label) and value == last[key]:
                yield Axis(key, [value], [value], False)


def _named_axis(key: str, named: list[tuple[str, Any]]) -> Axis:
    axis = Axis.of(key, named, True, lambda pair: pair[0])
    return replace(axis, values=[value for _, value in axis.values])


def _spelt(vector: np.ndarray, place: int) -> str:
    is_short = vector.ndim == 1 and vector.size <= 8
    return " ".join(f"{value:g}" for value in vector) if is_short else f"number {place}"


def model_class(kind: object) -> type[Model]:
    if isinstance(kind, list | tuple):
        raise InputError("kind: a sweep has one kind of model, not a list")
    source = MODELS.find(kind)
    is_ours = isinstance(source, type) and issubclass(source, Model)
    return source if is_ours else PluginModel.of(source)


def file_keys(model: type[Model]) -> dict[str, str]:
    return {
        f"{key.removesuffix('_file')}_file": held
        for key, held in model.file_keys.items()
        if key in model.model_fields
    }


def counted_keys(model: type[Model]) -> dict[str, str]:
    return {key: axis for key, axis in model.counted_keys.items() if axis in model.model_fields}


def check_cells(cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"the sweep has {cells:,} cells or more; the limit is {MAX_CELLS:,}")


def _frozen(key: str, value: Any) -> np.ndarray:
    try:
        return frozen_array(value)
    except ValueError as error:
        raise InputError(f"{key}: {error}") from None
