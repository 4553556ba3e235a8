"""Variables and matrices as images."""

from collections.abc import Hashable

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from mcflow.cube.naming import axis_name, in_spec_order, names_along
from mcflow.cube.queries.tables import variable
from mcflow.errors import InputError
from mcflow.plots.canvas import Drawn, Facets, Given, Panels, text, title

MOST_TICKS = 8
MOST_VARIABLES = 100


def heat_map(
    cube: xr.Dataset,
    name: str,
    x: str,
    y: str,
    figure: Figure | None = None,
    *,
    row: Hashable | None = None,
    col: Hashable | None = None,
    ax: Given = None,
) -> Drawn:
    """The variable `name` over the axes `x` and `y`, in colour.

    `cube`, `figure`, `row`, `col` and `ax` are as for `rate`.

    Example:
        >>> cube = mcflow.run({"model": {"m": [10, 20], "pi0": 0.8, "effect": [1, 2, 3]}})
        >>> mcflow.plots.heat_map(cube, "power", x="effect", y="m").images[0].get_size()
        (2, 3)
    """
    cube = in_spec_order(cube)
    values = variable(cube, name).compute()
    panels, places = Facets(row, col, figure, ax).laid_out(cube, [name], [x, y])
    low, high = float(values.min().fillna(0)), float(values.max().fillna(1))
    reach = max(-low, high)
    scale = ("RdBu_r", -reach, reach) if low < 0 < high else ("viridis", low, high)
    for axes, _, position in places:
        axes.set_facecolor("0.85")  # shows through unfinished cells
        cells = values.isel(position).transpose(y, x)
        image = axes.imshow(
            cells, scale[0], vmin=scale[1], vmax=scale[2], origin="lower", aspect="auto"
        )
        for axis, along in ((axes.xaxis, x), (axes.yaxis, y)):
            labels = names_along(cube, along)
            step = -(-len(labels) // MOST_TICKS) if cube[along].dtype.kind in "if" else 1
            axis.set_ticks(range(0, len(labels), step), map(text, labels[::step]), fontsize=8)
    panels.every[0].figure.colorbar(image, ax=panels.every, label=title(cube, name), aspect=30)
    panels.label(text(axis_name(x)), text(axis_name(y)))
    return panels.drawn


def sigma(matrix: ArrayLike, figure: Figure | None = None, *, ax: Axes | None = None) -> Axes:
    """A correlation `matrix`, such as `cube.mcflow.covariance()`, on `figure` or on `ax`.

    Example:
        >>> mcflow.plots.sigma([[1, 0.5], [0.5, 1]]).get_xlabel()
        'variable'
    """
    return _matrix(np.asarray(matrix), "variable", "correlation", Panels.of(1, figure, ax))


def omega(
    matrix: ArrayLike,
    statistic: str = "empirical",
    figure: Figure | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """`mcflow.statistics.omega` of a correlation `matrix` and a `statistic`, on `figure` or `ax`.

    Example:
        >>> mcflow.plots.omega(np.eye(4)).images[0].get_size()  # six pairs
        (6, 6)
    """
    from mcflow import statistics

    correlation = np.asarray(matrix, float)
    if len(correlation) > MOST_VARIABLES:
        raise InputError(f"Omega is drawn for up to {MOST_VARIABLES} variables")
    values = statistics.omega(correlation, statistic)
    return _matrix(values, "pair", "covariance", Panels.of(1, figure, ax))


def _matrix(values: np.ndarray, index: str, meaning: str, panels: Panels) -> Axes:
    (axes,) = panels.every
    edges = (0.5, len(values) + 0.5, len(values) + 0.5, 0.5)
    image = axes.imshow(values, "RdBu_r", vmin=-1, vmax=1, extent=edges)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True))
    axes.spines[:].set_visible(True)
    axes.figure.colorbar(image, ax=axes, label=meaning)
    panels.label(index, index)
    return axes
