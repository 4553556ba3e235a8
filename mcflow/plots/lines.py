"""The lines of one panel: estimates with their intervals, and bounds."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from mcflow.arrays import Ints
from mcflow.cube.naming import about, axis_name, listed_order, names_along
from mcflow.plots.canvas import COLOURS, style, text

_BOUND_DASHES = ("--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)))
_ONLY_NUMBERED = "draw", "hypothesis", "candidate", "seed"
_COINCIDING = 0.015
"""Of a panel's height."""
_MOST_LAYERS = 3


def is_continuous(x: xr.DataArray) -> bool:
    is_numeric = x.dtype.kind in "if" and bool(np.isfinite(x).all())
    return is_numeric and x.size > 1 and x.name not in _ONLY_NUMBERED


def looks_along(cube: xr.Dataset, hue: Hashable | None) -> list[dict[str, Any]]:
    """A procedure looks the same in every figure of its cube, if there are colours enough."""
    if hue is None:
        return [style(0, [""])]
    labels, every = cube[hue].values.tolist(), listed_order(about(cube)).get(str(hue), [])
    every = every if len(every) <= len(COLOURS) and {*labels} <= {*every} else labels
    return [
        style(every.index(label), every, gid=text(label), label=text(name))
        for label, name in zip(labels, names_along(cube, hue), strict=True)
    ]


def hidden_under(values: np.ndarray, height: float) -> Ints:
    """For each line of a panel of this height, how many later ones cover most of it."""
    gaps = (np.abs(values[place + 1 :] - line) for place, line in enumerate(values))
    covering = [((gap <= _COINCIDING * height).mean(axis=1) >= 0.5).sum() for gap in gaps]
    return np.minimum(covering, _MOST_LAYERS)


def draw_curves(
    axes: Axes, x: xr.DataArray, curves: np.ndarray, looks: list[dict[str, Any]], layers: Ints
) -> None:
    """`curves` is values, lower and upper limits, by lines, by x. One that lies under `layers` of
    others is drawn wider, with larger markers, so that it shows round them."""
    for place, (layer, value, lower, upper) in enumerate(zip(layers, *curves, strict=True)):
        look: dict[str, Any] = looks[place] | {"markerfacecolor": "none", "markeredgewidth": 0.9}
        if is_continuous(x):
            look |= {"linewidth": 1.2 + 0.7 * layer, "markersize": 4 + 2.6 * layer}
            order = np.argsort(x.values)
            axes.plot(x.values[order], value[order], markevery=max(x.size // 12, 1), **look)
            band = x.values[order], lower[order], upper[order]
            axes.fill_between(*band, color=look["color"], alpha=0.2, linewidth=0)
        else:
            across = np.arange(x.size) + 0.6 * ((place + 0.5) / len(looks) - 0.5)
            look |= {"linestyle": "", "markersize": 5}
            axes.plot(across, value, **look)
            axes.vlines(across, lower, upper, color=look["color"], linewidth=1)


def draw_bound(axes: Axes, limit: xr.DataArray, x: xr.DataArray, name: str, place: int) -> None:
    look: dict[str, Any] = {"c": "0.3", "lw": 1, "ls": _BOUND_DASHES[place % 4], "zorder": 1.5}
    label = (
        f"level {axis_name(name)}" if name == "alpha" else f"{name.removesuffix(' bound')} bound"
    )
    look |= {"gid": text(name), "label": text(label)}
    for line in limit.broadcast_like(x).transpose(..., x.name).values.reshape(-1, x.size):
        if np.ptp(line) == 0:
            axes.axhline(line[0], **look)
        elif is_continuous(x):
            axes.plot(np.sort(x.values), line[np.argsort(x.values)], **look)
        else:  # a mark at each label, and none between them
            ends = np.arange(x.size)[:, None] + [-0.4, 0.4, np.nan]
            axes.plot(ends.ravel(), line.repeat(3), **look)


def set_scale(axes: Axes, cube: xr.Dataset, x: Hashable) -> None:
    values = cube[x]
    if not is_continuous(values):
        places = np.arange(0, values.size, -(-values.size // 30))
        names = np.array(list(map(text, names_along(cube, x))))[places]
        is_long = sum(map(len, names)) > 24 and values.dtype.kind != "i"
        axes.set_xticks(places, names, rotation=30 * is_long, ha="right" if is_long else "center")
        axes.set_xlim(-0.5, values.size - 0.5)
    elif values.min() > 0 and values.max() >= 50 * values.min():
        axes.set_xscale("log")
    elif axes.get_xscale() == "linear":
        axes.locator_params("x", nbins=5, integer=values.dtype.kind == "i")
