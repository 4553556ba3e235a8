"""Draws from N(0, Omega) in O(d^3) each, with no Omega: the null law of maxT."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.kernels import kernel
from mcflow.statistics.nulls.chunks import SURELY_LINKED, chunk_width, spans
from mcflow.statistics.nulls.noise import fill_gaussian
from mcflow.statistics.pairwise.correlations import cholesky, upper
from mcflow.statistics.pairwise.pair_statistics import Statistic


@kernel(reorder=True)
def _draw(
    factor: Floats, a: Floats, b: Floats, noise: Floats, square: Floats, half: Floats, out: Floats
) -> None:
    """G = L W L', for symmetric W of variance 1 (2 on the diagonal), is the limit of the sample
    covariance's error. Each pair's linear form of G goes in `out`; draws are on the last axis."""
    d, _, width = square.shape
    row = 0
    for i in range(d):
        for j in range(i + 1):
            scale = np.float32(np.sqrt(2) if i == j else 1)
            source, below = noise[row * width : (row + 1) * width], square[i, j]
            for k in range(width):
                below[k] = scale * source[k]
            if i != j:
                above = square[j, i]
                for k in range(width):
                    above[k] = source[k]
            row += 1
    np.dot(factor, square.reshape(d, d * width), half.reshape(d, d * width))
    for i in range(d):
        np.dot(factor[i:], half[i], square[i, i:])
    pair = 0
    for i in range(d):
        for j in range(i + 1, d):
            slope, shift = a[pair], b[pair]
            for k in range(width):
                ends = square[i, i, k] + square[j, j, k]
                out[pair, k] = slope * (square[i, j, k] - shift * ends)
            pair += 1


@dataclass
class LimitDraws:
    """The statistics' Gaussian limit at each of `correlation`, of shape (pools, d, d).

    For partial correlations, pass the `dual_matrix`. `keys` has one key for each pool.
    """

    correlation: Floats
    statistic: Statistic
    keys: Ints
    resamples: int
    run: int = 1

    @cached_property
    def _forms(self) -> list[Floats]:
        factor = cholesky(self.correlation)
        r = np.clip(upper(self.correlation), -SURELY_LINKED, SURELY_LINKED)
        return [part.astype(np.float32) for part in (factor, *self.statistic.linear_form(r))]

    @cached_property
    def _buffers(self) -> list[Floats]:
        d = self.correlation.shape[-1]
        m, width = d * (d - 1) // 2, chunk_width(3 * d * d, self.resamples)
        shapes = [((m + d) * width,), (d, d, width), (d, d, width), (m, width)]
        return [np.empty(shape, np.float32) for shape in shapes]

    def chunks(self, pool: int) -> Iterator[Floats]:
        factor, a, b = (part[pool] for part in self._forms)
        noise, square, half, out = self._buffers
        for index, draws in spans(self.resamples, out.shape[1]):
            fill_gaussian(self.keys[pool], index * noise.size, noise)
            _draw(factor, a, b, noise, square, half, out)
            yield out.T[:draws]
