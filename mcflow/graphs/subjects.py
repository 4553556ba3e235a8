"""One file's graph as a task, and many such graphs as one cube."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from mcflow.errors import InputError
from mcflow.graphs.infer import coordinates, infer_graph
from mcflow.readers import read_series
from mcflow.readers.table import File, naming
from mcflow.statistics import pairs


def graph_of_file(path: File, reading: Mapping[str, Any], options: Mapping[str, Any]) -> xr.Dataset:
    series = read_series(path, **reading)
    with naming(path):
        return infer_graph(series, **options).assign(
            regions_in=np.array(series.attrs["regions_in"], object)
        )


def subject_names(paths: Sequence[File]) -> list[str]:
    """What tells the files apart: their paths below the common folder, without the suffixes."""
    full = [Path(path).absolute() for path in paths]
    if len(set(full)) < len(full):
        raise InputError(f"the file {max(full, key=full.count)} is given twice")
    root = os.path.commonpath([path.parent for path in full])
    below = [path.relative_to(root) for path in full]
    bare = [path.with_name(path.name.removesuffix(".gz")).with_suffix("") for path in below]
    return [path.as_posix() for path in (bare if len(set(bare)) == len(bare) else below)]


def stack(graphs: Mapping[str, xr.Dataset]) -> xr.Dataset:
    """Regions are matched by name; one that a subject lacks is untestable for that subject."""
    regions = list(dict.fromkeys(name for g in graphs.values() for name in g.indexes["region"]))
    first = next(iter(graphs))
    for subject, graph in graphs.items():
        theirs = graph.indexes["region"]
        by_position = list(theirs) == [str(k + 1) for k in range(len(theirs))]
        shared = theirs.isin(graphs[first].indexes["region"]).sum()
        if shared < 2 or (by_position and len(theirs) < len(regions)):
            other = first if shared < 2 else max(graphs, key=lambda s: graphs[s].sizes["region"])
            raise InputError(
                f"the {len(theirs)} regions of {subject} cannot be matched with the "
                f"{graphs[other].sizes['region']} of {other}; give the files the same names"
            )
    windows = max(graph.sizes.get("window", 0) for graph in graphs.values())
    aligned = [_aligned(graph, regions, windows) for graph in graphs.values()]
    cube = xr.concat(aligned, "subject", data_vars="all", coords="minimal", compat="override")
    return cube.assign_coords(subject=np.array(list(graphs), object), **coordinates(regions))


def _aligned(graph: xr.Dataset, regions: list[str], windows: int) -> xr.Dataset:
    d, theirs = graph.sizes["region"], graph.indexes["region"]
    graph = graph.drop_vars(["source", "target"])
    if graph.sizes.get("window", 0) < windows:
        graph = graph.assign_coords(window=range(graph.sizes["window"]))
        graph = graph.reindex(window=range(windows)).drop_vars("window")
    if list(theirs) == regions:
        return graph
    place = np.array([regions.index(name) for name in theirs])
    position = np.zeros((len(regions), len(regions)), int)
    position[pairs(len(regions))] = np.arange(m := len(regions) * (len(regions) - 1) // 2)
    sources, targets = pairs(d)
    graph = graph.assign_coords(edge=(position + position.T)[place[sources], place[targets]])
    absent = {"significant": False, "testable": False}
    return graph.reindex(edge=range(m), region=regions, fill_value=absent).drop_vars("edge")
