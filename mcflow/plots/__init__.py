"""Plots, on matplotlib. Each returns its axes, and draws on `ax`, `figure` or a new figure."""

from matplotlib.figure import Figure

from mcflow.plots.conjecture import candidates, frontier, worst_case
from mcflow.plots.connectivity import graph, subjects
from mcflow.plots.curves import fdp_distribution, mse, rate
from mcflow.plots.maps import heat_map, omega, sigma
from mcflow.plots.positions import anatomy

__all__ = [
    "Figure",
    "anatomy",
    "candidates",
    "fdp_distribution",
    "frontier",
    "graph",
    "heat_map",
    "mse",
    "omega",
    "rate",
    "sigma",
    "subjects",
    "worst_case",
]
