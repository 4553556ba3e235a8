"""The results of the probe and of the search."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mcflow.plots.canvas import finish, grid, style, text


def candidates(table: pd.DataFrame, figure: Figure | None = None) -> Any:
    """Each candidate of a probe (`Probed.table`, or its candidates.csv) by its share of nulls.
    The confirmed leaders are large, with their intervals."""
    (axes,) = grid(1, figure)
    families = sorted(set(table["family"]))
    for place, family in enumerate(families):
        rows, look = table[table["family"] == family], style(place, families, linestyle="")
        share, is_leader = rows["m0"] / rows["m"], rows["stage"] == "confirm"
        axes.plot(share, rows["ratio"], markersize=2, alpha=0.4, rasterized=True, **look)
        leaders = rows[is_leader]
        drawn = axes.errorbar(
            share[is_leader], leaders["ratio"], 1.96 * leaders["se"], markersize=6, **look
        )
        drawn.lines[0].set_gid(text(family))
    axes.axhline(1, color="0.3", linewidth=1, linestyle="--", gid="FDR = alpha")
    return finish([axes], "share of true nulls, m0 / m", "FDR / alpha", "family")


def frontier(table: pd.DataFrame, figure: Figure | None = None) -> Any:
    """The smallest violating m against alpha, and the worst FDR / alpha against m, from a table
    of `goal` ("smallest_m" or "worst_ratio"), `alpha`, `m` and `ratio`."""
    left, right = grid(2, figure)
    smallest = table[table["goal"] == "smallest_m"].sort_values("alpha")
    left.plot(-np.log10(smallest["alpha"]), smallest["m"], "ko-", markersize=3.5, linewidth=1.3)
    left.set(
        xscale="log", yscale="log", xlabel="-log10(alpha)", ylabel="smallest violating m found"
    )
    worst = table[table["goal"] == "worst_ratio"].sort_values("m")
    levels = sorted(set(worst["alpha"]))
    for place, alpha in enumerate(levels):
        rows = worst[worst["alpha"] == alpha]
        right.plot(
            rows["m"], rows["ratio"], markersize=3.5, gid=text(alpha), **style(place, levels)
        )
    right.axhline(1, color="0.3", linewidth=1, linestyle="--")
    right.set(xscale="log", xlabel="m", ylabel="worst FDR / alpha found")
    return finish([left, right], "", "", "alpha")
