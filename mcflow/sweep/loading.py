"""The entrance of a spec: its files are read, and its plug-ins captured, as they are now."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mcflow.errors import InputError
from mcflow.inputs.paths import checked_path
from mcflow.inputs.record import Record, as_list
from mcflow.inputs.toml import check_plain, read_toml
from mcflow.pi0 import ESTIMATORS
from mcflow.plugins.plugin import Capture, is_plugin_name
from mcflow.procedures import PROCEDURES
from mcflow.sweep.axes import depth
from mcflow.sweep.grid import DEFAULT_KIND, SCENARIO, file_keys, model_class
from mcflow.sweep.options import expanded


def read_keys(spec: object) -> tuple[dict[str, Any], Path]:
    """The keys as they were given, and where to look for what they name."""
    if isinstance(spec, str | os.PathLike):
        keys = read_toml(spec)
        for key in keys.keys() & {"files", "folder", "named_baselines"}:
            raise InputError(f"unknown key '{key}'")
        return keys, checked_path(spec).parent
    if not isinstance(spec, Record | Mapping):
        raise InputError(f"a spec is a path, a dict or a Sweep, not {type(spec).__name__}")
    return check_plain(dict(spec)), Path()


def resolved(keys: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    keys, capture = dict(keys), Capture(folder)
    for key in keys.keys() & {"procedures", "estimators"}:
        keys[key] = capture.entry(as_list(keys[key]), key.removesuffix("s"))
    if isinstance(keys.get("metrics"), Record | Mapping):
        metrics = keys["metrics"] = dict(keys["metrics"])
        metrics["custom"] = capture.entry(as_list(metrics.get("custom", ())), "metric")
        given, known = metrics.get("baseline"), keys.get("named_baselines", {})
        names = filter(is_plugin_name, given.values() if isinstance(given, Mapping) else [given])
        labels = {entry.get("label") for entry in keys.get("procedures", ()) if type(entry) is dict}
        keys["named_baselines"] = {
            name: capture.entry(known.get(name, name), "procedure")
            for name in names
            if name not in labels
        }
    if isinstance(keys.get("model"), Mapping):
        keys["model"] = model = dict(keys["model"])
        if "kind" in model:
            model["kind"] = capture.entry(model["kind"], "model kind")
        kind = model_class(model.get("kind", DEFAULT_KIND))
        if SCENARIO in keys:
            model[SCENARIO] = keys.pop(SCENARIO)
        if SCENARIO in model:
            model[SCENARIO] = [
                dict(one) if isinstance(one, Mapping) else one for one in as_list(model[SCENARIO])
            ]
        for table in tables_of(model):
            for key in table.keys() - {"kind", SCENARIO}:
                take = capture.entry if key in kind.catalogues else capture.value
                table[key] = take(_plain_arrays(table[key]), key)
        sizes = _sizes(model)
        for key, catalogue in ("procedures", PROCEDURES), ("estimators", ESTIMATORS):
            keys |= {key: expanded(keys[key], catalogue, sizes)} if key in keys else {}
        if isinstance(known := keys.get("files", {}), Mapping):
            keys["files"] = _read_files(model, file_keys(kind), folder, known)
            keys["folder"] = keys.get("folder") or folder.absolute()
    return keys


def tables_of(model: Mapping[str, Any]) -> list[Any]:
    """The model's own keys, and each scenario's."""
    return [model, *(one for one in as_list(model.get(SCENARIO, [])) if isinstance(one, Mapping))]


def _sizes(model: Mapping[str, Any]) -> list[Any]:
    """The values of m, as far as the keys show them."""
    sizes = []
    for table in tables_of(model):
        sizes += as_list(table.get("m", []))
        sizes += [
            len(table[key])
            for key, rank in (("mean", 1), ("covariance", 2))
            if depth(table.get(key)) == rank
        ]
    return sizes


def _plain_arrays(value: Any) -> Any:
    """A DataFrame among a model's keys is a matrix, and no plug-in."""
    if type(value) in (list, tuple):
        return type(value)(map(_plain_arrays, value))
    is_foreign = hasattr(value, "__array__") and not isinstance(value, np.ndarray | np.generic)
    return np.asarray(value) if is_foreign else value


def _read_files(
    model: Mapping[str, Any], contents: Mapping[str, str], folder: Path, known: Mapping[str, Any]
) -> dict[str, Any]:
    files = dict(known)
    for key, content in contents.items():
        named = {str(name) for table in tables_of(model) for name in as_list(table.get(key, []))}
        for name in named - files.keys():
            from mcflow import readers
            from mcflow.readers.table import naming, read_numbers

            path = checked_path(name, folder)
            if content == "table":
                with naming(path):
                    files[name] = read_numbers(path).to_numpy()
            else:
                files[name] = np.asarray(
                    (readers.read_series if content == "series" else readers.read_matrix)(path)
                )
    return files
