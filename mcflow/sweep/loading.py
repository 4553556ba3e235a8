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
from mcflow.plugins.plugin import Capture, is_plugin_name
from mcflow.sweep.grid import DEFAULT_KIND, file_keys, model_class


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
        for key in model.keys() - {"kind"}:
            take = capture.entry if key in kind.catalogues else capture.value
            model[key] = take(_plain_arrays(model[key]), key)
        if isinstance(known := keys.get("files", {}), Mapping):
            keys["files"] = _read_files(model, file_keys(kind), folder, known)
            keys["folder"] = keys.get("folder") or folder.absolute()
    return keys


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
        for name in set(map(str, as_list(model.get(key, [])))) - files.keys():
            from mcflow import readers

            read = readers.read_series if content == "series" else readers.read_matrix
            files[name] = np.asarray(read(checked_path(name, folder)))
    return files
