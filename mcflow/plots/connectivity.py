"""Pictures of inferred graphs: one subject's matrix and edges, and the subjects side by side."""

from dataclasses import replace
from itertools import pairwise
from typing import cast

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator
from scipy.cluster import hierarchy

from mcflow.cube.naming import usual_name
from mcflow.errors import InputError
from mcflow.graphs import summary, to_matrix
from mcflow.plots.canvas import Given, Panels, sheet, style, text, theirs
from mcflow.plots.positions import NEGATIVE, POSITIVE, draw_view, edges_to_draw
from mcflow.plots.regions import Regions, short_labels
from mcflow.statistics import pairs

_MOST_LABELS = 60
"""Beyond this many, the networks are named, or some of the regions."""


def graph(result: xr.Dataset, figure: Figure | None = None, *, ax: Given = None) -> np.ndarray:
    """One graph's matrix, and its edges: on the atlas's positions, or else round a circle.

    Args:
        result: What `infer_graph` or `infer_group` returned.
        figure: An empty figure to draw on.
        ax: Two axes of your own.

    Example:
        >>> matrix, circle = mcflow.plots.graph(mcflow.infer_graph(mcflow.example_recording()))
        >>> matrix.images[0].get_size()
        (20, 20)
    """
    title, regions = summary(result), Regions.of(result)
    left, right = theirs(ax, figure, 2) or _halves(sheet(figure, 13, 7), title)
    image = _matrix(left, result, regions)
    drawn, note = edges_to_draw(result)
    if "x" in result.coords:
        draw_view(right, result, regions, "xy", drawn)
    else:
        _circle(right, result, regions, drawn)
    right.set_title(note or "Edges: red if positive, blue if negative", fontsize=10)
    label = "difference in r" if "level" in result.dims else "r"
    left.figure.colorbar(image, ax=left, shrink=0.5, label=label)
    return np.array([left, right])


def _halves(figure: Figure, title: str) -> list[Axes]:
    figure.set_layout_engine("constrained", rect=(0.01, 0.03, 0.98, 0.97))
    figure.suptitle(title, parse_math=False, fontsize=11)
    halves = figure.subfigures(1, 2, squeeze=False, width_ratios=[8, 7])[0]
    return [half.subplots() for half in halves]


