"""Giving xarray the accessor whenever it is imported, without importing it ourselves."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

_ACCESSOR = "mcflow.cube.accessor"


def register_accessor() -> None:
    if "xarray" in sys.modules:
        import_module(_ACCESSOR)
    else:
        sys.meta_path.insert(0, _AfterXarray())


class _AfterXarray:
    is_looking = False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "xarray" or self.is_looking:
            return None
        self.is_looking = True
        try:
            spec = find_spec(name)
        finally:
            self.is_looking = False
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_register(module: ModuleType) -> None:
                load(module)
                import_module(_ACCESSOR)

            spec.loader.exec_module = load_and_register  # type: ignore[method-assign]
        return spec
