"""Edges found in recordings, and the share of their surrogates that get a false edge.

python workflows/graphs/recordings.py RECORDING...
"""

import sys

import mcflow
from mcflow.readers import read_series

for path in sys.argv[1:]:
    series = read_series(path).drop(columns=["WM", "Vent", "Brain"], errors="ignore")
    for options in {}, {"regressed": 0}, {"regressed": 0, "whiten": False}, {"independent": True}:
        others = ["bonferroni", "sidak", "romano_wolf_stepdown", "bh"]
        graph = mcflow.infer_graph(series, beside=others, surrogates=200, **options)
        edges = graph["edges_by_procedure"].to_series().to_dict()
        print(path, options, edges, "null check", graph["null_fwer"].item())
