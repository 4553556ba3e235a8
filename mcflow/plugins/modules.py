"""Which modules are the user's own, and importing those afresh from their source."""

import importlib
import sys
import sysconfig
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

_importing = threading.RLock()


def is_own(namespace: Mapping[str, object]) -> bool:
    """Whether a module's variables are those of the user's code, and not of a library."""
    name, file = str(namespace.get("__name__")), namespace.get("__file__")
    if name.partition(".")[0] == "mcflow":
        return False
    if isinstance(file, str):
        return name == "__main__" or (file.endswith(".py") and not _is_installed(file))
    if spec := namespace.get("__spec__"):
        folders = getattr(spec, "submodule_search_locations", None) or ()
        return any(not _is_installed(folder) for folder in folders)
    return name not in sys.modules or name == "__main__"  # typed at a prompt, or generated


def is_own_module(value: object) -> bool:
    return isinstance(value, ModuleType) and is_own(vars(value))


def is_from_library(thing: object) -> bool:
    """Whether a function or a class says that it belongs to a library."""
    module = sys.modules.get(getattr(thing, "__module__", None) or "builtins")
    return module is not None and not is_own(vars(module))


@cache
def _is_installed(path: str) -> bool:
    return any(map(_holds_libraries, Path(path).parents))


@cache
def _holds_libraries(folder: Path) -> bool:
    return (
        folder.name in ("site-packages", "dist-packages")
        or str(folder) == sysconfig.get_path("stdlib")
        or any(folder.glob("*.dist-info"))
    )


class _UncachedLoader(SourceFileLoader):
    """Python trusts its cached bytecode after an edit of the same size in the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class _OwnFinder:
    def __init__(self, folder: Path) -> None:
        self._path = [str(folder), *sys.path, str(Path.cwd())]

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] in sys.stdlib_module_names:
            return None
        spec = PathFinder.find_spec(name, path or self._path)
        if spec is None or not is_own(
            {"__name__": name, "__file__": spec.origin, "__spec__": spec}
        ):
            return None
        if spec.origin:
            spec.loader = _UncachedLoader(name, spec.origin)
        else:  # a folder with no __init__.py, which would otherwise look itself up in sys.path
            spec.submodule_search_locations = list(spec.submodule_search_locations or ())
        return spec


@contextmanager
def fresh_modules(folder: Path) -> Iterator[None]:
    """Within this, the user's modules are imported anew, from `folder` first. Afterwards the
    program has its own back."""
    with _importing:
        theirs, finder = _take_own_modules(), _OwnFinder(folder)
        importlib.invalidate_caches()
        sys.meta_path.insert(0, finder)
        try:
            yield
        finally:
            sys.meta_path.remove(finder)
            _take_own_modules()
            sys.modules.update(theirs)


def _take_own_modules() -> dict[str, ModuleType]:
    # An exact type, since a lazy module would load itself on being looked at.
    plain = [name for name, module in sys.modules.copy().items() if type(module) is ModuleType]
    names = [name for name in plain if "_main__" not in name and is_own_module(sys.modules[name])]
    return {name: sys.modules.pop(name) for name in names if vars(sys.modules[name])["__spec__"]}
