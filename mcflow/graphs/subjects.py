"""One subject's graph as a task, and many such graphs as one cube."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from mcflow.graphs.infer import coordinates, infer_graph
from mcflow.graphs.study import Study, Subject, common_regions
from mcflow.readers.table import naming
from mcflow.statistics import pairs


def graph_of(subject: Subject, study: Study, options: Mapping[str, Any]) -> xr.Dataset:
    runs, confounds = study.read(subject)
    options = {"encoding": study.reading.get("encoding"), **options}
    if options.get("censor") is not None:
        options["censor"] = [options["censor"]] * len(runs)
    with naming(runs[0].attrs["file"] if len(runs) == 1 else subject.name):
        graph = infer_graph(runs, confounds=confounds, **options)
    return graph.assign(regions_in=np.array(runs[0].attrs["regions_in"], object))


def stack(graphs: Mapping[str, xr.Dataset]) -> xr.Dataset:
    """Regions are matched by name; one that a subject lacks is untestable for that subject."""
    regions = common_regions(
        {name: list(graph.indexes["region"]) for name, graph in graphs.items()}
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
