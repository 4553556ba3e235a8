"""A graph on its regions' anatomical positions (Roux 2018, Figure 6.11)."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from mcflow.arrays import Ints
from mcflow.errors import InputError
from mcflow.graphs.export import strongest_pairs, summary
from mcflow.plots.canvas import Given, sheet, text, theirs
from mcflow.plots.regions import Regions
from mcflow.statistics import pairs

MOST_DRAWN = 300
POSITIVE, NEGATIVE, UNDETECTED = "#B2182B", "#2166AC", "0.6"
_VIEWS = {"From above": ("x", "y"), "From the right": ("y", "z"), "From behind": ("x", "z")}


def anatomy(
    result: xr.Dataset,
    figure: Figure | None = None,
    *,
    strongest: Sequence[int] = (),
    long: float | None = None,
    ax: Given = None,
) -> np.ndarray:
    """A graph on its regions' positions, in three views. Positive edges are red, others blue.

    Args:
        result: A graph whose atlas has the columns x, y and z.
        figure: An empty figure to draw on.
        strongest: For each k, draw the k strongest pairs from above, grey where not detected.
        long: A length in the atlas's units. Edges are then red if shorter, and blue if longer.
        ax: Your own axes, one for each view. They get no legend.

    Example:
        >>> recording = mcflow.example_recording()
        >>> places = np.random.default_rng(0).normal(size=(20, 3))
        >>> atlas = pd.DataFrame(places, columns=["x", "y", "z"]).assign(region=recording.columns)
        >>> len(mcflow.plots.anatomy(mcflow.infer_graph(recording, atlas=atlas)))
        3
    """
    title = summary(result)
    if "x" not in result.coords:
        raise InputError("this graph has no positions; give an atlas with columns x, y and z")
    regions = Regions.of(result)
    if len(strongest):
        chosen = [strongest_pairs(result, k) for k in np.asarray(strongest).tolist()]
        found = [int(result["significant"][some].sum()) for some in chosen]
        panels = [
            (f"The {len(some):,} strongest: {count:,} detected", ("x", "y"), some)
            for some, count in zip(chosen, found, strict=True)
        ]
    else:
        drawn, note = edges_to_draw(result)
        panels, title = [(*view, drawn) for view in _VIEWS.items()], f"{title}\n{note}".strip()
    spans = [np.ptp(result[plane[0]].values) + 1e-9 for _, plane, _ in panels]
    if not (every := theirs(ax, figure, len(panels))):
        figure = sheet(figure, max(3.7 * len(panels), 8), 5.2)
        every = list(figure.subplots(1, len(panels), squeeze=False, width_ratios=spans)[0])
    for axes, (name, plane, some) in zip(every, panels, strict=True):
        draw_view(axes, result, regions, plane, some, long)
        axes.set_title(name, fontsize=10)
    if figure is None:
        return np.array(every)
    kinds = ("positive", "negative") if long is None else (f"shorter than {long:g}", "longer")
    keys = [
        Line2D([], [], color=c, label=k) for k, c in zip(kinds, (POSITIVE, NEGATIVE), strict=True)
    ]
    keys += [Line2D([], [], color=UNDETECTED, label="not detected")] * bool(len(strongest))
    colours = regions.colours[regions.order[regions.edges[:-1]]]
    patches = [
        Patch(color=c, label=f" {text(n)}") for n, c in zip(regions.networks, colours, strict=False)
    ]
    figure.legend(
        handles=keys + patches,
        loc="outside lower center",
        ncols=10,
        frameon=False,
        fontsize=8,
        columnspacing=1,
        handletextpad=0.4,
    )
    figure.suptitle(title, parse_math=False, fontsize=11)
    return np.array(every)


def edges_to_draw(result: xr.Dataset) -> tuple[Ints, str]:
    """More lines than `MOST_DRAWN` hide each other."""
    edges = np.flatnonzero(result["significant"])
    drawn = edges[np.argsort(-np.abs(result["r"].values[edges]), kind="stable")[:MOST_DRAWN]]
    return drawn, f"The {len(drawn):,} strongest of {len(edges):,} edges" * (
        len(drawn) < len(edges)
    )


def draw_view(
    axes: Axes,
    result: xr.Dataset,
    regions: Regions,
    plane: Sequence[str],
    drawn: Ints,
    long: float | None = None,
) -> None:
    drawn = drawn[::-1]  # the strongest on top
    ends = np.transpose(pairs(result.sizes["region"]))[drawn]
    points = np.column_stack([result[axis] for axis in plane])
    is_red = result["r"].values[drawn] > 0
    if long is not None:
        space = np.column_stack([result[axis] for axis in "xyz"])
        is_red = np.linalg.norm(space[ends[:, 0]] - space[ends[:, 1]], axis=1) < long
    colours = np.where(
        result["significant"][drawn], np.where(is_red, POSITIVE, NEGATIVE), UNDETECTED
    )
    width = np.clip(10 / np.sqrt(len(drawn) + 1), 0.5, 1.5)
    axes.add_collection(
        LineCollection(list(points[ends]), colors=colours.tolist(), linewidths=width, alpha=0.65)
    )
    fills = np.where(result["testable"].values[:, None], regions.colours, 1.0)
    size = np.clip(2500 / len(points), 9, 45)
    axes.scatter(
        points[:, 0], points[:, 1], s=size, c=fills, edgecolors="0.15", linewidths=0.3, zorder=3
    )
    axes.set_aspect("equal")
    axes.margins(0.05)
    axes.set_axis_off()
    for at, side in zip((0, 1), "LR" if plane[0] == "x" else "PA", strict=True):
        axes.text(
            at, 0.02, side, transform=axes.transAxes, ha="right" if at else "left", color="0.35"
        )
