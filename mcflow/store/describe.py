"""A sweep as the JSON and arrays that a store keeps of it, and back."""

import os
import platform
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import numpy as np

from mcflow import __version__
from mcflow.errors import InputError
from mcflow.inputs.record import Record, as_list
from mcflow.plugins.fingerprint import fingerprint
from mcflow.plugins.plugin import Plugin, is_plugin_name, name_of
from mcflow.randomness import noise_version
from mcflow.store.manifest import FORMAT, Manifest
from mcflow.sweep import Sweep
from mcflow.sweep.axes import Axis
from mcflow.sweep.grid import SCENARIO
from mcflow.sweep.identity import Identities
from mcflow.sweep.loading import tables_of
from mcflow.sweep.probe import Probe


def describe(sweep: Sweep, identities: Identities) -> tuple[Manifest, dict[str, np.ndarray]]:
    """The sweep's part of a manifest, and its matrices by digest."""
    inputs: dict[str, np.ndarray] = {}
    kind = sweep.grid.kind.labels[0]
    manifest = {
        "format": FORMAT,
        "spec": _plain(_without_recordings(sweep), inputs),
        "fixed": {"seed": sweep.seed, "resamples": sweep.resamples, "kind": kind},
        "model_axes": {axis.name: _axis(axis) for axis in sweep.grid.axes},
        "method_axes": {name: _axis(axis) for name, axis in sweep.method_axes.items()},
        "metrics": {t.dimensions[0]: [m.key for m in t.metrics] for t in sweep.tables},
        "baselines": sweep.baselines,
        "identities": identities,
        "stages": list(sweep.stages),
        "noise": noise_version(),
        "is_drawn": any(model.is_drawn for model in sweep.grid.representatives(16)),
    }
    return manifest, inputs


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "numba", "dask", "zarr")}
    return {"mcflow": __version__, "python": platform.python_version(), **libraries}


def restore(
    manifest: Manifest,
    read_input: Callable[[str], np.ndarray],
    folder: Path,
    trusted: Collection[Literal["model", "methods"]],
) -> Sweep:
    """The recorded sweep. Only its `trusted` parts may import plug-ins or read files. Methods and
    metrics that would have to, or that were Python objects, are left out."""

    def restored(value: Any) -> Any:
        if isinstance(value, list):
            return [restored(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "$object" in value:
            raise InputError(f"{value['$object']} is not kept in a store; pass the spec as `spec=`")
        if "$array" in value:
            return read_input(value["$array"])
        return {key: restored(item) for key, item in value.items()}

    def at_hand(entries: Any) -> list[Any]:
        found = [entry for entry in as_list(entries) if "$object" not in str(entry)]
        return [entry for entry in found if "methods" in trusted or not any(_imports(entry))]

    spec = dict(manifest["spec"])
    for name in () if "model" in trusted else _outside(spec["model"], spec.get("files") or {}):
        raise InputError(
            f"the model needs '{name}', from outside a store that was not written here; pass the"
            " spec as `spec=`, or open the store with `trust=True`"
        )
    spec |= {key: at_hand(spec[key]) for key in ("procedures", "estimators")}
    baseline = spec["metrics"].get("baseline")
    is_whole = spec == manifest["spec"] and at_hand([baseline])
    spec["metrics"] = {
        "baseline": baseline if is_whole else None,
        "custom": at_hand(spec["metrics"].get("custom", ())),
    }
    if not spec["procedures"] and not spec["estimators"]:
        del spec["procedures"], spec["estimators"]
    return (Probe if "leaders" in spec else Sweep).load(restored(spec), folder)


def _imports(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key != "label"]
    if isinstance(value, list):
        yield from (name for item in value for name in _imports(item))
    elif is_plugin_name(value):
        yield value


def _outside(model: Mapping[str, Any], files: Collection[str]) -> Iterator[str]:
    for key, value in (item for table in tables_of(model) for item in table.items()):
        if key in (SCENARIO, "name"):
            continue
        if key.endswith("_file"):
            yield from (name for name in map(str, as_list(value)) if name not in files)
        else:
            yield from _imports(value)


def _without_recordings(sweep: Sweep) -> dict[str, Any]:
    """They may be a patient's, and a store is passed around. Their digests are kept."""
    keys = {key: value for key, value in sweep if key not in ("named_baselines", "folder")}
    keys["model"], keys["files"] = model, files = dict(sweep.model), dict(sweep.files)
    if SCENARIO in model:
        model[SCENARIO] = list(map(dict, model[SCENARIO]))
    for key, content in sweep.grid.model_class.file_keys.items():
        for table in tables_of(model) if content == "series" else ():
            for name in as_list(table.get(f"{key}_file", [])):
                files.pop(str(name), None)
            if table.get(key) is not None:
                table[key] = {"$object": f"the {key}"}
    return keys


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
