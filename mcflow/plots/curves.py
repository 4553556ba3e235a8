"""Variables of a cube as curves."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mcflow.cube.queries.exceeding import bound
from mcflow.cube.queries.intervals import interval
from mcflow.cube.queries.tables import estimates, metric_of, variable
from mcflow.errors import InputError
from mcflow.plots.canvas import finish, panels, style, text, title

MOST_LINES = 21
METHODS = ("procedure", "estimator")
BOUND_DASHES = ("--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)))


def default_x(values: xr.DataArray, hue: Hashable | None = None) -> Hashable | None:
    """The longest numeric axis; failing that, the longest of names."""

    def merit(name: Hashable) -> tuple[bool, bool, int]:
        size = values.sizes[name]
        return _is_continuous(values[name]), size > 1 and name not in METHODS, size

    return max((name for name in values.dims if name != hue), key=merit, default=None)


def default_hue(values: xr.DataArray, x: Hashable | None) -> Hashable | None:
    others = [name for name in values.dims if name != x and 1 < values.sizes[name] <= MOST_LINES]
    return max(others, key=lambda name: (name in METHODS, values.sizes[name]), default=None)


def rate(
    cube: xr.Dataset,
    name: str | None = None,
    x: Hashable | None = None,
    hue: Hashable | None = None,
    bounds: str | Sequence[str] | None = None,
    level: float = 0.95,
    figure: Figure | None = None,
) -> Any:
    """A variable against `x` with its confidence band, a line for each `hue`, and a panel for
    each combination of the other axes. An error rate gets the line alpha, or the `bounds` named."""
    name = name or estimates(cube)[0]
    values = variable(cube, name)
    x = x or default_x(values, hue)
    if x is None:
        raise InputError("a single cell has no axis to plot against")
    hue = hue or default_hue(values, x)
    if bounds is None:
        bounds = ["alpha"] if metric_of(cube, name).is_controlled and "alpha" in cube.coords else []
    limits = {key: bound(cube, key) for key in ([bounds] if isinstance(bounds, str) else bounds)}
    drawn = panels(values, [x, hue], figure, sharex=True, sharey=True)
    curves = interval(cube, name, level).assign(value=values)
    for axes, position in drawn:
        labels = values[hue].values.tolist() if hue else [None]
        for place, label in enumerate(labels):
            curve = curves.isel(position | ({hue: place} if hue else {}))
            _draw(axes, curve, x, place, labels, label)
        for place, (key, limit) in enumerate(limits.items()):
            _draw_bound(axes, limit.isel(position, missing_dims="ignore"), values[x], key, place)
        _scale(axes, values[x])
    return finish([axes for axes, _ in drawn], text(x), title(cube, name), hue)


def mse(cube: xr.Dataset, figure: Figure | None = None) -> Any:
    """MSE against n on logarithmic axes, with the efficiency bound where there is one."""
    from mcflow.pi0.efficiency import variance_bound

    x = "n" if "n" in cube.dims else "m"
    hue = default_hue(variable(cube, "mse"), x)
    drawn = np.atleast_1d(rate(cube, "mse", x, hue, figure=figure)).tolist()
    if {"theta", "support"} <= set(cube.coords):
        least = (variance_bound(cube["theta"], cube["support"]) / cube[x]).where(
            cube["support"] < 1
        )
        others = [name for name in cube["mse"].dims if name not in (x, hue)]
        for axes, places in zip(
            drawn, np.ndindex(*(cube.sizes[name] for name in others)), strict=True
        ):
            line = least.isel(dict(zip(others, places, strict=True)), missing_dims="ignore")
            _draw_bound(axes, line, cube[x], "efficiency bound", 0)
    for axes in drawn:
        axes.set(xscale="log", yscale="log")
    drawn[0].figure.legends.clear()
    return finish(drawn, x, title(cube, "mse"), hue)


def fdp_distribution(cube: xr.Dataset, figure: Figure | None = None) -> Any:
    """The histogram of the false discovery proportion; it needs `fdp_bins` in `[metrics]`."""
    if "fdp_histogram" not in cube:
        raise InputError("the cube has no FDP histogram; set `fdp_bins` under [metrics]")
    values, edges = cube["fdp_histogram"], np.append(cube["fdp_bin"], 1)
    hue = default_hue(values, "fdp_bin")
    drawn = panels(values, ["fdp_bin", hue], figure, sharex=True, sharey=True)
    for axes, position in drawn:
        labels = values[hue].values.tolist() if hue else [None]
        for place, label in enumerate(labels):
            bars = values.isel(position | ({hue: place} if hue else {})).values
            look = style(place, labels, marker="", gid=hue and text(label))
            axes.step(edges, np.append(bars, bars[-1]), where="post", **look)
        if (values > 0).any():
            axes.set_yscale("log", nonpositive="clip")
    every = [axes for axes, _ in drawn]
    return finish(every, "false discovery proportion", "probability", hue)


def _draw(
    axes: Axes, curve: xr.Dataset, x: Hashable, place: int, labels: list[Any], label: Any
) -> None:
    look = style(place, labels, markersize=3.5, gid=None if label is None else text(label))
    value, lower, upper = (curve[name].values for name in ("value", "lower", "upper"))
    if _is_continuous(curve[x]):
        axes.plot(curve[x], value, linewidth=1.3, markevery=max(value.size // 25, 1), **look)
        axes.fill_between(curve[x], lower, upper, color=look["color"], alpha=0.2, linewidth=0)
    else:
        across = np.arange(value.size) + 0.5 * (place + 0.5) / len(labels) - 0.25
        look["linestyle"] = ""
        axes.plot(across, value, **look)
        axes.vlines(across, lower, upper, color=look["color"], linewidth=1)


def _draw_bound(axes: Axes, limit: xr.DataArray, x: xr.DataArray, name: str, place: int) -> None:
    look: dict[str, Any] = {"c": "0.3", "lw": 1, "ls": BOUND_DASHES[place % 4], "gid": text(name)}
    across = x.values if _is_continuous(x) else np.arange(x.size)
    for line in limit.broadcast_like(x).transpose(..., x.name).values.reshape(-1, x.size):
        if np.ptp(line) == 0:
            axes.axhline(line[0], **look)
        else:
            axes.plot(across, line, **look)


def _scale(axes: Axes, x: xr.DataArray) -> None:
    if x.dtype.kind not in "if" or x.size == 1:
        axes.set_xticks(range(x.size), map(text, x.values.tolist()), rotation=30, ha="right")
    elif x.min() > 0 and x.max() >= 50 * x.min():
        axes.set_xscale("log")
    else:
        axes.locator_params("x", nbins=5)


def _is_continuous(x: xr.DataArray) -> bool:
    return x.dtype.kind in "if" and x.size > 1 and x.name != "draw"
