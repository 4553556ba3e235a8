"""How the regions of a graph are named, ordered and coloured in a picture."""

import os
import re
from dataclasses import dataclass

import matplotlib as mpl
import numpy as np
import pandas as pd
import xarray as xr

from mcflow.arrays import Ints
from mcflow.plots.canvas import COLOURS

_LONGEST_LABEL = 26


@dataclass(frozen=True)
class Regions:
    """All but `order` are in the graph's own order."""

    labels: np.ndarray
    order: Ints
    """By network, where the graph has them."""
    networks: list[str]
    network: Ints
    colours: np.ndarray

    @classmethod
    def of(cls, graph: xr.Dataset) -> "Regions":
        labels = short_labels(list(map(str, graph.coords.get("label", graph["region"]).values)))
        has_networks = "network" in graph.coords
        codes, names = pd.factorize(
            graph["network"].values if has_networks else np.zeros(len(labels))
        )
        palette = COLOURS if len(names) <= len(COLOURS) else _many_colours()
        colours = mpl.colors.to_rgba_array(palette if has_networks else "0.25")
        networks = short_labels(list(map(str, names))) if has_networks else []
        return cls(
            np.array(labels),
            np.argsort(codes, kind="stable"),
            networks,
            codes,
            colours[codes % len(colours)],
        )

    @property
    def edges(self) -> Ints:
        """Where each network starts in `order`, and where the last ends."""
        return np.append(0, np.cumsum(np.bincount(self.network)))


def _many_colours() -> np.ndarray:
    paired = mpl.colormaps["tab20"](np.arange(20))
    return np.vstack([paired[::2], paired[1::2]])


def short_labels(names: list[str]) -> list[str]:
    """Without the words that all start with. The middle goes next: atlases put the hemisphere at
    either end."""
    if len(names) > 1 and max(map(len, names)) > 12:
        shared = re.sub(r"[^\s_.-]*$", "", os.path.commonprefix(names))  # noqa: RUF071
        names = [name.removeprefix(shared) or name for name in names]
    half = _LONGEST_LABEL // 2
    return [
        name if len(name) <= _LONGEST_LABEL else f"{name[:half]}…{name[1 - half :]}"
        for name in names
    ]
