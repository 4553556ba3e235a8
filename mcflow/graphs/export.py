"""An inferred graph as a table, a matrix or a networkx graph."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from mcflow.errors import InputError, unknown
from mcflow.writers import for_xml

if TYPE_CHECKING:
    import networkx as nx

_COLUMNS = [
    "source",
    "target",
    "r",
    "statistic",
    "p",
    "p_adjusted",
    "significant",
    "stability",
    "n_effective",
]


def edge_table(graph: xr.Dataset) -> pd.DataFrame:
    """A `graph` with one row for each pair, and for each subject if there are several.

    Example:
        >>> graph = mcflow.infer_graph(mcflow.example_recording())
        >>> mcflow.graphs.edge_table(graph)["significant"].sum().item()
        26
    """
    columns = [name for name in _COLUMNS if name in graph]
    dims = [dim for dim in ("subject", "edge") if dim in graph.dims]
    return graph[columns].to_dataframe(dims).reset_index()[dims[:-1] + columns]


def to_matrix(graph: xr.Dataset, variable: str = "r", *, edges_only: bool = False) -> pd.DataFrame:
    """A symmetric matrix with the regions' names. The diagonal is 1 for r, and otherwise 0.

    Args:
        graph: Of one subject, or of a group.
        variable: Any that the pairs have.
        edges_only: Put 0 wherever there is no edge, which gives a weighted adjacency matrix.

    Example:
        >>> graph = mcflow.infer_graph(mcflow.example_recording())
        >>> mcflow.graphs.to_matrix(graph, "p_adjusted").shape
        (20, 20)
    """
    graph = _of_one_subject(graph)
    known = [str(name) for name in graph.data_vars if graph[name].dims == ("edge",)]
    if variable not in known:
        raise unknown("variable", variable, known)
    regions, values = graph.indexes["region"], graph[variable].to_numpy()
    shown = graph["significant"].to_numpy() if edges_only else slice(None)
    sources, targets = (
        regions.get_indexer(graph[end].to_index())[shown] for end in ("source", "target")
    )
    matrix = np.zeros((len(regions), len(regions)), values.dtype)
    matrix[sources, targets] = matrix[targets, sources] = values[shown]
    np.fill_diagonal(matrix, variable == "r" and not edges_only)
    return pd.DataFrame(matrix, regions, regions.rename(None))


def to_networkx(graph: xr.Dataset) -> "nx.Graph":
    """A `graph` with every region as a node, and its edges with their results.

    Example:
        >>> graph = mcflow.infer_graph(mcflow.example_recording())
        >>> mcflow.graphs.to_networkx(graph).number_of_edges()
        26
    """
    import networkx as nx  # slow to import, and most runs do without

    graph = _of_one_subject(graph)
    network = nx.Graph(**{key: for_xml(value) for key, value in graph.attrs.items()})
    for region, is_testable in zip(graph.indexes["region"], graph["testable"].values, strict=True):
        network.add_node(for_xml(region), testable=bool(is_testable))
    for name in {"label", "network", "x", "y", "z"} & set(graph.coords):
        values = map(for_xml, graph[name].values.tolist())
        nx.set_node_attributes(network, dict(zip(network, values, strict=True)), name)
    table = edge_table(graph).query("significant").drop(columns="significant")
    network.add_edges_from(
        (for_xml(row.pop("source")), for_xml(row.pop("target")), row)
        for row in table.to_dict("records")
    )
    return network


def summary(graph: xr.Dataset) -> str:
    """One line about a `graph`: what was found, and how.

    Example:
        >>> graph = mcflow.infer_graph(mcflow.example_recording())
        >>> mcflow.graphs.summary(graph).partition(":")[0]
        '26 edges among 190 pairs'
    """
    graph = _of_one_subject(graph)
    how = ["{procedure} at alpha = {alpha:g}", "{correlation} correlations"]
    how.append("{contrast}" if "contrast" in graph.attrs else "{rows} rows")
    how += ["one-sided"] * ("sided" in graph.attrs)
    if "wavelet_scale" in graph.attrs:
        band = " ({low_hz:.3g} to {high_hz:.3g} Hz)" if "low_hz" in graph.attrs else ""
        how.append("wavelet scale {wavelet_scale}" + band)
    found = f"{int(graph['edges']):,} edges among {int(graph['tests']):,} pairs"
    return f"{found}: {', '.join(how).format_map(graph.attrs)}"


def overall(graph: xr.Dataset) -> pd.DataFrame:
    """A row for each subject, of the variables that have one value for it."""
    single = graph.drop_dims(["edge", "region", "window", "procedure", "level"], errors="ignore")
    single["regions"] = graph["testable"].sum("region")
    single["n_effective"] = graph["n_effective"].median("edge").round(1)
    for name in graph.indexes.get("procedure", [])[1:]:
        single[f"edges_{name}"] = graph["edges_by_procedure"].sel(procedure=name, drop=True)
    if "subject" in single.dims:
        return single.to_dataframe().reset_index()
    return single.drop_vars("subject", errors="ignore").expand_dims("subject").to_dataframe()


def strongest(graph: xr.Dataset, counts: int | Sequence[int]) -> pd.DataFrame:
    """For each k of `counts`, how many of a `graph`'s k strongest pairs are edges.

    Studies often keep a fixed number of edges. Those that are not `detected` may be noise
    (Roux 2018, 6.2.3).

    Example:
        >>> graph = mcflow.infer_graph(mcflow.example_recording())
        >>> mcflow.graphs.strongest(graph, [10, 50])["detected"].tolist()
        [10, 26]
    """
    graph, rows = _of_one_subject(graph), []
    for k in np.atleast_1d(counts).tolist():
        chosen = graph.isel(edge=strongest_pairs(graph, k))
        rows.append((k, int(chosen["significant"].sum()), float(abs(chosen["r"]).min())))
    return pd.DataFrame(rows, columns=["k", "detected", "least_r"])


def strongest_pairs(graph: xr.Dataset, k: int) -> np.ndarray:
    if not isinstance(k, int) or not 1 <= k <= graph["tests"]:
        raise InputError(f"strongest = {k}: it must be from 1 to the {int(graph['tests']):,} pairs")
    r = graph["r"].to_numpy()
    return np.argsort(-(r if "sided" in graph.attrs else np.abs(r)), kind="stable")[:k]


def _of_one_subject(graph: xr.Dataset) -> xr.Dataset:
    if "subject" in graph.dims:
        raise InputError("this holds several subjects; pick one with .sel(subject=...)")
    return graph
