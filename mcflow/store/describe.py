"""A sweep as the JSON and arrays that a store keeps of it, and back."""

import os
import platform
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from mcflow import __version__
from mcflow.errors import InputError
from mcflow.inputs.record import Record
from mcflow.plugins.fingerprint import fingerprint
from mcflow.plugins.plugin import Plugin, is_plugin_name, name_of
from mcflow.randomness import noise_version
from mcflow.store.manifest import FORMAT, Manifest
from mcflow.sweep import Sweep
from mcflow.sweep.axes import Axis
from mcflow.sweep.identity import Identities
from mcflow.sweep.probe import Probe


def describe(sweep: Sweep, identities: Identities) -> tuple[Manifest, dict[str, np.ndarray]]:
    """The sweep's part of a manifest, and its matrices by digest."""
    inputs: dict[str, np.ndarray] = {}
    kind = sweep.grid.kind.labels[0]
    manifest = {
        "format": FORMAT,
        "spec": _plain({key: value for key, value in sweep if key != "named_baselines"}, inputs),
        "fixed": {"seed": sweep.seed, "resamples": sweep.resamples, "kind": kind},
        "model_axes": {axis.name: _axis(axis) for axis in sweep.grid.axes},
        "method_axes": {name: _axis(axis) for name, axis in sweep.method_axes.items()},
        "metrics": {t.dimensions[0]: [m.key for m in t.metrics] for t in sweep.tables},
        "baselines": sweep.baselines,
        "identities": identities,
        "stages": list(sweep.stages),
        "noise": noise_version(),
    }
    return manifest, inputs


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "numba", "dask", "zarr")}
    return {"mcflow": __version__, "python": platform.python_version(), **libraries}


def restore(manifest: Manifest, read_input: Callable[[str], np.ndarray], folder: Path) -> Sweep:
    """The recorded sweep, less the methods and metrics that were Python objects."""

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

    spec, lost = dict(manifest["spec"]), False
    for key in ("procedures", "estimators"):
        spec[key] = [entry for entry in spec[key] if "$object" not in str(entry)]
        lost |= spec[key] != manifest["spec"][key]
    spec["metrics"] = {"baseline": None if lost else spec["metrics"]["baseline"]} | {
        "custom": [e for e in spec["metrics"].get("custom", ()) if "$object" not in str(e)]
    }
    if not spec["procedures"] and not spec["estimators"]:
        del spec["procedures"], spec["estimators"]
    return (Probe if "leaders" in spec else Sweep).load(restored(spec), folder)


def _axis(axis: Axis) -> dict[str, Any]:
    return {"labels": axis.labels, "is_dimension": axis.is_dimension}


def _plain(value: Any, inputs: dict[str, np.ndarray]) -> Any:
    if isinstance(value, Mapping | Record):
        return {str(key): _plain(item, inputs) for key, item in dict(value).items()}
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, os.PathLike):
        return str(value)
    if isinstance(value, list | tuple | range):
        return [_plain(item, inputs) for item in value]
    if isinstance(value, Plugin) and is_plugin_name(value.origin):
        return value.name
    if not hasattr(value, "__array__"):
        return {"$object": name_of(value)}
    array = np.asarray(value)
    if array.ndim < 2:
        return _plain(array.tolist(), inputs)
    inputs[digest := fingerprint(array)] = array.astype(float, copy=False)
    return {"$array": digest}
