"""A list among a procedure's options makes one procedure for each value."""

import inspect
from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from mcflow.errors import InputError
from mcflow.plugins.catalogue import Catalogue
from mcflow.sweep.axes import Label, depth, tidied

_DEPTHS = {"weights": 1, "order": 1, "transitions": 2}
"""Options that are vectors or matrices by nature."""
MOST_VALUES = 10_000


def expanded(entries: Sequence[Any], catalogue: Catalogue, sizes: Collection[Any]) -> list[Any]:
    """`sizes` are the sweep's values of m. An entry with a `label` is one procedure."""
    found = []
    for entry in entries:
        named, options = catalogue.split(entry)
        if not options or "label" in entry:
            found.append(entry)
            continue
        lists = {
            key: tidied(list(value))
            for key, value in options.items()
            if isinstance(value, list | tuple | range)
            and _is_axis(catalogue.find(named), key, value, sizes)
        }
        if not 0 < np.prod([len(values) for values in lists.values()], dtype=float) <= MOST_VALUES:
            raise InputError(
                f"'{catalogue.name(entry)}': its lists must have 1 to {MOST_VALUES:,} values"
            )
        for values in product(*lists.values()):
            one = {**entry, **dict(zip(lists, values, strict=True))}
            found.append(one | {"label": catalogue.label(one)} if any(map(depth, values)) else one)
    return found


def _is_axis(thing: Any, key: str, value: Any, sizes: Collection[Any]) -> bool:
    if key in _DEPTHS:
        return depth(value) > _DEPTHS[key]
    parameter = inspect.signature(thing).parameters.get(key) if callable(thing) else None
    if parameter is None or isinstance(parameter.default, Label):
        return True
    if isinstance(parameter.default, list | tuple | np.ndarray):
        return depth(value) > depth(parameter.default)
    return len(value) not in sizes  # one number for each hypothesis


def varying(entries: Sequence[Any], catalogue: Catalogue) -> Iterator[tuple[str, list[Any]]]:
    """Each option in which procedures of one name differ, with every entry's value or None."""
    options = [catalogue.split(entry)[1] for entry in entries]
    seen: dict[tuple[str, str], set[Any]] = {}
    for entry, its in zip(entries, options, strict=True):
        for key in (key for key, value in its.items() if isinstance(value, Label)):
            seen.setdefault((catalogue.name(entry), key), set()).add(its[key])
    for key in sorted({key for (_, key), values in seen.items() if len(values) > 1}):
        yield key, [its.get(key) for its in options]
