"""Distributed Monte Carlo for multiple testing."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name is imported on first use, so that `import mcflow` does not wait for Dask or numba.
_HOMES = {
    "InputError": "errors",
    "McflowError": "errors",
    "Sweep": "sweep",
    "adjust": "procedures.adjust",
    "estimate_pi0": "pi0",
    "exact_fdr": "conjecture.exact",
    "infer_graph": "graphs",
    "open": "cube",
    "qvalues": "procedures.qvalues",
    "run": "runner",
}
__all__ = [name for name in _HOMES if name != "open"]  # a star import must not hide the builtin


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mcflow' has no attribute {name!r}")
    return getattr(import_module(f"mcflow.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
