"""From a name in a spec to the thing it names. Built-ins and plug-ins take the same route."""

import inspect
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from mcflow.errors import InputError, unknown

_built_in = cache(pkgutil.resolve_name)


@dataclass(frozen=True)
class Catalogue:
    """The built-ins of one kind, each as "module:attribute", imported when it is named."""

    what: str
    homes: Mapping[str, str]
    aliases: Mapping[str, str] = field(default_factory=dict)

    def canonical(self, name: str) -> str:
        """Our spelling of a name; a plug-in's "mylab:Thing" stays as it is."""
        if ":" in name:
            return name
        plain = name.strip().lower().replace("-", "_").replace(" ", "_")
        plain = self.aliases.get(plain, plain)
        if plain not in self.homes:
            raise unknown(self.what, name, self.homes)
        return plain

    def find(self, entry: Any) -> Any:
        """What a name stands for; anything but a name stands for itself."""
        if not isinstance(entry, str):
            return entry
        name = self.canonical(entry)
        try:
            return _built_in(self.homes[name]) if name in self.homes else pkgutil.resolve_name(name)
        except Exception as error:
            raise InputError(f"cannot import the {self.what} '{name}': {error!r}") from error

    def build(self, entry: Any) -> Any:
        """An instance, from a name, an object, or a table of a `name` and its options."""
        named, options = self._split(entry)
        thing = self.find(named)
        if inspect.isfunction(thing) and options:
            return partial(thing, **options)
        if not isinstance(thing, type):
            if options:
                raise InputError(f"the {self.what} '{self.label(named)}' takes no options")
            return thing
        try:
            return thing(**options)
        except TypeError as error:
            raise InputError(f"{self.what} '{self.label(entry)}': {error}") from error

    def label(self, entry: Any) -> str:
        """The coordinate of an entry in a cube."""
        if isinstance(entry, Mapping) and "label" in entry:
            return str(entry["label"])
        named, options = self._split(entry)
        if isinstance(named, str):
            name = self.canonical(named)
        else:
            name = getattr(named, "name", getattr(named, "__name__", type(named).__name__))
        listed = ", ".join(f"{key}={value}" for key, value in sorted(options.items()))
        return f"{name}({listed})" if listed else name

    def _split(self, entry: Any) -> tuple[Any, dict[str, Any]]:
        if not isinstance(entry, Mapping):
            return entry, {}
        if "name" not in entry:
            raise InputError(f"the {self.what} {dict(entry)} has no 'name'")
        return entry["name"], {key: entry[key] for key in entry if key not in ("name", "label")}
