"""Digests by value: of data, and of the user's code with all that it reaches."""

import dis
import hashlib
import sys
import weakref
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
from pydantic import BaseModel

from mcflow.plugins.freezing import is_own_function
from mcflow.plugins.modules import is_from_library, is_own, is_own_module
from mcflow.plugins.references import Shell, all_bindings, bindings

_DATA = (int, float, bool, bytes, type(None), list, tuple, dict, set, frozenset, np.ndarray)
NOTHING = object()
"""It adds nothing to a digest."""
_SCENERY = ("__doc__", "__firstlineno__")


def fingerprint(value: object, as_data: Callable[[Any], object] = lambda value: value) -> str:
    """Equal across processes for equal data. `as_data` turns other objects into data."""
    digest = hashlib.sha256()
    for part in _parts(value, as_data):
        digest.update(part if isinstance(part, bytes) else f"{part}\0".encode())
    return digest.hexdigest()[:16]


def _parts(value: Any, as_data: Callable[[Any], object]) -> Iterator[object]:
    value = as_data(value.item() if isinstance(value, np.generic) else value)
    if isinstance(value, int | float):
        yield int(value) if isinstance(value, int) or value.is_integer() else value
    elif isinstance(value, np.ndarray) and value.dtype != object:
        yield from (value.shape, value.tobytes())
    elif isinstance(value, Mapping):
        yield from _parts(sorted(value.items(), key=lambda item: str(item[0])), as_data)
    elif isinstance(value, set | frozenset):
        yield from _parts(sorted(value, key=repr), as_data)
    elif isinstance(value, list | tuple | np.ndarray):
        yield len(value)
        for item in value:
            yield from _parts(item, as_data)
    elif value is not NOTHING:
        yield repr(value)


def by_value(value: object) -> Hashable:
    """A key that is equal for equal settings. An object of the user's is equal only to itself."""
    if isinstance(value, np.ndarray):
        return _of_array(value)
    if isinstance(value, Mapping | BaseModel):
        return frozenset((name, by_value(item)) for name, item in dict(value).items())
    if isinstance(value, list | tuple):
        return tuple(map(by_value, value))
    return value if isinstance(value, Hashable) else id(value)


_known_arrays: dict[int, str] = {}


def _of_array(array: np.ndarray) -> str:
    """A large matrix is hashed once, and not for each cell, if nothing can write to it."""
    if array.flags.writeable:
        return fingerprint(array)
    if (place := id(array)) not in _known_arrays:
        _known_arrays[place] = fingerprint(array)
        weakref.finalize(array, _known_arrays.pop, place, None)
    return _known_arrays[place]


def code_fingerprint(thing: object, folder: str = "") -> str:
    """Comments, docstrings, line numbers, the names of locals and the place of `folder` do not
    count. It reads bytecode, so it is of the code that will run, and of one version of Python."""
    return fingerprint(thing, _Makings(thing, folder))


class _Makings:
    """From an object to the data and objects that decide its behaviour."""

    def __init__(self, root: object, folder: str) -> None:
        self._seen: dict[int, tuple[int, object]] = {}
        self._folder = folder
        # A plug-in that was installed is still the user's, and so is the rest of its package.
        self._package = {_package_of(root)} - {"mcflow", "numpy", *sys.stdlib_module_names}

    def __call__(self, value: Any) -> object:
        if type(value) is str or isinstance(value, PurePath):
            return str(value).removeprefix(self._folder)
        if type(value) is dict:  # in its own order, which code may follow
            return [item for item in value.items() if item[0] != "__doc__"]
        if type(value) in _DATA:
            return value
        if id(value) in self._seen:
            return "again", self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value
        return [self._of(value)]

    def _is_own(self, value: object) -> bool:
        return not is_from_library(value) or _package_of(value) in self._package

    def _of(self, value: Any) -> object:
        if isinstance(value, CodeType):
            return _instructions(value)
        if isinstance(value, Shell):
            return "module"
        if isinstance(value, ModuleType):
            named = all_bindings(vars(value))
            return [binding[1:] for binding in named] if is_own_module(value) else value.__name__
        if isinstance(value, FunctionType) and (is_own_function(value) or self._is_own(value)):
            return self._of_function(value)
        if isinstance(value, type):
            return _of_class(value) if self._is_own(value) else _name(value)
        if isinstance(value, np.random.Generator | np.random.RandomState):
            return "generator"  # SciPy's laws hold NumPy's global one
        if not self._is_own(type(value)):
            if "__wrapped__" in getattr(value, "__dict__", ()):  # a cache, or a compiler
                return _name(type(value)), value.__wrapped__
            if isinstance(value, FunctionType) or _is_exported(value):
                return _name(value)
        return _as_pickled(value)

    def _of_function(self, function: FunctionType) -> object:
        cells = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):
                cells.append(cell.cell_contents)
        home = function.__globals__.get("__name__", "")
        if not is_own(function.__globals__) and home.partition(".")[0] not in self._package:
            return function.__code__.co_qualname, cells  # a library's wrapper
        named = [binding[1:] for binding in bindings(function)]
        defaults = function.__defaults__, function.__kwdefaults__
        return function.__code__, defaults, cells, named, vars(function)


def _package_of(value: object) -> str:
    return str(getattr(value, "__module__", None)).partition(".")[0]


def _name(value: object) -> str:
    return f"{_package_of(value)} {getattr(value, '__qualname__', type(value).__qualname__)}"


def _is_exported(value: object) -> bool:
    """Such as `scipy.stats.norm`."""
    home = sys.modules.get(type(value).__module__)
    return any(value is exported for exported in getattr(home, "__dict__", {}).values())


def _of_class(value: type) -> object:
    members = {
        name: member
        for name, member in sorted(vars(value).items())
        if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))
    }
    fields = value.model_fields if issubclass(value, BaseModel) else {}
    return value.__bases__, members, {name: field.default for name, field in fields.items()}


def _as_pickled(value: Any) -> object:
    try:
        reduce = cloudpickle.Pickler.dispatch_table.get(type(value))
        made = reduce(value) if reduce else value.__reduce_ex__(4)
    except Exception:  # a lock, or a handle
        return _name(type(value))
    if isinstance(made, str):
        return made
    if isinstance(value, property):
        return made[1][:3]  # the fourth is its docstring
    return [list(part) if isinstance(part, Iterator) else part for part in made]


def _instructions(code: CodeType) -> object:
    every = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    steps = [
        step
        for step, following in zip(every, [*every[1:], every[-1]], strict=True)
        if step.opname != "NOP"
        and not any(s.opname == "STORE_NAME" and s.argval in _SCENERY for s in (step, following))
    ]
    offsets = [step.offset for step in steps]

    def operand(step: dis.Instruction) -> object:
        if step.opcode in dis.hasjrel:
            return bisect_left(offsets, step.argval)
        if step.opcode in dis.hasconst:
            constant = code.co_consts[step.arg or 0]
            return type(constant).__name__, constant
        return step.argval if step.opcode in dis.hasname else step.arg

    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    guarded = getattr(dis.Bytecode(code), "exception_entries", ())
    handlers = [[bisect_left(offsets, offset) for offset in entry[:3]] for entry in guarded]
    return parameters, [(step.opname, operand(step)) for step in steps], handlers
