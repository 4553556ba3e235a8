"""A plug-in, captured: the user's code as it is now, frozen, with its digest."""

import os
import pickle
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from mcflow.errors import InputError
from mcflow.plugins.fingerprint import code_fingerprint
from mcflow.plugins.freezing import freeze
from mcflow.plugins.modules import fresh_modules

_PLAIN = (str, int, float, type(None), os.PathLike, np.ndarray, np.generic, range)
_NAMING = ("name", "estimator")
"""The options of an entry that may name a plug-in."""


@dataclass(frozen=True, eq=False)
class Plugin:
    """Equal only to itself, so whatever is remembered about it dies with its run."""

    name: str
    digest: str
    frozen: bytes
    origin: object = None
    """The user's object, or its name. It is not sent to the workers."""
    folder: Path = Path()

    @cached_property
    def thing(self) -> Any:
        """The copy that runs."""
        return pickle.loads(self.frozen)

    def __reduce__(self) -> Any:
        return Plugin, (self.name, self.digest, self.frozen)

    def __repr__(self) -> str:
        return self.name


def is_plugin_name(value: object) -> bool:
    return isinstance(value, str) and ":" in value


def name_of(thing: object) -> str:
    name = getattr(thing, "name", None)
    return name if isinstance(name, str) else getattr(thing, "__name__", type(thing).__name__)


class Capture:
    """Turns the plug-ins of entries into `Plugin`s. One that was captured before is taken anew."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = (folder or Path()).resolve()
        self._named = cache(self._load)

    def entry(self, entry: object, what: str) -> Any:
        """A name, an object, a table of a `name` and options, or a list of those."""
        return self._named(entry, what) if is_plugin_name(entry) else self.value(entry, what, True)

    def value(self, value: Any, what: str, is_entry: bool = False) -> Any:
        """Here text is only text."""
        if isinstance(value, Plugin):
            theirs = self if value.folder == self._folder else Capture(value.folder)
            return theirs.entry(value.origin, what)
        if isinstance(value, Mapping):
            return {
                key: (self.entry if is_entry and key in _NAMING else self.value)(item, what)
                for key, item in value.items()
            }
        if type(value) in (list, tuple):
            return type(value)((self.entry if is_entry else self.value)(x, what) for x in value)
        return value if isinstance(value, _PLAIN) else self._live(value)

    def _load(self, name: Any, what: str) -> Plugin:
        with fresh_modules(self._folder):
            thing = resolve(name, what)
            digest = code_fingerprint(thing, str(self._folder))
            frozen = _frozen(thing, lambda: _Reimported(name, self._folder, digest))
        return Plugin(name, digest, frozen, name, self._folder)

    def _live(self, thing: object) -> Plugin:
        frozen = _frozen(thing, lambda: thing)
        return Plugin(name_of(thing), code_fingerprint(thing), frozen, thing)


def resolve(name: str, what: str = "plug-in") -> Any:
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:
        raise InputError(f"cannot import the {what} '{name}': {error!r}") from error


def _frozen(thing: object, by_reference: Callable[[], object]) -> bytes:
    """What holds a handle, such as a C library, cannot be copied; workers must import it."""
    try:
        return freeze(thing)
    except Exception:
        try:
            return cloudpickle.dumps(by_reference())
        except Exception as error:
            raise InputError(f"'{name_of(thing)}' cannot be sent to the workers: {error}") from None


@dataclass(frozen=True)
class _Reimported:
    name: str
    folder: Path
    digest: str

    def __reduce__(self) -> Any:
        return _reimport, (self.name, self.folder, self.digest)


def _reimport(name: str, folder: Path, digest: str) -> object:
    with fresh_modules(folder):
        if code_fingerprint(thing := resolve(name), str(folder)) != digest:
            raise InputError(f"the plug-in '{name}' has changed since the run began")
    return thing


def plugins_in(value: object) -> Iterator[Plugin]:
    if isinstance(value, Plugin):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from plugins_in(item)


def replaced(value: Any, by: Callable[[Plugin], object] = lambda plugin: plugin.thing) -> Any:
    """The same entry, with something else for each `Plugin`: by default, the copy that runs."""
    if isinstance(value, Mapping):
        return {key: replaced(item, by) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(replaced(item, by) for item in value)
    return by(value) if isinstance(value, Plugin) else value
