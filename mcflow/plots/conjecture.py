"""The results of the probe and of the search."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mcflow.plots.canvas import Given, Panels, sheet, style, text, theirs

_MOST_SHOWN = 50


def candidates(
    table: pd.DataFrame, figure: Figure | None = None, rate: str = "FDR", *, ax: Axes | None = None
) -> Axes:
    """Each candidate of a probe by its share of nulls. The leaders are large, with their intervals.

    Args:
        table: `Probed.table`, or the probe's candidates.csv.
        figure: An empty figure to draw on.
        rate: What to call the error rate.
        ax: Your own axes.

    Example:
        >>> probed = mcflow.probe(candidates=4, leaders=1, m=3, families="lkj")
        >>> mcflow.plots.candidates(probed.table).get_ylabel()
        'FDR / alpha'
    """
    (axes,) = (panels := Panels.of(1, figure, ax)).every
    families = sorted(set(table["family"]))
    for place, family in enumerate(families):
        rows, look = table[table["family"] == family], style(place, families, linestyle="")
        share, is_leader = rows["m0"] / rows["m"], rows["stage"] == "confirm"
        axes.plot(share, rows["ratio"], markersize=2, alpha=0.4, rasterized=True, **look)
        leaders = rows[is_leader]
        drawn = axes.errorbar(
            share[is_leader], leaders["ratio"], 1.96 * leaders["se"], markersize=6, **look
        )
        drawn.lines[0].set(gid=text(family), label=text(family))
    axes.axhline(1, color="0.3", linewidth=1, linestyle="--", gid="level", label=f"{rate} = alpha")
    panels.label("share of true nulls, m0 / m", f"{rate} / alpha")
    panels.legend("family")
    return axes


def frontier(table: pd.DataFrame, figure: Figure | None = None, *, ax: Given = None) -> np.ndarray:
    """The smallest violating m against alpha, and the worst FDR / alpha against m.

    Args:
        table: It has the columns `goal` ("smallest_m" or "worst_ratio"), `alpha`, `m` and `ratio`.
        figure: An empty figure to draw on.
        ax: Two axes of your own.

    Example:
        >>> rows = {"goal": ["smallest_m", "worst_ratio"], "alpha": 0.05, "m": 227, "ratio": 1.0001}
        >>> len(mcflow.plots.frontier(pd.DataFrame(rows)))
        2
    """
    left, right = (panels := Panels.of(2, figure, ax)).every
    smallest = table[table["goal"] == "smallest_m"].sort_values("alpha")
    left.plot(-np.log10(smallest["alpha"]), smallest["m"], "ko-", markersize=3.5, linewidth=1.3)
    left.set(
        xscale="log", yscale="log", xlabel="-log10(alpha)", ylabel="smallest violating m found"
    )
    worst = table[table["goal"] == "worst_ratio"].sort_values("m")
    levels = sorted(set(worst["alpha"]))
    for place, alpha in enumerate(levels):
        rows = worst[worst["alpha"] == alpha]
        look = style(place, levels, markersize=3.5, gid=text(alpha), label=text(alpha))
        right.plot(rows["m"], rows["ratio"], **look)
    right.axhline(1, color="0.3", linewidth=1, linestyle="--")
    right.set(xscale="log", xlabel="m", ylabel="worst FDR / alpha found")
    panels.legend("alpha")
    return np.array(panels.every)


def worst_case(found: Any, figure: Figure | None = None, *, ax: Given = None) -> np.ndarray:
    """A procedure's worst case: the correlations, the means, and how the rate depends on them.

    Args:
        found: What `mcflow.search` returned.
        figure: An empty figure to draw on.
        ax: Three axes of your own.

    Example:
        >>> found = mcflow.search(2, 0.05, procedure="closed_bh", seconds=0.2, workers=1)
        >>> [axes.get_title() for axes in mcflow.plots.worst_case(found)]
        ['Correlations', 'Means', 'FDR / alpha']
    """
    groups, profile, rate = found.groups, found.profile(), found.rate.upper()
    left, middle, right = every = theirs(ax, figure, 3) or sheet(figure, 11, 3.7).subplots(1, 3)
    block = np.repeat(np.arange(len(groups.sizes)), groups.sizes.clip(max=_MOST_SHOWN))
    sigma = (groups.loadings @ groups.loadings.T)[np.ix_(block, block)]
    np.fill_diagonal(sigma, 1)
    edges = 0.5, len(block) + 0.5, len(block) + 0.5, 0.5
    left.figure.colorbar(left.imshow(sigma, "RdBu_r", vmin=-1, vmax=1, extent=edges), ax=left)
    label = "test" + f", at most {_MOST_SHOWN} of a block" * (len(block) < groups.m)
    left.set(title="Correlations", xlabel=label)
    places, kinds = np.arange(1, len(block) + 1), ["null", "signal"]
    for kind, is_shown in enumerate([groups.is_null[block], ~groups.is_null[block]]):
        look = style(kind, kinds, linestyle="", markersize=5)
        middle.plot(places[is_shown], groups.means[block][is_shown], label=kinds[kind], **look)
    middle.set(title="Means", xlabel=label, xlim=edges[:2])
    middle.set_ylim(min(groups.means.min(), 0) - 0.5, groups.means.max() + 2)
    middle.legend(frameon=False, loc="upper left", ncols=2)
    for axis in left.xaxis, left.yaxis, middle.xaxis:
        axis.set_major_locator(MaxNLocator(6, integer=True))
    x, ratio, margin = profile.index, profile["ratio"], 1.96 * profile["se"]
    (line,) = right.plot(x, ratio, **style(0, ["ratio"], marker=""))
    right.fill_between(x, ratio - margin, ratio + margin, color=line.get_color(), alpha=0.2, lw=0)
    right.plot(1, found.ratio, "o", color=line.get_color())
    right.axhline(1, color="0.3", linewidth=1, linestyle="--")
    right.set(title=f"{rate} / alpha", xlabel=profile.index.name)
    for axes in middle, right:
        axes.spines[["top", "right"]].set_visible(False)
    if ax is None:
        left.figure.suptitle(text(found.headline), fontsize=11)
    return np.array(every)
