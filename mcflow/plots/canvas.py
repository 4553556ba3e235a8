"""What the plots share: panels, colours and labels."""

import math
from collections.abc import Hashable, Sequence
from itertools import product
from typing import Any

import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mcflow.cube.queries.tables import metric_of
from mcflow.errors import InputError, unknown

# Okabe and Ito's colours, less yellow. Markers and dashes tell lines apart without them.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^Dv"
DASHES = ("-", "--", "-.")
MOST_PANELS = 36


def text(value: Any) -> str:
    """A user's label, which matplotlib must not read as mathematics."""
    return f"{value:g}" if isinstance(value, float) else str(value).replace("$", r"\$")


def title(cube: xr.Dataset, name: str) -> str:
    return text(metric_of(cube, name).title or name)


def style(place: int, labels: Sequence[Any], **changes: Any) -> dict[str, Any]:
    return _style(place, labels) | changes


def _style(place: int, labels: Sequence[Any]) -> dict[str, Any]:
    if len(labels) > len(COLOURS) and not isinstance(labels[0], str):
        return {"color": mpl.colormaps["viridis"](0.9 * place / (len(labels) - 1)), "marker": "."}
    return {
        "color": COLOURS[place % len(COLOURS)],
        "marker": MARKERS[place % len(MARKERS)],
        "linestyle": DASHES[place // len(COLOURS) % len(DASHES)],
    }


def sheet(figure: Figure | None, width: float, height: float) -> Figure:
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set_layout_engine("constrained")
    figure.set_size_inches(width, height)
    return figure


def grid(count: int, figure: Figure | None, columns: int = 3, **sharing: Any) -> list[Axes]:
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = sheet(figure, max(3.3 * columns + 1.7, 6.4), max(2.6 * rows + 0.5, 3.6))
    every = figure.subplots(rows, columns, squeeze=False, **sharing).ravel().tolist()
    for place in range(count, len(every)):
        every[place].remove()
        every[place - columns].tick_params(labelbottom=True)
    for axes in every[:count]:
        axes.spines[["top", "right"]].set_visible(False)
    return every[:count]


def panels(
    values: xr.DataArray, shown: Sequence[Hashable], figure: Figure | None, **sharing: Any
) -> list[tuple[Axes, dict[Hashable, int]]]:
    """A titled panel for each combination of the dimensions not `shown`, with its position."""
    for name in shown:
        if name is not None and name not in values.dims:
            raise unknown("axis", name, map(str, values.dims))
    rest = {name: size for name, size in values.sizes.items() if name not in shown}
    if (count := math.prod(rest.values())) > MOST_PANELS:
        names = ", ".join(str(name) for name in rest if rest[name] > 1)
        raise InputError(f"that is {count:,} panels; first select from {names}")
    sizes = [size for size in rest.values() if size > 1]
    columns = sizes[-1] if len(sizes) > 1 and sizes[-1] <= 4 else 2 if count == 4 else 3
    found = []
    for axes, places in zip(
        grid(count, figure, columns, **sharing), product(*map(range, rest.values())), strict=True
    ):
        position = dict(zip(rest, places, strict=True))
        parts = [
            f"{text(name)} = {text(values[name].values.tolist()[place])}"
            for name, place in position.items()
            if rest[name] > 1
        ]
        axes.set_title(("\n" if len(", ".join(parts)) > 38 else ", ").join(parts), fontsize=9)
        found.append((axes, position))
    return found


def finish(every: Sequence[Axes], x: str, y: str, legend: Hashable | None = None) -> Any:
    """Label the figure, and return its one axes or an array of them."""
    figure = every[0].figure
    if len(every) == 1:
        every[0].set(xlabel=x, ylabel=y)
    else:
        figure.supxlabel(x, fontsize=10)
        figure.supylabel(y, fontsize=10)
    lines = {str(line.get_gid()): line for axes in every for line in axes.lines if line.get_gid()}
    if lines:  # by gid, since matplotlib drops a label that starts with an underscore
        entries = figure.legend(
            lines.values(),
            [""] * len(lines),
            loc="outside right center",
            title=None if legend is None else text(legend),
            frameon=False,
            fontsize=9,
        )
        for entry, label in zip(entries.get_texts(), lines, strict=True):
            entry.set_text(label)
    return every[0] if len(every) == 1 else np.array(every)
