"""Joint null draws for autocorrelated series. Each pair's draw is standard normal, as its
statistic is; the draws add only how the pairs depend on each other."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from mcflow.arrays import Bools, Floats, Ints
from mcflow.kernels import kernel
from mcflow.kernels.normals import fill_normals
from mcflow.statistics.nulls.bootstrap import WeightedRows, weighted_sums
from mcflow.statistics.nulls.chunks import chunk_width, spans
from mcflow.statistics.pairwise.correlations import pairs, upper
from mcflow.statistics.series.spectra import band_edges

_MOST_BANDS = 16
"""Neighbouring bands are merged beyond this many, since each costs d^3 in every draw."""


@kernel(reorder=True)
def _sandwich(factors: Floats, edges: Ints, noise: Floats, scale: Floats, out: Floats) -> None:
    """Each pair's entry of G + G', where G = F' W F and W has a Gaussian block for each band."""
    (n, d), width = factors.shape, out.shape[1]
    mixed, used = np.empty((n * width, d), np.float32), 0
    for band in range(len(edges) - 1):
        low, high = edges[band], edges[band + 1]
        block = noise[used : used + (high - low) ** 2 * width].reshape(-1, high - low)
        np.dot(block, factors[low:high], mixed[low * width : high * width])
        used += block.size
    square = np.dot(factors.T, mixed.reshape(n, width * d)).reshape(d, width, d)
    pair = 0
    for i in range(d):
        for j in range(i + 1, d):
            for k in range(width):
                out[pair, k] = scale[pair] * (square[i, k, j] + square[j, k, i])
            pair += 1


@dataclass
class BandDraws:
    """maxT: the Gaussian limit, with a covariance matrix of the regions for each band.

    Regions that move together at low frequencies only are not taken to do so at high ones.
    """

    rows: Floats
    starts: Bools
    keys: Ints
    resamples: int
    run: int = field(default=1, init=False)

    def chunks(self, pool: int) -> Iterator[Floats]:
        d = self.rows.shape[-1]
        factors, squares = [], np.zeros((d, d))
        fine = band_edges(self.starts[pool])
        kept = np.linspace(0, len(fine) - 1, min(len(fine), _MOST_BANDS + 1)).round().astype(int)
        for low, high in pairwise(fine[kept]):
            band = self.rows[pool, low:high] / (high - low) ** 0.25
            cross = band.T @ band
            squares += np.outer(cross.diagonal(), cross.diagonal()) + cross**2
            factors.append(_root(cross) if len(band) > d else band)
        scale = ((2 * upper(squares)) ** -0.5).astype(np.float32)
        edges = np.cumsum([0, *map(len, factors)])
        stacked = np.concatenate(factors).astype(np.float32, order="C")
        width = max(16, chunk_width(4 * stacked.size, self.resamples))
        noise = np.empty(np.sum(np.diff(edges) ** 2) * width, np.float32)
        out = np.empty((len(scale), width), np.float32)
        for index, draws in spans(self.resamples, width):
            fill_normals(self.keys[pool], index, noise)
            _sandwich(stacked, edges, noise, scale, out)
            yield out.T[:draws]


def _root(cross: Floats) -> Floats:
    """d rows with these cross-products; the ridge admits a singular matrix."""
    return np.linalg.cholesky(cross + np.diag(1e-9 * cross.diagonal() + 1e-30)).T


@dataclass
class WildDraws(WeightedRows):
    """Romano-Wolf: a wild bootstrap of the cosine rows, which leaves each at its frequency.

    The weights lie on a sphere, since a random length would tie all pairs together. A pair's draw
    then has the law of a null correlation of n rows, whatever its spectrum.
    """

    @cached_property
    def _standard(self) -> Floats:
        return self.data

    @cached_property
    def _buffers(self) -> tuple[Ints, Floats, Floats, Floats]:
        return self._allocate(pairs(self.data.shape[-1]))

    def chunks(self, pool: int) -> Iterator[Floats]:
        terms, weights, sums, out = self._buffers
        squares = self.data[pool] ** 2
        scale = ((upper(squares.T @ squares) + 1e-30) ** -0.5).astype(np.float32)[:, None]
        for index, draws in spans(self.resamples, len(weights)):
            fill_normals(self.keys[pool], index, weights.reshape(-1))
            weights /= np.linalg.norm(weights, axis=1, keepdims=True)
            weighted_sums(self._columns[pool], terms, weights, sums)
            sums *= scale
            # Wallace's normal score of a correlation: sqrt(-(n - 3/2) log(1 - r^2)).
            np.minimum(np.square(sums, out=out), 1 - 1e-6, out=out)
            np.log(np.subtract(1, out, out=out), out=out)
            out *= 1.5 - len(squares)
            yield np.copysign(np.sqrt(out, out=out), sums, out=out).T[:draws]
