"""Bootstrap draws of the statistics: all resamples as one product with a matrix of weights."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.kernels import kernel
from mcflow.kernels.normals import fill_normals
from mcflow.statistics.nulls.chunks import SURELY_LINKED, chunk_width, spans
from mcflow.statistics.nulls.noise import fill_counts
from mcflow.statistics.pairwise.correlations import pairs, standardise, upper
from mcflow.statistics.pairwise.pair_statistics import SecondOrder, Statistic, product_moments

# A resampled variance below this share of its mean square is rounding error: the column is flat.
_FLAT = np.float32(1e-5)


@kernel
def weighted_sums(columns: Floats, terms: Ints, weights: Floats, out: Floats) -> None:
    """out[t, b] = the sum over rows of weights[b] times the two columns that terms[t] names.

    The products are formed a slab at a time, since all of them would take n m floats.
    """
    n = columns.shape[1]
    slab = np.empty((min(len(terms), 512, 1 + 2**23 // n), n), np.float32)
    for start in range(0, len(terms), len(slab)):
        size = min(len(slab), len(terms) - start)
        for t in range(size):
            left, right = columns[terms[start + t, 0]], columns[terms[start + t, 1]]
            for k in range(n):
                slab[t, k] = left[k] * right[k]
        np.dot(slab[:size], weights.T, out[start : start + size])


@kernel(reorder=True)
def _correlations(sums: Floats, d: int, n: int, out: Floats) -> None:
    """From the sums of x, x^2 and xy. A flat column has no correlation with any other."""
    width, bound, share = sums.shape[1], np.float32(SURELY_LINKED), np.float32(1 / n)
    scale = np.empty((d, width), np.float32)
    for i in range(d):
        for b in range(width):
            spread = sums[d + i, b] - share * sums[i, b] * sums[i, b]
            scale[i, b] = np.float32(1) / np.sqrt(spread) if spread > _FLAT * sums[d + i, b] else 0
    pair = 0
    for i in range(d):
        for j in range(i + 1, d):
            cross = sums[2 * d + pair]
            for b in range(width):
                r = (cross[b] - share * sums[i, b] * sums[j, b]) * scale[i, b] * scale[j, b]
                out[pair, b] = min(max(r, -bound), bound)
            pair += 1


@kernel(reorder=True)
def _second_order(sums: Floats, d: int, n: int, out: Floats) -> None:
    """mean(Y) / sd(Y), from the sums of x, x^2, xy, x^2 y, x y^2 and x^2 y^2."""
    m, width = out.shape
    share, two = np.float32(1 / n), np.float32(2)
    pair = 0
    for i in range(d):
        for j in range(i + 1, d):
            xy, xxy = sums[2 * d + pair], sums[2 * d + m + pair]
            xyy, xxyy = sums[2 * d + 2 * m + pair], sums[2 * d + 3 * m + pair]
            for b in range(width):
                u, v = share * sums[i, b], share * sums[j, b]
                mean = share * xy[b] - u * v
                total = xxyy[b] - two * (v * xxy[b] + u * xyy[b] - two * u * v * xy[b])
                total += v * v * sums[d + i, b] + u * u * sums[d + j, b]
                variance = share * total - np.float32(3) * (u * v) * (u * v) - mean * mean
                ratio = mean / np.sqrt(variance)
                out[pair, b] = ratio if variance > _FLAT * share * xxyy[b] else 0
            pair += 1


@dataclass
class WeightedRows:
    """The base of null draws that are weighted sums over the rows, of products of columns."""

    data: Floats
    """Shape (replicates, n, d). For partial correlations, pass the `residuals`."""
    keys: Ints
    """One for each replicate."""
    resamples: int
    run: int = field(default=1, init=False)

    @cached_property
    def _standard(self) -> Floats:
        return standardise(self.data)

    @cached_property
    def _columns(self) -> Floats:
        """The d columns, their squares, and a column of ones, each as a row."""
        replicates, n, d = self.data.shape
        columns = np.ones((replicates, 2 * d + 1, n), np.float32)
        columns[:, :d] = self._standard.mT
        np.square(columns[:, :d], out=columns[:, d:-1])
        return columns

    def _allocate(self, *factors: tuple[Ints, Ints]) -> tuple[Ints, Floats, Floats, Floats]:
        """The terms to sum, and buffers for a chunk's weights, sums and draws."""
        _, n, d = self.data.shape
        terms = np.concatenate([np.column_stack(factor) for factor in factors])
        m = d * (d - 1) // 2
        # A narrow chunk would spend its time forming the products, not summing them.
        width = chunk_width((n + len(terms) + m) // 4, self.resamples)
        shapes = (width, n), (len(terms), width), (m, width)
        weights, sums, out = (np.empty(shape, np.float32) for shape in shapes)
        return terms, weights, sums, out


@dataclass
class BootstrapDraws(WeightedRows):
    """T* - T over resamples of the rows."""

    statistic: Statistic

    @cached_property
    def _buffers(self) -> tuple[Ints, Floats, Floats, Floats]:
        d = self.data.shape[-1]
        i, j = pairs(d)
        factors = [(np.arange(2 * d), np.full(2 * d, 2 * d)), (i, j)]
        if isinstance(self.statistic, SecondOrder):
            factors += [(d + i, j), (i, d + j), (d + i, d + j)]
        return self._allocate(*factors)

    @cached_property
    def _centres(self) -> Floats:
        if isinstance(self.statistic, SecondOrder):
            return self.statistic(self.data, 1).astype(np.float32)
        r = upper(self._standard.mT @ self._standard) / self.data.shape[1]
        return self.statistic.f(np.clip(r, -SURELY_LINKED, SURELY_LINKED)).astype(np.float32)

    def chunks(self, pool: int) -> Iterator[Floats]:
        _, n, d = self.data.shape
        terms, weights, sums, out = self._buffers
        centre = self._centres[pool]
        for index, draws in spans(self.resamples, len(weights)):
            fill_counts(self.keys[pool], index * len(weights), weights)
            weighted_sums(self._columns[pool], terms, weights, sums)
            if isinstance(self.statistic, SecondOrder):
                _second_order(sums, d, n, out)
                resampled = out
            else:
                _correlations(sums, d, n, out)
                resampled = self.statistic.f(out)
            np.subtract(resampled, centre[:, None], out=out)
            out *= np.float32((n - self.statistic.lost) ** 0.5)
            yield out.T[:draws]


@dataclass
class MultiplierDraws(WeightedRows):
    """Gaussian draws with the sample correlations of the pairs' products.

    This is the second-order statistic's own estimate of Omega, which assumes no Gaussian data.
    """

    @cached_property
    def _buffers(self) -> tuple[Ints, Floats, Floats, Floats]:
        return self._allocate(pairs(self.data.shape[-1]))

    @cached_property
    def _scales(self) -> Floats:
        return ((self.data.shape[1] * product_moments(self._standard)[1]) ** -0.5).astype("f4")

    def chunks(self, pool: int) -> Iterator[Floats]:
        terms, weights, sums, out = self._buffers
        for index, draws in spans(self.resamples, len(weights)):
            fill_normals(self.keys[pool], index, weights.reshape(-1))
            weights -= weights.mean(axis=1, keepdims=True)  # the same as centring the products
            weighted_sums(self._columns[pool], terms, weights, sums)
            yield np.multiply(sums, self._scales[pool, :, None], out=out).T[:draws]
