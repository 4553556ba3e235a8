"""Variables of a cube as curves."""

from collections.abc import Callable, Hashable, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from mcflow.cube.naming import axis_name, in_spec_order
from mcflow.cube.queries.exceeding import bound
from mcflow.cube.queries.intervals import interval
from mcflow.cube.queries.tables import beside, estimates, metric_of, variable
from mcflow.cube.queries.wide import METHODS
from mcflow.errors import InputError
from mcflow.pi0.efficiency import variance_bound
from mcflow.plots.canvas import Drawn, Facets, Given, Panels, text, title
from mcflow.plots.lines import (
    draw_bound,
    draw_curves,
    hidden_under,
    is_continuous,
    looks_along,
    set_scale,
)

MOST_LINES = 21


def default_x(values: xr.DataArray, *taken: Hashable | None) -> Hashable | None:
    """The longest numeric axis; failing that, the longest of names."""

    def merit(name: Hashable) -> tuple[bool, bool, int]:
        size = values.sizes[name]
        return is_continuous(values[name]), size > 1 and name not in METHODS, size

    return max((name for name in values.dims if name not in taken), key=merit, default=None)


def default_hue(values: xr.DataArray, *taken: Hashable | None) -> Hashable | None:
    free = [name for name in values.dims if name not in taken]
    others = [name for name in free if 1 < values.sizes[name] <= MOST_LINES]
    return max(others, key=lambda name: (name in METHODS, values.sizes[name]), default=None)


def rate(
    cube: xr.Dataset,
    name: str | Sequence[str] | None = None,
    x: Hashable | None = None,
    hue: Hashable | None = None,
    bounds: str | Sequence[str] | None = None,
    level: float = 0.95,
    figure: Figure | None = None,
    *,
    row: Hashable | None = None,
    col: Hashable | None = None,
    ax: Given = None,
    legend: bool = True,
) -> Drawn:
    """Variables against an axis, with their confidence bands. It is `cube.mcflow.plot`.

    Each axis that is left over gets a panel for each of its values. Along an axis of names there
    are points with error bars, and no line.

    Args:
        cube: A cube, or a selection from one.
        name: A variable, or several such as `["fdr", "power"]`. The default is the first.
        x: The horizontal axis. The default is the longest numeric one.
        hue: The axis that has a line for each value. The default is the procedure.
        bounds: Lines to compare an error rate with: "alpha", the default, or BH's proved bounds.
        level: The confidence of the bands.
        figure: An empty figure to draw on, in place of a new one of pyplot's.
        row: The axis that has a row of panels for each value.
        col: The axis that has a column of panels for each value.
        ax: Your own axes, one for each panel. The rest of their figure is left as it is.
        legend: Whether to draw one.

    Example:
        >>> model = {"m": 20, "pi0": 0.8, "effect": [2, 3], "covariance": "ar1", "rho": [0, 0.8]}
        >>> cube = mcflow.run({"procedures": ["holm", "bh"], "model": model})
        >>> axes = mcflow.plots.rate(cube, ["fdr", "power"], x="rho", col="effect")
        >>> [panel.get_ylabel() for panel in axes[::2]]
        ['FDR', 'power']
    """
    names = [name] if isinstance(name, str) else list(name or estimates(cube)[:1])
    panels, _, hue = _curves(cube, names, x, hue, bounds, level, Facets(row, col, figure, ax))
    if legend:
        panels.legend(hue)
    return panels.drawn


def _curves(
    cube: xr.Dataset,
    names: list[str],
    x: Hashable | None,
    hue: Hashable | None,
    bounds: str | Sequence[str] | None,
    level: float,
    facets: Facets,
    scale: Callable[[Any], Any] = np.asarray,
) -> tuple[Panels, list[dict[Hashable, int]], Hashable | None]:
    if not names:
        raise InputError("this dataset has no estimate with a standard error")
    cube = in_spec_order(cube)
    widest = max((variable(cube, name) for name in names), key=np.ndim)
    if (x := x or default_x(widest, hue, facets.row, facets.col)) is None:
        raise InputError("no axis is left to plot against")
    hue = hue or default_hue(widest, x, facets.row, facets.col)
    rates = [name for name in names if metric_of(cube, name).is_controlled]
    keys = ["alpha"] * bool(rates and "alpha" in cube.coords) if bounds is None else bounds
    limits = {key: bound(cube, key) for key in ([keys] if isinstance(keys, str) else keys)}
    panels, places = facets.laid_out(cube, names, [x, hue])
    curves = {name: _with_limits(cube, name, level) for name in names}
    looks, lines = looks_along(cube, hue), {hue or "line": cube.sizes[hue] if hue else 1}
    heights = {name: _span(scale(one[0].to_numpy())) for name, one in curves.items()}
    shape = {"limit": 3, **lines, x: cube.sizes[x]}
    shown = [
        curves[name].isel(position, missing_dims="ignore").set_dims(shape).to_numpy()
        for _, name, position in places
    ]
    # A line looks the same in every panel, since they share a legend.
    hidden = [
        hidden_under(scale(one[0]), heights[at[1]]) for one, at in zip(shown, places, strict=True)
    ]
    for (axes, name, position), part in zip(places, shown, strict=True):
        draw_curves(axes, cube[x], part, looks, np.max(hidden, axis=0))
        bounded = limits if name in (rates or names) else {}
        for place, (key, limit) in enumerate(bounded.items()):
            draw_bound(axes, limit.isel(position, missing_dims="ignore"), cube[x], key, place)
        set_scale(axes, cube, x)
    panels.label(text(axis_name(x)), [title(cube, name) for _, name, _ in places])
    return panels, [position for *_, position in places], hue


