"""Connectivity graphs from recordings, with their false edges controlled (Roux 2018, 6.2)."""

from mcflow.graphs.atlas import with_atlas
from mcflow.graphs.example import example_recording
from mcflow.graphs.export import edge_table, strongest, summary, to_matrix, to_networkx
from mcflow.graphs.group import infer_group
from mcflow.graphs.infer import infer_graph
from mcflow.graphs.settings import GraphSettings

__all__ = [
    "GraphSettings",
    "edge_table",
    "example_recording",
    "infer_graph",
    "infer_group",
    "strongest",
    "summary",
    "to_matrix",
    "to_networkx",
    "with_atlas",
]
