"""An atlas's table as coordinates along the regions: `label`, `network`, and `x`, `y` and `z`."""

import re
from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mcflow.errors import InputError
from mcflow.graphs.recording import is_numbered
from mcflow.inputs.types import Tabular
from mcflow.readers.records import column, column_named, read_records
from mcflow.readers.table import naming

_NAMES = "name", "region", "label", "roi name", "roi_name", "roi"
_CODES = "index", "roi label", "id", "code"
_NETWORKS = "network", "network_label", "system", "lobe"
_AXES = ("x", "y", "z"), ("r", "a", "s"), ("mni_x", "mni_y", "mni_z"), ("x.mni", "y.mni", "z.mni")
_SCHAEFER = re.compile(r"\d+Networks_[LR]H_([A-Za-z]+)_")


def with_atlas(graph: xr.Dataset, atlas: Tabular) -> xr.Dataset:
    """A `graph` with its regions' networks and positions, from the table or file `atlas`.

    Example:
        >>> graph = mcflow.infer_graph(mcflow.example_recording())
        >>> names = graph.region.values
        >>> atlas = pd.DataFrame({"name": names, "network": [n.split("_")[0] for n in names]})
        >>> mcflow.graphs.with_atlas(graph, atlas).network.values[0]
        'visual'
    """
    return graph.assign_coords(atlas_coordinates(atlas, list(graph.indexes["region"])))


def atlas_coordinates(atlas: Any, regions: Sequence[str]) -> dict[str, Any]:
    is_file = isinstance(atlas, str | PathLike)
    table = read_records(atlas) if is_file else pd.DataFrame(atlas)
    with naming(atlas if is_file else "atlas"):
        table = table.iloc[_rows(table, regions)]
        found: dict[str, Any] = {}
        if name := column_named(table, *_NAMES):
            found["label"] = table[name].fillna("").astype(str)
            in_names = found["label"].str.extract(_SCHAEFER)[0]
            found |= {"network": in_names} if in_names.notna().all() else {}
        if name := column_named(table, *_NETWORKS):
            found["network"] = table[name].astype(object).fillna("none").astype(str)
        for axes in _AXES:
            if all(column_named(table, axis) for axis in axes):
                found |= {
                    ours: _positions(table, theirs)
                    for ours, theirs in zip("xyz", axes, strict=True)
                }
                break
        if not found:
            raise InputError("an atlas needs a column 'name' or 'network', or 'x', 'y' and 'z'")
    return {
        name: ("region", cells.to_numpy(float if name in "xyz" else object))
        for name, cells in found.items()
    }


def _positions(table: pd.DataFrame, name: str) -> pd.Series:
    cells = column(table, name)
    if cells.dtype.kind not in "fiu" or not np.isfinite(cells).all():
        raise InputError(f"the column '{name}' must have a number for each region")
    return cells


def _rows(table: pd.DataFrame, regions: Sequence[str]) -> Any:
    """By name or by code. Regions that are only numbered take the rows in order."""
    wanted, closest = pd.Index(regions), list(regions)
    for name in filter(None, (column_named(table, key) for key in (*_NAMES, *_CODES))):
        keys = pd.Index(table[name].astype(str))
        if keys.is_unique and wanted.isin(keys).all():
            return keys.get_indexer(wanted)
        closest = min(closest, list(wanted.difference(keys, sort=False)) or closest, key=len)
    if is_numbered(regions) or not column_named(table, *_NAMES):
        if len(table) != len(regions):
            raise InputError(f"it has {len(table)} rows for {len(regions)} regions")
        return slice(None)
    raise InputError(f"it has no single row for the region '{closest[0]}'")
