"""From an entry of a spec to the thing that it names. Built-ins and plug-ins take one route.

An entry is a name, an object, or a table of a `name`, its options and perhaps a `label`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from mcflow.errors import InputError, unknown
from mcflow.plugins.plugin import Capture, is_plugin_name, name_of, replaced, resolve

_built_in = cache(resolve)


@dataclass(frozen=True)
class Catalogue:
    """The built-ins of one kind, each as "module:attribute", imported when it is named."""

    what: str
    homes: Mapping[str, str]
    aliases: Mapping[str, str] = field(default_factory=dict)

    def canonical(self, name: str) -> str:
        """Our spelling of a name; a plug-in's "mylab:Thing" stays as it is."""
        if is_plugin_name(name):
            return name
        plain = name.strip().lower().replace("-", "_").replace(" ", "_")
        plain = self.aliases.get(plain, plain)
        if plain not in self.homes:
            raise unknown(self.what, name, self.homes)
        return plain

    def find(self, named: object) -> Any:
        """What a name stands for; anything but a name stands for itself."""
        if is_plugin_name(named):
            named = Capture().entry(named, self.what)
        if isinstance(named, str):
            return _built_in(self.homes[self.canonical(named)], self.what)
        return replaced(named)

    def build(self, entry: object) -> tuple[Any, dict[str, Any]]:
        """A function or an instance, and the options that it has yet to be given."""
        named, options = self.split(entry)
        thing, options = self.find(named), replaced(options)
        if not isinstance(thing, type):
            if options and not callable(thing) and not hasattr(thing, "estimate"):
                raise InputError(f"the {self.what} '{self.name(entry)}' takes no options")
            return thing, options
        try:
            return thing(**options), {}
        except TypeError as error:
            raise InputError(f"{self.what} '{self.label(entry)}': {error}") from error

    def name(self, entry: object) -> str:
        named, _ = self.split(entry)
        return self.canonical(named) if isinstance(named, str) else name_of(named)

    def label(self, entry: object) -> str:
        """The coordinate of an entry in a cube."""
        if isinstance(entry, Mapping) and "label" in entry:
            return str(entry["label"])
        name, options = self.name(entry), self.split(entry)[1]
        listed = ", ".join(f"{key}={value}" for key, value in sorted(options.items()))
        return f"{name}({listed})" if listed else name

    def split(self, entry: object) -> tuple[object, dict[str, Any]]:
        if not isinstance(entry, Mapping):
            return entry, {}
        if "name" not in entry:
            raise InputError(f"the {self.what} {dict(entry)} has no 'name'")
        return entry["name"], {key: entry[key] for key in entry if key not in ("name", "label")}
