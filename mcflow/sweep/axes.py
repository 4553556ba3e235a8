"""One key of a spec with its values, as the cube and the store see it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from mcflow.catalogue import Catalogue
from mcflow.errors import InputError
from mcflow.sweep.fingerprint import fingerprint

Label = bool | int | float | str


@dataclass(frozen=True)
class Axis:
    name: str
    labels: list[Any]
    """Sorted coordinates."""
    values: list[Any]
    is_dimension: bool
    """False for a scalar."""
    digests: dict[str, str]
    """For each label that does not say all: a file's, a matrix's, a plug-in's."""
    is_coordinate: bool = True
    """False for a value, such as a mean vector, that is only recorded."""

    @classmethod
    def of(
        cls,
        name: str,
        values: Iterable[Any],
        is_dimension: bool,
        describe: Callable[[Any], tuple[Label, str | None]] = lambda value: (value, None),
    ) -> "Axis":
        """`describe` gives a value's label, and its digest if it needs one."""
        try:
            rows = sorted(((*describe(value), value) for value in values), key=lambda row: row[0])
        except TypeError:
            raise InputError(f"{name}: the values must be all numbers or all names") from None
        if not rows:
            raise InputError(f"{name}: the list is empty")
        for (label, *_), (following, *_) in pairwise(rows):
            if label == following:
                raise InputError(f"{name}: {label!r} is listed twice")
        digests = {str(label): digest for label, digest, _ in rows if digest}
        return cls(name, [row[0] for row in rows], [row[2] for row in rows], is_dimension, digests)

    def position(self, label: Any) -> int:
        if label not in self.labels:
            raise InputError(f"{self.name} has no value {label!r}")
        return self.labels.index(label)


def describe_entry(catalogue: Catalogue, entry: Any) -> tuple[str, str | None]:
    """A built-in's name says all. Anything else also gets a digest of its code and options."""
    label = catalogue.label(entry)
    if isinstance(entry, str) and label in catalogue.homes:
        return label, None
    return label, fingerprint(_with_plug_ins(catalogue, entry))


def _with_plug_ins(catalogue: Catalogue, entry: Any) -> Any:
    if isinstance(entry, dict):
        return {key: _with_plug_ins(catalogue, entry[key]) for key in entry if key != "label"}
    return catalogue.find(entry) if isinstance(entry, str) and ":" in entry else entry
