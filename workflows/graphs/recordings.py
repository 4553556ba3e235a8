"""Edges found in recordings, and the share of their surrogates that get a false edge.

python workflows/graphs/recordings.py RECORDING...
"""

import sys

import mcflow
from mcflow.readers import read_series

for path in sys.argv[1:]:
    series = read_series(path).drop(columns=["WM", "Vent", "Brain"], errors="ignore")
    for independent in False, True:
        edges = {
            name: mcflow.infer_graph(series, 0.05, name, independent=independent)["edges"].item()
            for name in ["bonferroni", "sidak", "holm", "romano_wolf_stepdown", "bh"]
        }
        check = mcflow.infer_graph(series, independent=independent, surrogates=200)
        print(path, f"{independent=}", edges, "null check", check["null_fwer"].item())
