"""Distributed Monte Carlo for multiple testing."""

import sys
from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name is imported on first use, so that `import mcflow` does not wait for Dask or numba.
_HOMES = {
    "InputError": "errors",
    "McflowError": "errors",
    "Sweep": "sweep",
    "adjust": "procedures.adjust",
    "certify": "conjecture.certificates",
    "estimate_pi0": "pi0.estimate",
    "exact_fdr": "conjecture.exact",
    "exact_table": "runner.exact_sweep",
    "example_recording": "graphs",
    "infer_graph": "graphs",
    "infer_graphs": "runner.subjects",
    "limit_fdr": "conjecture.limit",
    "open": "cube",
    "probe": "conjecture.probe",
    "qvalues": "procedures.qvalues",
    "run": "runner",
    "search": "conjecture.search",
    "verify": "conjecture.certificates",
}
__all__ = [name for name in _HOMES if name != "open"]  # a star import must not hide the builtin


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mcflow' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"mcflow.{_HOMES[name]}"), name)
    _register_accessor()
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(_HOMES)


def _register_accessor() -> None:
    if "xarray" in sys.modules:
        import_module("mcflow.accessor")


_register_accessor()
