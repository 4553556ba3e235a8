"""One key of a spec with its values, as the cube and the store see it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

from mcflow.errors import InputError
from mcflow.inputs.numbers import tidy_number

Label = bool | int | float | str
TABLES = (("procedure", "alpha"), ("estimator",))
"""The dimensions of each kind of method."""


def tidied(values: list[Any]) -> list[Any]:
    """A range that passes through 0 leaves a residue there."""
    floats = [value for value in values if isinstance(value, float)] or [0.0]
    residue = 1e-14 * min(-min(floats), max(floats))
    return [0.0 if isinstance(x, float) and abs(x) < residue else tidy_number(x) for x in values]


@dataclass(frozen=True)
class Axis:
    name: str
    labels: list[Any]
    """Sorted coordinates."""
    values: list[Any]
    is_dimension: bool
    """False for a scalar."""
    is_coordinate: bool = True
    """False for a value, such as a mean vector, that is only recorded."""

    @classmethod
    def of(
        cls,
        name: str,
        values: Iterable[Any],
        is_dimension: bool,
        label_of: Callable[[Any], Label] = lambda value: value,
    ) -> "Axis":
        values = tidied(list(values))
        try:
            rows = sorted(((label_of(value), value) for value in values), key=lambda row: row[0])
        except TypeError:
            raise InputError(f"{name}: the values must be all numbers or all names") from None
        if not rows:
            raise InputError(f"{name}: the list is empty")
        for (label, _), (following, _) in pairwise(rows):
            if label == following:
                raise InputError(f"{name}: {label!r} is listed twice")
        return cls(name, [row[0] for row in rows], [row[1] for row in rows], is_dimension)

    @property
    def items(self) -> dict[Any, Any]:
        return dict(zip(self.labels, self.values, strict=True))

    def position(self, label: Any) -> int:
        label = tidy_number(label)
        if label not in self.labels:
            raise InputError(f"{self.name} has no value {label!r}")
        return self.labels.index(label)


def columns(labels: Mapping[str, Sequence[Label]]) -> list[tuple[Any, ...]]:
    """The order of a point's cells: each (procedure, alpha), then each (estimator,)."""
    return [cell for table in TABLES for cell in product(*(labels.get(key, ()) for key in table))]


def depth(value: Any) -> int:
    """The dimensions of an array, or of nested lists, which may be ragged."""
    if isinstance(value, list | tuple | range):
        return 1 + (depth(value[0]) if value else 0)
    return getattr(value, "ndim", 0)
