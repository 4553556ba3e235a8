"""The models of a sweep: every combination of the values in `[model]`, built on demand."""

import logging
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from mcflow.errors import InputError, unknown
from mcflow.inputs.record import as_list, frozen_array
from mcflow.models import MODELS
from mcflow.models.base import Model
from mcflow.models.plugin import PluginModel
from mcflow.plugins.plugin import name_of, replaced
from mcflow.sweep.axes import Axis, Label

log = logging.getLogger(__name__)

DEFAULT_KIND = "gaussian"
NUMBER = r"[-+]?[\d.][\d._e+-]*"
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
        self.given = self._in_order(axes)
        self.size = math.prod(len(axis.labels) for axis in self.given)
        check_cells(self.size)
        self.given = self._typed(self.given)
        self._sizes = [len(axis.labels) for axis in self.given]
        self.axes = self._in_order([*self.given, *self._defaults()])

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
        for name, value in values.items():
            if self._is_file(name):
                name, value = name.removesuffix("_file"), self.content(name, value)
            elif name in self._own_fields and not isinstance(value, Label):
                value = replaced(value)
            keys[name] = value
        return self.model_class(**keys)

    def representatives(self) -> Iterator[Model]:
        """The models to check before any work starts."""
        alike = self._counted.values()
        chosen: list[Sequence[int]] = [
            range(1 if axis.name in alike else len(axis.labels)) for axis in self.given
        ]
        for place in np.argsort([-len(places) for places in chosen]):
            is_numeric = not isinstance(self.given[place].labels[0], str)
            if math.prod(map(len, chosen)) > CHECKED_MODELS and is_numeric:
                chosen[place] = sorted({0, chosen[place][-1]})
        return (self.model_with(self._values(places)) for places in product(*chosen))

    def check(self, check_model: Callable[[Model], None]) -> None:
        ignored = {axis.name for axis in self.given}
        for model in self.representatives():
            check_model(model)
            ignored &= model.ignored
        for key in sorted(ignored):
            log.warning("'%s' has no effect on any model of this sweep.", key)

    def content(self, key: str, value: Any) -> Any:
        """What a value stands for: a file's name, for its numbers."""
        return self._files[str(value)] if self._is_file(key) else value

    def _is_file(self, key: str) -> bool:
        return key in self._file_keys

    def _axis(self, key: str, value: Any) -> Axis:
        if key in self._counted:
            if type(value) is not int or value < 1:
                raise InputError(f"{key} = {value!r}: should be a whole number, 1 or more")
            check_cells(value)
            return Axis(self._counted[key], list(range(value)), list(range(value)), True)
        if key in self.model_class.vectors:
            value = _frozen(key, value) if hasattr(value, "__array__") else value
            return Axis(key, ["given"], [value], False, False)
        is_list = _depth(value) in (1, 3)  # of values, or of matrices
        items = as_list(value) if is_list or isinstance(value, np.generic) else [value]
        values = [_frozen(key, item) if _depth(item) else item for item in items]
        if sum(isinstance(item, np.ndarray) for item in values) > 1:
            raise InputError(f"{key}: several matrices need names; list them in '{key}_file'")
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
        keys = self.model_class.spec_keys({axis.name: axis.values for axis in axes})
        by_key: dict[str, Axis] = {}
        for axis in axes:
            key = axis.name.removesuffix("_file") if self._is_file(axis.name) else axis.name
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
        given = {axis.name for axis in self.given} | {"seed"}
        first, last = dict(self._first()), dict(self.model(self.size - 1))
        for key, value in first.items():
            if key not in given and isinstance(value, Label) and value == last[key]:
                yield Axis(key, [value], [value], False)


def model_class(kind: object) -> type[Model]:
    if isinstance(kind, list | tuple):
        raise InputError("kind: a sweep has one kind of model, not a list")
    source = MODELS.find(kind)
    is_ours = isinstance(source, type) and issubclass(source, Model)
    return source if is_ours else PluginModel.of(source)


def file_keys(model: type[Model]) -> dict[str, str]:
    return {
        f"{key}_file": held for key, held in model.file_keys.items() if key in model.model_fields
    }


def counted_keys(model: type[Model]) -> dict[str, str]:
    return {key: axis for key, axis in model.counted_keys.items() if axis in model.model_fields}


def check_cells(cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"the sweep has {cells:,} cells or more; the limit is {MAX_CELLS:,}")


def _depth(value: Any) -> int:
    """The dimensions of an array, or of nested lists, which may be ragged."""
    if isinstance(value, list | tuple | range):
        return 1 + (_depth(value[0]) if value else 0)
    return getattr(value, "ndim", 0)


def _frozen(key: str, value: Any) -> np.ndarray:
    try:
        return frozen_array(value)
    except ValueError as error:
        raise InputError(f"{key}: {error}") from None