def _span(values: np.ndarray) -> float:
    return np.fmax.reduce(values, None) - np.fmin.reduce(values, None)


def _logarithm(values: np.ndarray) -> np.ndarray:
    return np.log(np.where(values > 0, values, np.nan))


def _with_limits(cube: xr.Dataset, name: str, level: float) -> xr.Variable:
    value = cube[name]
    if beside(cube, name, "replicates") is None:  # such as a mean over draws
        reach = NormalDist().inv_cdf((1 + level) / 2) * variable(cube, f"{name}_se")
        parts = value, value - reach, value + reach
    else:
        limits = interval(cube, name, level)
        parts = value, limits["lower"], limits["upper"]
    return xr.Variable(("limit", *cube[name].dims), [part.to_numpy() for part in parts])


def mse(
    cube: xr.Dataset,
    figure: Figure | None = None,
    *,
    row: Hashable | None = None,
    col: Hashable | None = None,
    ax: Given = None,
) -> Drawn:
    """Estimators' MSE against n on logarithmic axes, with the efficiency bound if there is one.

    `cube`, `figure`, `row`, `col` and `ax` are as for `rate`.

    Example:
        >>> model = {"kind": "mixture", "n": [100, 1000], "theta": 0.8, "support": 0.5}
        >>> cube = mcflow.run({"estimators": ["storey"], "replicates": 200, "model": model})
        >>> mcflow.plots.mse(cube).get_yscale()
        'log'
    """
    x, cube = "n" if "n" in cube.dims else "m", in_spec_order(cube)
    facets = Facets(row, col, figure, ax)
    panels, positions, hue = _curves(cube, ["mse"], x, None, None, 0.95, facets, _logarithm)
    for axes, position in zip(panels.every, positions, strict=True):
        if {"theta", "support"} <= set(cube.coords):
            least = variance_bound(cube["theta"], cube["support"]).where(cube["support"] < 1)
            line = (least / cube[x]).isel(position, missing_dims="ignore")
            draw_bound(axes, line, cube[x], "efficiency bound", 0)
        axes.set(xscale="log", yscale="log")
    panels.legend(hue)
    return panels.drawn


def fdp_distribution(
    cube: xr.Dataset,
    figure: Figure | None = None,
    *,
    row: Hashable | None = None,
    col: Hashable | None = None,
    ax: Given = None,
) -> Drawn:
    """The histogram of the false discovery proportion; it needs `fdp_bins` in `[metrics]`.

    `cube`, `figure`, `row`, `col` and `ax` are as for `rate`.

    Example:
        >>> model = {"m": 50, "pi0": 0.8, "effect": 3}
        >>> cube = mcflow.run({"model": model, "metrics": {"fdp_bins": 10}})
        >>> mcflow.plots.fdp_distribution(cube).get_xlabel()
        'false discovery proportion'
    """
    if "fdp_histogram" not in cube:
        raise InputError("the cube has no FDP histogram; set `fdp_bins` under [metrics]")
    cube = in_spec_order(cube)
    values, edges = cube["fdp_histogram"].compute(), np.append(cube["fdp_bin"], 1)
    hue = default_hue(values, "fdp_bin", row, col)
    facets = Facets(row, col, figure, ax)
    panels, places = facets.laid_out(cube, ["fdp_histogram"], ["fdp_bin", hue])
    for axes, _, position in places:
        for place, look in enumerate(looks_along(cube, hue)):
            bars = values.isel(position | ({hue: place} if hue else {})).values
            look["marker"] = ""
            axes.step(edges, np.append(bars, bars[-1]), where="post", **look)
        if (values > 0).any():
            axes.set_yscale("log", nonpositive="clip")
    panels.label("false discovery proportion", "probability")
    panels.legend(hue)
    return panels.drawn
