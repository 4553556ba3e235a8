"""The user's code and its state as bytes, from which any process makes a copy of its own.

Libraries go by name. The copy shares nothing with the original, so neither can change the other.
"""

import builtins
import functools
import importlib
import io
import marshal
import sys
from collections.abc import Callable
from contextlib import suppress
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from mcflow.plugins.modules import is_from_library, is_own, is_own_module
from mcflow.plugins.references import (
    Binding,
    Namespace,
    Shell,
    all_bindings,
    bindings,
    import_key,
    submodules,
)

_ATTRIBUTES = "__name__ __qualname__ __module__ __doc__ __defaults__ __kwdefaults__ __dict__"
_LRU_CACHED = type(functools.cache(len))


def freeze(thing: object) -> bytes:
    _Freezer(file := io.BytesIO()).dump(thing)
    return file.getvalue()


def is_own_function(value: object) -> bool:
    """A library's wrapper around the user's function counts, since it has no name to go by."""
    return isinstance(value, FunctionType) and (
        is_own(value.__globals__) or not is_from_library(value) or "<" in value.__qualname__
    )


class _Freezer(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._shells: dict[int, Shell] = {}

    def reducer_override(self, value: Any) -> Any:
        state: Any
        if is_own_function(value):
            return self._function(value)
        if is_own_module(value):
            state = self._assignments(list(all_bindings(vars(value)))), {}, []
            return _same, (self._shell(vars(value)),), state, None, None, _fill
        if isinstance(value, CodeType):  # cloudpickle drops the file's name, which errors cite
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, Shell):
            if self._shell(value.namespace) is not value:
                return _same, (self._shell(value.namespace),)
            return _new_module, (str(value.namespace.get("__name__")),)
        if isinstance(value, type) and not is_from_library(value):
            return self._class(value)
        if isinstance(value, CellType):  # filled last, since it may hold its own function
            with suppress(ValueError):
                state = [], {"cell_contents": value.cell_contents}, []
                return _new_cell, (), state, None, None, _fill
            return _new_cell, ()
        if isinstance(value, _LRU_CACHED) and not is_from_library(value):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, functools.cached_property):
            return type(value), (value.func,), {"attrname": value.attrname}
        if type(value).__name__ == "CPUDispatcher" and not is_from_library(value.py_func):
            return type(value), (value.py_func, value.locals, value.targetoptions)  # numba's
        return super().reducer_override(value)

    def _shell(self, namespace: Namespace) -> Shell:
        return self._shells.setdefault(id(namespace), Shell(namespace))

    def _assignments(self, found: list[Binding]) -> list[tuple[Shell, str, object]]:
        return [(self._shell(namespace), name, value) for namespace, name, value in found]

    def _function(self, function: FunctionType) -> Any:
        home, attributes = function.__globals__, _ATTRIBUTES.split()
        values = {name: getattr(function, name) for name in attributes}
        if is_own(home):
            module: Shell | str = self._shell(home)
            state = self._assignments(list(bindings(function))), values, submodules(function)
        else:
            module, state = home["__name__"], ([], values, [])
        made_from = function.__code__, module, function.__closure__
        return _new_function, made_from, state, None, None, _fill

    def _class(self, value: type) -> Any:
        if module := sys.modules.get(value.__module__):
            was_registered = module.__name__ in cloudpickle.list_registry_pickle_by_value()
            cloudpickle.register_pickle_by_value(module)
        try:
            make, arguments, *rest = super().reducer_override(value)
        finally:
            if module and not was_registered:
                cloudpickle.unregister_pickle_by_value(module)
        rest[0][0].pop("__pydantic_parent_namespace__", None)  # all the locals where it was defined
        # With its tracking id, cloudpickle would overwrite the user's class with the copy.
        return make, (*arguments[:-2], None, arguments[-1]), *rest


def _same(value: object) -> object:
    return value


def _new_cell() -> CellType:
    return CellType()


def _cached(function: Callable[..., object], parameters: Any) -> object:
    return functools.lru_cache(**parameters)(function)


def _new_module(name: str) -> ModuleType:
    module = ModuleType(name)
    vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import}
    return module


def _import(
    name: str, home: Any = None, local: Any = None, members: Any = (), level: int = 0
) -> Any:
    frozen = (home or {}).get(import_key(name, members, level))
    return frozen or builtins.__import__(name, home, local, members, level)


def _new_function(code: CodeType, module: ModuleType | str, closure: Any) -> FunctionType:
    home = importlib.import_module(module) if isinstance(module, str) else module
    return FunctionType(code, vars(home), closure=closure)


def _fill(made: object, state: Any) -> None:
    assignments, attributes, _ = state
    for module, name, value in assignments:
        vars(module)[name] = value
    for name, value in attributes.items():
        setattr(made, name, value)
