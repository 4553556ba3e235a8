"""What the plots share: panels, colours and labels."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mcflow.cube.naming import axis_name, names_along
from mcflow.cube.queries.tables import metric_of
from mcflow.errors import InputError, unknown

# Okabe and Ito's colours, less yellow. Markers and dashes tell lines apart without them.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^DvP"
DASHES = ("-", (0, (4, 2)), (0, (1, 1.3)), (0, (6, 1.5, 1, 1.5)), (0, (2, 3)))
MOST_PANELS = 36
_MOST_COLUMNS = 4

Drawn = Axes | np.ndarray
"""One axes, or an array of them if there are several panels."""
Given = Axes | Sequence[Axes] | np.ndarray | None
"""The user's own axes: one for each panel, row by row."""


def text(value: Any) -> str:
    """A user's label, which matplotlib must not read as mathematics."""
    return f"{value:g}" if isinstance(value, float) else str(value).replace("$", r"\$")


def title(cube: xr.Dataset, name: str) -> str:
    return text(metric_of(cube, name).title or name)


def style(place: int, labels: Sequence[Any], **changes: Any) -> dict[str, Any]:
    if len(labels) > len(COLOURS) and not isinstance(labels[0], str):
        colour = mpl.colormaps["viridis"](0.9 * place / (len(labels) - 1))
        return {"color": colour, "marker": "."} | changes
    return {
        "color": COLOURS[place % len(COLOURS)],
        "marker": MARKERS[place % len(MARKERS)],
        "linestyle": DASHES[place % len(DASHES)],
    } | changes


def sheet(figure: Figure | None, width: float, height: float) -> Figure:
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set_layout_engine("constrained", wspace=0.05)
    figure.set_size_inches(width, height)
    return figure


def theirs(ax: Given, figure: Figure | None, count: int, advice: str = "") -> list[Axes]:
    """The user's axes, or none."""
    if ax is None:
        return []
    if figure is not None:
        raise InputError("give `ax` or `figure`, not both")
    every = np.ravel(np.array(ax, object)).tolist()
    if not all(isinstance(axes, Axes) for axes in every):
        raise InputError("`ax` must be matplotlib axes")
    if len(every) != count:
        raise InputError(f"this plot has {count} panel(s), but `ax` has {len(every)}{advice}")
    return every


@dataclass(frozen=True)
class Panels:
    """Axes, row by row."""

    every: list[Axes]
    columns: int
    is_theirs: bool

    @classmethod
    def of(
        cls, count: int, figure: Figure | None, ax: Given, columns: int = 3, advice: str = ""
    ) -> "Panels":
        columns = min(count, columns)
        if given := theirs(ax, figure, count, advice):
            return cls(given, columns, True)
        rows = math.ceil(count / columns)
        figure = sheet(figure, max(2.8 * columns + 1.9, 6.4), max(2.4 * rows + 0.6, 3.6))
        every = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
        for axes in every:
            axes.spines[["top", "right"]].set_visible(False)
        return cls(every, columns, False)

    def share(self, quantities: Sequence[str]) -> None:
        """Panels of one quantity get one scale. This must come before anything is drawn."""
        for place, axes in () if self.is_theirs else enumerate(self.every[1:], 1):
            axes.sharex(self.every[0])
            if (first := quantities.index(quantities[place])) < place:
                axes.sharey(self.every[first])

    def label(self, x: str, ys: str | Sequence[str]) -> None:
        """Of our own panels, only the outer ones are labelled."""
        ys = [ys] * len(self.every) if isinstance(ys, str) else ys
        for place, (axes, y) in enumerate(zip(self.every, ys, strict=True)):
            is_low = self.is_theirs or place + self.columns >= len(self.every)
            is_left = self.is_theirs or place % self.columns == 0 or ys[place - 1] != y
            axes.set(xlabel=x * is_low, ylabel=y * is_left)
            if not self.is_theirs:
                axes.tick_params(labelbottom=is_low, labelleft=is_left)

    def legend(self, heading: Hashable | None = None) -> None:
        """Beside our own panels, or within the last of the user's."""
        lines = {line.get_gid(): line for axes in self.every for line in axes.lines}
        lines.pop(None, None)
        if not lines:
            return
        is_evident = heading in (None, "procedure", "estimator")
        home: Any = self.every[-1] if self.is_theirs else self.every[0].figure
        entries = home.legend(
            lines.values(),
            [""] * len(lines),  # matplotlib would drop a label that starts with an underscore
            loc="best" if self.is_theirs else "outside right center",
            title=None if is_evident else text(axis_name(heading)),
            frameon=False,
            fontsize=9,
            handlelength=2.8,
        )
        for entry, line in zip(entries.get_texts(), lines.values(), strict=True):
            entry.set_text(line.get_label())

    @property
    def drawn(self) -> Drawn:
        return self.every[0] if len(self.every) == 1 else np.array(self.every)


