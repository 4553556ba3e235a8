"""A picture of an inferred graph: its matrix, and its edges round a circle."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.path import Path

from mcflow.graphs import summary, to_matrix
from mcflow.plots.canvas import sheet

_MOST_LABELS = 120
_LONGEST_LABEL = 24
_MOST_CHORDS = 5000


def graph(result: xr.Dataset, figure: Figure | None = None) -> np.ndarray:
    """One subject's result from `infer_graph`."""
    r, edges = to_matrix(result).to_numpy(), to_matrix(result, edges_only=True).to_numpy()
    names = [_shortened(name) for name in result.indexes["region"]]
    text = {"fontsize": min(9, 380 / len(names)), "parse_math": False}
    names = names if len(names) <= _MOST_LABELS else []
    figure = sheet(figure, 13, 6.8)
    left, right = both = figure.subplots(1, 2)
    image = _matrix(left, r, edges, names, text)
    _circle(right, edges, result["testable"].to_numpy(), image, names, text)
    figure.colorbar(image, ax=left, shrink=0.6, label="r")
    figure.suptitle(summary(result), parse_math=False)
    return both


def _shortened(name: str) -> str:
    """Atlases put what tells regions apart at the end."""
    return name if len(name) <= _LONGEST_LABEL else f"…{name[1 - _LONGEST_LABEL :]}"


def _matrix(
    axes: Axes, r: np.ndarray, edges: np.ndarray, names: list[str], text: dict
) -> AxesImage:
    shown = np.where(np.tri(len(r), k=-1, dtype=bool), r, edges)
    limit = max(0.1, np.nanmax(np.abs(shown)))
    np.fill_diagonal(shown, np.nan)
    axes.set_facecolor("0.75")  # shows through the diagonal and the untestable pairs
    image = axes.imshow(shown, "RdBu_r", vmin=-limit, vmax=limit, interpolation="nearest")
    if names:
        axes.set_xticks(range(len(names)), names, rotation=90, **text)
        axes.set_yticks(range(len(names)), names, **text)
        axes.tick_params(length=0)
    axes.set_title("All pairs below the diagonal, edges above", fontsize=10)
    return image


def _circle(
    axes: Axes,
    edges: np.ndarray,
    is_testable: np.ndarray,
    colours: AxesImage,
    names: list[str],
    text: dict,
) -> None:
    angles = np.pi / 2 - 2 * np.pi * (np.arange(len(edges)) + 0.5) / len(edges)
    points = np.column_stack([np.cos(angles), np.sin(angles)])
    pairs = np.argwhere(np.triu(edges))
    drawn = pairs[np.argsort(np.abs(edges[*pairs.T]))[-_MOST_CHORDS:]]  # the strongest on top
    curve = [Path.MOVETO, Path.CURVE3, Path.CURVE3]
    chords = PathCollection(
        [Path([a, (a + b) / 5, b], curve) for a, b in points[drawn]],
        facecolors="none",
        edgecolors=colours.to_rgba(edges[*drawn.T]),
        linewidths=np.clip(15 / np.sqrt(len(drawn) + 1), 0.3, 1.8),
    )
    axes.add_collection(chords)
    fills = np.where(is_testable, "0.2", "white")
    axes.scatter(
        points[:, 0],
        points[:, 1],
        s=min(30, 1200 / len(points)),
        c=fills,
        edgecolors="0.2",
        zorder=2,
    )
    for name, (x, y), degrees in zip(names, 1.05 * points, np.degrees(angles), strict=False):
        side = (
            {"ha": "left", "rotation": degrees}
            if x > 0
            else {"ha": "right", "rotation": degrees + 180}
        )
        axes.text(x, y, name, va="center", rotation_mode="anchor", **side, **text)
    reach = 1.1 + 0.0035 * text["fontsize"] * max(map(len, names), default=0)
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    axes.set_axis_off()
    if len(drawn) < len(pairs):
        axes.set_title(f"The {len(drawn):,} strongest edges", fontsize=10)