def subjects(cube: xr.Dataset, figure: Figure | None = None, *, ax: Axes | None = None) -> Axes:
    """The share of pairs that are edges, by subject and procedure (Roux 2018, Figure 6.9).

    Args:
        cube: What `infer_graphs` returned.
        figure: An empty figure to draw on.
        ax: Your own axes.

    Example:
        >>> mcflow.example_recording().to_csv("ann.csv", index=False)
        >>> cube = mcflow.infer_graphs(["ann.csv"], beside=["bh"])
        >>> [line.get_label() for line in mcflow.plots.subjects(cube).lines]
        ['Holm', 'BH']
    """
    if "subject" not in cube.dims:
        raise InputError("this is one graph; `infer_graphs` gives a cube of subjects")
    alone = cube["edges"].expand_dims(procedure=[cube.attrs["procedure"]])
    shares = (cube.get("edges_by_procedure", alone) / cube["tests"]).transpose("procedure", ...)
    count, names = cube.sizes["subject"], shares["procedure"].values.tolist()
    (axes,) = (panels := Panels.of(1, figure, ax)).every
    if ax is None:
        sheet(cast(Figure, axes.figure), np.clip(3 + 0.3 * count, 6.4, 13), 4.2)
    for place, name in enumerate(names):
        at = np.arange(count) + 0.6 * ((place + 0.5) / len(names) - 0.5)
        look = style(place, names, linestyle="none", markersize=5 if count <= 40 else 3)
        look |= {"gid": text(name), "label": text(usual_name("procedure", name))}
        axes.plot(at, shares[place], clip_on=False, **look)
    shown = np.arange(0, count, -(-count // _MOST_LABELS))
    labels = np.array(short_labels(list(map(str, cube["subject"].values))))[shown]
    axes.set_xticks(shown, labels, rotation=90, fontsize=8, parse_math=False)
    axes.set_ylim(bottom=0)
    panels.label("subject", "share of pairs that are edges")
    panels.legend()
    return axes


def _names(regions: Regions) -> tuple[np.ndarray, np.ndarray, dict]:
    """The places in `regions.order` to name, their names, and the font."""
    d = len(regions.order)
    font = {"fontsize": min(8, 270 / d) if d <= _MOST_LABELS else 8, "parse_math": False}
    if d <= _MOST_LABELS:
        return np.arange(d), regions.labels[regions.order], font
    if regions.networks:
        middles, last = (regions.edges[:-1] + regions.edges[1:] - 1) / 2, -np.inf
        for k, middle in enumerate(middles):  # small networks' names would overlap
            last = middles[k] = max(middle, last + d / 42)
        return middles.clip(max=d - 1), np.array(regions.networks), font
    counts = np.array(MaxNLocator(30, integer=True, steps=[1, 2, 5, 10]).tick_values(0, d))
    places = np.clip(counts[counts <= d], 1, d).astype(int) - 1
    return places, regions.labels[places], font | {"fontsize": 7}


def _matrix(axes: Axes, result: xr.Dataset, regions: Regions) -> AxesImage:
    order, d = np.ix_(regions.order, regions.order), len(regions.order)
    r, edges = (to_matrix(result, edges_only=only).to_numpy()[order] for only in (False, True))
    shown = np.where(np.tri(d, k=-1, dtype=bool), r, edges)
    np.fill_diagonal(shown, np.nan)
    limit = max(0.1, np.nanquantile(np.abs(shown), 1 if d <= _MOST_LABELS else 0.999))
    axes.set_facecolor("0.75")  # shows through the diagonal and the untestable pairs
    image = axes.imshow(
        shown,
        "RdBu_r",
        vmin=-limit,
        vmax=limit,
        interpolation="none" if d <= 500 else "antialiased",
    )
    places, names, font = _names(regions)
    axes.set_xticks(places, names, rotation=90, **font)
    axes.set_yticks(places, names, **font)
    axes.tick_params(
        length=2 * (d > _MOST_LABELS and not regions.networks), pad=9 if regions.networks else 2
    )
    for start, stop in pairwise(regions.edges - 0.5) if regions.networks else ():
        strip = {
            "color": regions.colours[regions.order[round(start + 0.5)]],
            "clip_on": False,
            "linewidth": 0,
        }
        axes.axhspan(start, stop, -0.02, -0.004, **strip)
        axes.axvspan(start, stop, -0.02, -0.004, **strip)
        axes.axhline(stop, color="0.2", linewidth=0.4)
        axes.axvline(stop, color="0.2", linewidth=0.4)
    axes.set(xlim=(-0.5, d - 0.5), ylim=(d - 0.5, -0.5))
    axes.set_title("All pairs below the diagonal, edges above", fontsize=10)
    return image


def _circle(axes: Axes, result: xr.Dataset, regions: Regions, drawn: np.ndarray) -> None:
    d, ends = len(regions.order), np.transpose(pairs(len(regions.order)))[drawn[::-1]]
    if not regions.networks:  # linked regions side by side, or their edges would all cross
        tree = hierarchy.linkage(2 - np.nan_to_num(result["r"].values), "average")
        regions = replace(regions, order=hierarchy.leaves_list(tree))

    def point(places: np.ndarray) -> np.ndarray:
        angles = 2 * np.pi * (places + 0.5) / d
        return np.column_stack([np.sin(angles), np.cos(angles)])

    points, drawn = point(np.argsort(regions.order)), drawn[::-1]  # the strongest on top
    curves = [
        # Neighbours are joined near the rim, which leaves the middle to the long edges.
        Path(
            [a, (a + b) / 2 * (0.15 + 0.7 * ((1 + a @ b) / 2) ** 8), b],
            [Path.MOVETO, Path.CURVE3, Path.CURVE3],
        )
        for a, b in points[ends]
    ]
    colours = np.where(result["r"].values[drawn] > 0, POSITIVE, NEGATIVE).tolist()
    width = np.clip(10 / np.sqrt(len(drawn) + 1), 0.5, 1.6)
    axes.add_collection(
        PathCollection(curves, facecolors="none", edgecolors=colours, linewidths=width, alpha=0.6)
    )
    fills = np.where(result["testable"].values[:, None], regions.colours, 1.0)
    axes.scatter(
        points[:, 0],
        points[:, 1],
        s=np.clip(2000 / d, 4, 30),
        c=fills,
        edgecolors=regions.colours.tolist(),
        linewidths=0.5,
        zorder=2,
    )
    places, names, font = _names(regions)
    if d > _MOST_LABELS and not regions.networks:
        places = _hubs(np.bincount(ends.ravel(), minlength=d)[regions.order])
        names = regions.labels[regions.order[places]]
    for name, (x, y) in zip(names, 1.05 * point(places), strict=True):
        turn = np.degrees(np.arctan2(y, x)) + 180 * (x <= 0)
        axes.text(
            x,
            y,
            name,
            ha="left" if x > 0 else "right",
            va="center",
            rotation=turn,
            rotation_mode="anchor",
            in_layout=False,
            **font,
        )
    reach = 1.08 / (1 - 0.0029 * font["fontsize"] * max(map(len, names), default=0))
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    axes.set_axis_off()


def _hubs(degrees: np.ndarray) -> np.ndarray:
    """The places round a circle with the most edges, far enough apart to be named."""
    d, chosen = len(degrees), np.zeros(0, int)
    for place in np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)]:
        if (np.minimum((chosen - place) % d, (place - chosen) % d) > d / _MOST_LABELS).all():
            chosen = np.append(chosen, place)
    return chosen
