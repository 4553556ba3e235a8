"""The digest of a plug-in that format 1 recorded, to tell whether one has changed since."""

import dis
import inspect
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType
from typing import Any

import numpy as np
from pydantic import BaseModel

from mcflow.plugins.fingerprint import NOTHING, fingerprint

_DATA = int | float | str | bytes | None | np.ndarray | Mapping | set | frozenset | list | tuple


def digest(value: Any) -> str:
    seen: dict[int, object] = {}

    def as_data(thing: Any) -> object:
        while not isinstance(thing, _DATA):
            if id(thing) in seen:
                return NOTHING
            seen[id(thing)], thing = thing, _makings(thing)
        return thing

    return fingerprint(value, as_data)


def _makings(thing: Any) -> Any:
    thing = inspect.unwrap(thing)
    if isinstance(thing, partial):
        return thing.func, thing.args, thing.keywords
    if inspect.ismodule(thing):
        return thing.__name__
    if not (inspect.isclass(thing) or inspect.isroutine(thing)):
        settings = dict(thing) if isinstance(thing, BaseModel) else getattr(thing, "__dict__", {})
        return type(thing), {key: settings[key] for key in settings if not key.startswith("_")}
    if str(thing.__module__).partition(".")[0] == "mcflow":
        return None
    if inspect.isclass(thing):
        members = [
            _function_of(member)
            for name, member in sorted(vars(thing).items())
            if not name.startswith("__") or name in ("__init__", "__post_init__", "__call__")
        ]
        own = [item for item in (*members, *thing.__bases__) if _is_at_home(item, thing)]
        return thing.__name__, own
    if inspect.ismethod(thing):
        return thing.__func__, thing.__self__
    if not inspect.isfunction(thing):
        return thing.__qualname__
    used = {name: thing.__globals__.get(name) for name in _global_names(thing.__code__)}
    cells = [cell.cell_contents for cell in thing.__closure__ or ()]
    context = [item for item in [*used.values(), *cells] if _is_at_home(item, thing)]
    return _text(thing), thing.__defaults__, thing.__kwdefaults__, context


def _is_at_home(item: Any, owner: Any) -> bool:
    """Data, or code from the owner's own package; libraries' code is left to their versions."""
    if isinstance(item, int | float | str | tuple | list | dict | np.ndarray | np.generic):
        return True
    module = getattr(item, "__module__", None)
    return str(module).partition(".")[0] == str(owner.__module__).partition(".")[0]


def _function_of(member: Any) -> Any:
    """What a property or a class method wraps."""
    wrapped = (getattr(member, name, None) for name in ("fget", "__func__", "func"))
    return next(filter(inspect.isfunction, wrapped), member)


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _global_names(inner)


def _text(function: Any) -> Any:
    try:
        return inspect.getsource(function)
    except OSError:  # typed at a prompt, or generated
        return _compiled(function.__code__)


def _compiled(code: CodeType) -> Any:
    constants = [_compiled(item) if isinstance(item, CodeType) else item for item in code.co_consts]
    return code.co_code, code.co_names, constants
