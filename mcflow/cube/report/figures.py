"""The figures of a report, chosen to suit any cube."""

import base64
import io
import math
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import xarray as xr
from matplotlib.figure import Figure

from mcflow import plots
from mcflow.cube.queries.probes import candidates, rate_of
from mcflow.cube.queries.tables import estimates, metric_of
from mcflow.plots.curves import default_hue, default_x

MOST_PANELS = 12
MOST_POINTS = 500


class Picture(NamedTuple):
    title: str
    note: str
    png: str
    """In base 64."""


def figures(cube: xr.Dataset) -> Iterator[Picture]:
    for name in estimates(cube):
        values = cube[name]
        if not values.count():
            continue
        x = "fdp_bin" if name == "fdp_histogram" else default_x(values)
        hue = default_hue(values, x)
        part, note = _part_that_fits(cube, name, x, hue)
        figure = Figure(dpi=110)
        if name == "fdp_histogram":
            plots.fdp_distribution(part, figure)
        elif name == "mse" and x == "n" and (part[name] > 0).any():
            plots.mse(part, figure)
        else:
            plots.rate(part, name, x, hue, figure=figure)
        yield _picture(figure, metric_of(cube, name).description, note)


def probe_figures(cube: xr.Dataset) -> Iterator[Picture]:
    if cube["ratio"].count():
        plots.candidates(candidates(cube), figure := Figure(dpi=110), rate := rate_of(cube))
        yield _picture(figure, f"{rate} / alpha of each candidate", "The leaders are large.")


def graph_figures(graph: xr.Dataset) -> Iterator[Picture]:
    if "subject" in graph.dims:
        plots.subjects(graph, figure := Figure(dpi=110))
        yield _picture(figure, "share of pairs that are edges", "")
    else:
        plots.graph(graph, figure := Figure(dpi=110))
        yield _picture(figure, "graph", "")


def _picture(figure: Figure, title: str, note: str) -> Picture:
    figure.savefig(png := io.BytesIO(), format="png")
    return Picture(title, note, base64.b64encode(png.getvalue()).decode())


def _part_that_fits(
    cube: xr.Dataset, name: str, x: Hashable, hue: Hashable | None
) -> tuple[xr.Dataset, str]:
    rest = {dim: size for dim, size in cube[name].sizes.items() if dim not in (x, hue)}
    notes = []
    while math.prod(rest.values()) > MOST_PANELS:
        longest = max(rest, key=rest.__getitem__)
        # The value that has got furthest, and of those the middle one.
        finished = cube[name].count([dim for dim in cube[name].dims if dim != longest]).values
        best = (finished == finished.max()).nonzero()[0]
        cube = cube.isel({longest: best[len(best) // 2]})
        notes.append(f"{longest} = {cube[longest].item()}")
        del rest[longest]
    if (step := math.ceil(cube.sizes[x] / MOST_POINTS)) > 1:
        cube = cube.thin({x: step})
        notes.append(f"one {x} in {step}")
    return cube, f"Shown for {', '.join(notes)}." if notes else ""
