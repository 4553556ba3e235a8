"""The graphs of the correlation model. The tested matrix is I + rho A, for edge weights A."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from mcflow.arrays import Floats
from mcflow.randomness import stream
from mcflow.statistics import from_upper, pairs

Shape = Literal["independent", "chain", "hub", "equicorrelated", "stochastic_block", "sparse"]
Weights = Literal["equal", "signed", "uniform"]


@dataclass(frozen=True)
class Graph:
    shape: Shape
    d: int
    weights: Weights
    density: float
    between: float
    communities: int
    seed: int
    draw: int

    def edge_weights(self) -> Floats:
        """One for each pair; 0 where there is no edge."""
        i, j = pairs(self.d)
        # The same uniforms serve every density, so that denser graphs contain sparser ones.
        chance, size = stream(self.seed, "graph", self.draw, self.d).random((2, len(i)))
        community = np.arange(self.d) * self.communities // self.d
        within = community[i] == community[j]
        edges = {
            "independent": i == j,
            "chain": j == i + 1,
            "hub": i == 0,
            "equicorrelated": i < j,
            "stochastic_block": chance < np.where(within, self.density, self.between),
            "sparse": chance < self.density,
        }
        weights = {"equal": 1.0, "signed": np.where(size < 0.5, -1.0, 1.0), "uniform": 2 * size - 1}
        return edges[self.shape] * weights[self.weights]


@lru_cache(maxsize=4096)
def valid_range(graph: Graph, partial: bool) -> tuple[float, float]:
    """The two values of rho where I + rho A, or I - rho A if partial, turns singular."""
    weights = graph.edge_weights()
    if not weights.any():
        return -np.inf, np.inf
    eigenvalues = np.linalg.eigvalsh(from_upper(-weights if partial else weights, graph.d)) - 1
    return -1 / eigenvalues[-1], -1 / eigenvalues[0]
