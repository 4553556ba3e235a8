"""Tables 6.2 and 6.3 of Roux (2018) for any recordings: the share of edges in sliding windows.

python workflows/graphs/windows.py POINTS SCALE RECORDING...
"""

import sys

import pandas as pd

from mcflow.runner.subjects import infer_graphs

SINGLE_STEP = ["bonferroni", "sidak", "romano_wolf", "maxt"]
STEP_DOWN = ["holm", "holm_sidak", "romano_wolf_stepdown", "maxt_stepdown"]

if __name__ == "__main__":
    window, scale, *files = sys.argv[1:]
    options = {"window": int(window), "windows": 20, "wavelet_scale": int(scale), "regressed": 0}
    table = {}
    for procedure in SINGLE_STEP + STEP_DOWN:
        cube = infer_graphs(files, procedure=procedure, **options)
        cells = zip(cube["window_mean"].values, cube["window_sd"].values, strict=True)
        table[procedure] = [f"{mean:.3f} ({sd:.3f})" for mean, sd in cells]
    print(pd.DataFrame(table, cube["subject"]).T)
