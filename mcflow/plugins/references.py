"""What a function refers to outside itself: variables of modules, and modules that it imports."""

import dis
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from mcflow.plugins.modules import is_own, is_own_module

Namespace = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Shell:
    """One of the user's modules, of which only the variables that are named will be needed."""

    namespace: Namespace


class Binding(NamedTuple):
    namespace: Namespace
    name: str
    value: object


def import_key(name: str, members: object, level: int) -> str:
    """The variable that holds the result of an import statement within a function."""
    return f"{'from' if members else 'import'} {'.' * level}{name}"


def bindings(function: FunctionType) -> Iterator[Binding]:
    """Only these count, so one may edit or add another function of the same file."""
    home = function.__globals__
    for code in _with_inner(function.__code__):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for place, step in enumerate(steps):
            if step.opname == "IMPORT_NAME":
                level, members = (earlier.argval for earlier in steps[place - 2 : place])
                yield from _imported(home, step.argval, members, level)
            elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                if step.argval in home:
                    yield from _followed(home, step.argval, steps[place + 1 :])
                elif step.argval in ("globals", "eval"):
                    yield from all_bindings(home)


def all_bindings(namespace: Namespace) -> Iterator[Binding]:
    for name in sorted(namespace):
        if name == "__file__" or not name.startswith("__"):
            yield Binding(namespace, name, namespace[name])


def submodules(function: FunctionType) -> list[ModuleType]:
    """The parts of libraries that it names, as in `scipy.stats`, which a worker must import."""
    names = {name for code in _with_inner(function.__code__) for name in code.co_names}
    found: list[ModuleType] = []
    places = [function.__globals__]
    for place in places:
        for module in (place.get(name) for name in names):
            if isinstance(module, ModuleType) and not is_own_module(module) and module not in found:
                found.append(module)
                places.append(vars(module))
    return found


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def _followed(
    namespace: Namespace, name: str, rest: Sequence[dis.Instruction]
) -> Iterator[Binding]:
    """`helpers.K` needs K alone; a module that is used in any other way is needed whole."""
    for step in rest:
        value: ModuleType = namespace[name]
        is_attribute = step.opname in ("LOAD_ATTR", "LOAD_METHOD")
        if not (is_attribute and is_own_module(value) and step.argval in vars(value)):
            break
        yield Binding(namespace, name, Shell(vars(value)))
        namespace, name = vars(value), step.argval
    yield Binding(namespace, name, namespace[name])


def _imported(home: Namespace, name: str, members: Any, level: int) -> Iterator[Binding]:
    key = import_key(name, members, level)
    try:
        if key not in home and not (level or _names_own_module(name.partition(".")[0])):
            return
        module = home.get(key) or __import__(name, home, None, members, level)
    except ImportError:  # the function will meet it too, and may expect it
        return
    yield Binding(home, key, Shell(vars(module)) if members else module)
    for member in members or ():
        if member in vars(module):
            yield Binding(vars(module), member, vars(module)[member])


def _names_own_module(name: str) -> bool:
    spec = None if name == "__main__" else find_spec(name)
    file = spec.origin if spec and spec.has_location else None
    return bool(spec) and is_own({"__name__": name, "__file__": file, "__spec__": spec})