@dataclass(frozen=True)
class Facets:
    """Where each part of a cube goes."""

    row: Hashable | None
    col: Hashable | None
    figure: Figure | None
    ax: Given

    def laid_out(
        self, cube: xr.Dataset, names: Sequence[str], shown: Sequence[Hashable | None]
    ) -> tuple[Panels, list[tuple[Axes, str, dict[Hashable, int]]]]:
        """A titled panel for each variable and each combination of the axes not `shown`."""
        sizes = {axis: cube.sizes[axis] for name in names for axis in cube[name].dims}
        chosen = [axis for axis in (*shown, self.row, self.col) if axis is not None]
        for axis in chosen:
            if axis not in sizes:
                raise unknown("axis", axis, map(str, sizes))
            if chosen.count(axis) > 1:
                raise InputError(f"the axis '{axis}' is given twice")
        rest = [axis for axis in sizes if axis not in chosen]
        varying = [axis for axis in rest if sizes[axis] > 1]
        if varying and self.row and self.col:
            raise InputError(f"no place is left for {', '.join(map(str, varying))}; select one")
        order = [axis for axis in (self.row, *rest, self.col) if axis is not None]
        each = math.prod(sizes[axis] for axis in order)
        advice = f"select from {', '.join(str(axis) for axis in order if sizes[axis] > 1)}"
        if (count := each * len(names)) > MOST_PANELS:
            raise InputError(f"that is {count:,} panels; first {advice}")
        if self.row or self.col:
            columns = sizes[self.col] if self.col else each // sizes[self.row]
        else:
            columns = _columns([sizes[axis] for axis in varying], len(names))
        advice = f"; or {advice}" * (each > 1)
        panels, found = Panels.of(count, self.figure, self.ax, columns, advice), []
        panels.share([name for name in names for _ in range(each)])
        labels = {axis: names_along(cube, axis) for axis in order if sizes[axis] > 1}
        cells = product(names, product(*(range(sizes[axis]) for axis in order)))
        for place, (axes, (name, places)) in enumerate(zip(panels.every, cells, strict=True)):
            position = dict(zip(order, places, strict=True))
            if labels and (panels.is_theirs or place < each or each > columns):
                parts = [_heading(cube, axis, labels[axis][position[axis]]) for axis in labels]
                axes.set_title(("\n" if len("".join(parts)) > 32 else ", ").join(parts), size=9)
            found.append((axes, name, position))
        return panels, found


def _columns(sizes: list[int], variables: int) -> int:
    if not sizes:
        return 2 if variables == 4 else 3
    each = math.prod(sizes)
    if variables > 1:  # each starts a row
        return max(size for size in range(1, _MOST_COLUMNS + 2) if each % size == 0)
    return sizes[-1] if len(sizes) > 1 and sizes[-1] <= _MOST_COLUMNS else 2 if each == 4 else 3


def _heading(cube: xr.Dataset, axis: Hashable, label: str) -> str:
    is_evident = axis in ("procedure", "estimator", "scenario", "covariance")
    return text(label if is_evident else f"{axis_name(axis)} = {label}")
