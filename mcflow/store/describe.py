"""A sweep as the JSON and arrays that a store keeps of it, and back."""

import os
import platform
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from mcflow import __version__
from mcflow.errors import InputError
from mcflow.metrics import Metrics
from mcflow.store.manifest import Manifest
from mcflow.sweep import Sweep
from mcflow.sweep.axes import Axis
from mcflow.sweep.fingerprint import fingerprint
from mcflow.sweep.precision import Precision


def describe(sweep: Sweep) -> tuple[Manifest, dict[str, np.ndarray]]:
    """The sweep's part of a manifest, and its matrices by digest."""
    inputs: dict[str, np.ndarray] = {}
    metrics = {key: value for key, value in sweep.metrics if key != "baseline"}
    metrics |= {"k": sorted(set(metrics["k"])), "gamma": sorted(set(metrics["gamma"]))}
    manifest = {
        "spec": _plain(sweep, inputs),
        "fixed": {
            "seed": sweep.seed,
            "resamples": sweep.resamples,
            "kind": " ".join(filter(None, sweep.grid.kind)),
            "metrics.baseline": bool(sweep.metrics.baseline),
            **{f"metrics.{key}": value for key, value in metrics.items()},
        },
        "model_axes": {axis.name: _axis(axis) for axis in sweep.grid.axes},
        "method_axes": {name: _axis(axis) for name, axis in sweep.method_axes.items()},
        "baselines": sweep.baselines,
    }
    return manifest, inputs


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "numba", "dask", "zarr")}
    return {"mcflow": __version__, "python": platform.python_version(), **libraries}


def restore(manifest: Manifest, read_input: Callable[[str], np.ndarray]) -> Sweep:
    """The recorded sweep, less the procedures and estimators that were Python objects."""

    def restored(value: Any) -> Any:
        if isinstance(value, list):
            return [restored(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "$object" in value:
            raise InputError(f"{value['$object']} was a Python object; pass the spec as `spec=`")
        if "$array" in value:
            return read_input(value["$array"])
        return {key: restored(item) for key, item in value.items()}

    spec = dict(manifest["spec"])
    for key in ("procedures", "estimators"):
        spec[key] = [entry for entry in spec[key] if "$object" not in str(entry)]
    return Sweep(**restored(spec))


def _axis(axis: Axis) -> dict[str, Any]:
    return {"labels": axis.labels, "digests": axis.digests, "is_dimension": axis.is_dimension}


def _plain(value: Any, inputs: dict[str, np.ndarray]) -> Any:
    if isinstance(value, Mapping | Sweep | Metrics | Precision):
        return {str(key): _plain(item, inputs) for key, item in dict(value).items()}
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, os.PathLike):
        return str(value)
    if isinstance(value, list | tuple | range):
        return [_plain(item, inputs) for item in value]
    if not hasattr(value, "__array__"):
        return {"$object": getattr(value, "__name__", type(value).__name__)}
    array = np.asarray(value)
    if array.ndim < 2:
        return _plain(array.tolist(), inputs)
    inputs[digest := fingerprint(array)] = array.astype(float, copy=False)
    return {"$array": digest}
