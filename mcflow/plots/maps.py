"""Variables and matrices as images."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from mcflow.cube.queries.tables import variable
from mcflow.errors import InputError
from mcflow.plots.canvas import finish, grid, panels, text, title

MOST_TICKS = 8
MOST_VARIABLES = 100


def heat_map(cube: xr.Dataset, name: str, x: str, y: str, figure: Figure | None = None) -> Any:
    """A variable over two axes, with a panel for each combination of the others."""
    values = variable(cube, name).compute()
    drawn = panels(values, [x, y], figure, sharex=True, sharey=True)
    low, high = float(values.min().fillna(0)), float(values.max().fillna(1))
    reach = max(-low, high)
    scale = ("RdBu_r", -reach, reach) if low < 0 < high else ("viridis", low, high)
    for axes, position in drawn:
        axes.set_facecolor("0.85")  # shows through unfinished cells
        cells = values.isel(position).transpose(y, x)
        image = axes.imshow(
            cells, scale[0], vmin=scale[1], vmax=scale[2], origin="lower", aspect="auto"
        )
        for axis, along in ((axes.xaxis, x), (axes.yaxis, y)):
            labels = values[along].values.tolist()
            step = -(-len(labels) // MOST_TICKS)
            axis.set_ticks(range(0, len(labels), step), map(text, labels[::step]), fontsize=8)
    every = [axes for axes, _ in drawn]
    every[0].figure.colorbar(image, ax=every, label=title(cube, name), aspect=30)
    return finish(every, text(x), text(y))


def sigma(matrix: ArrayLike, figure: Figure | None = None) -> Any:
    """A correlation matrix, such as `cube.mcflow.covariance(...)`."""
    return _matrix(np.asarray(matrix), "variable", "correlation", figure)


def omega(matrix: ArrayLike, statistic: str = "empirical", figure: Figure | None = None) -> Any:
    """The limiting covariance of the sample correlations of data with this correlation matrix."""
    from mcflow import statistics

    correlation = np.asarray(matrix, float)
    if len(correlation) > MOST_VARIABLES:
        raise InputError(f"Omega is drawn for up to {MOST_VARIABLES} variables")
    return _matrix(statistics.omega(correlation, statistic), "pair", "covariance", figure)


def _matrix(values: np.ndarray, index: str, meaning: str, figure: Figure | None) -> Any:
    (axes,) = grid(1, figure)
    edges = (0.5, len(values) + 0.5, len(values) + 0.5, 0.5)
    image = axes.imshow(values, "RdBu_r", vmin=-1, vmax=1, extent=edges)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True))
    axes.spines[:].set_visible(True)
    axes.figure.colorbar(image, ax=axes, label=meaning)
    return finish([axes], index, index)
