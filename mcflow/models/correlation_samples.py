"""A block of samples of the correlation model, and the null draws that go with them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.evidence import Evidence, NullDraws
from mcflow.kernels.normals import fill_normals, normals
from mcflow.randomness import Block
from mcflow.statistics import LimitDraws, PairTest, draw_keys, from_upper
from mcflow.statistics.pairwise.shuffles import ShuffleDraws
from mcflow.statistics.pairwise.wishart import (
    fill_sample_correlations,
    lanes_for,
    rows_with_correlation,
)

_BATCH_FLOATS = 2**16
"""Rows of data are made for this many floats' worth of replicates at a time."""


@dataclass
class _InBatches:
    """Null draws that are set up only when read, by `make(batch)`, for `size` pools at a time."""

    make: Callable[[int], NullDraws]
    size: int
    resamples: int
    run: int = 1

    def __post_init__(self) -> None:
        self.make = lru_cache(maxsize=1)(self.make)

    def chunks(self, pool: int) -> Iterator[Floats]:
        return self.make(pool // self.size).chunks(pool % self.size)


@dataclass
class RowSamples:
    """Samples drawn row by row, Gaussian or multivariate t."""

    block: Block
    test: PairTest
    factor: Floats
    """The lower Cholesky factor of the covariance."""
    df: float | None = None

    def evidence(self, truth: Floats, oracle_run: int) -> Evidence:
        """`truth` is the tested matrix of the population."""
        test, replicates, resamples = self.test, self.block.replicates, self.block.resamples

        def oracle(_: int) -> NullDraws:
            matrices = np.broadcast_to(truth, (-(-replicates // oracle_run), *truth.shape))
            return LimitDraws(matrices, test.statistic, self._keys("oracle"), resamples)

        def bootstrap(batch: int) -> NullDraws:
            return test.bootstrap(self.rows(batch), self._keys("bootstrap", batch), resamples)

        def permutation(batch: int) -> NullDraws:
            return ShuffleDraws(test, self.rows(batch), self._keys("permutation", batch), resamples)

        nulls = {
            "permutation": _InBatches(permutation, self._batch_size, resamples),
            "oracle": _InBatches(oracle, replicates, resamples, oracle_run),
            "estimated": self._estimated(),
            "bootstrap": _InBatches(bootstrap, self._batch_size, resamples),
        }
        return Evidence(self.statistics(), test.law, nulls)

    def statistics(self) -> Floats:
        batches = range(-(-self.block.replicates // self._batch_size))
        return np.concatenate([self.test.of_rows(self.rows(batch)) for batch in batches])

    def rows(self, batch: int) -> Floats:
        """The tested rows of a batch of replicates."""
        n, d = self.test.n, self.test.d
        data = self._normals(batch) @ self.factor.T
        if self.df is not None:
            chi2 = self.block.rng("row scales", n, d, batch).chisquare(self.df, (len(data), n, 1))
            data /= np.sqrt(chi2)
        return self.test.tested_rows(data)

    def _estimated(self) -> NullDraws:
        resamples = self.block.resamples

        def make(batch: int) -> NullDraws:
            return self.test.estimated(self.rows(batch), self._keys("estimated", batch), resamples)

        return _InBatches(make, self._batch_size, resamples)

    @property
    def _batch_size(self) -> int:
        return max(1, _BATCH_FLOATS // (self.test.n * self.test.d))

    def _normals(self, batch: int) -> Floats:
        n, d, size = self.test.n, self.test.d, self._batch_size
        replicates = min(size, self.block.replicates - batch * size)
        return normals(self.block.key("rows", n, d, batch), self.block.index, replicates, n, d)

    def _keys(self, purpose: str, batch: int = 0) -> Ints:
        """The keys of the block's pools, from a batch's first on."""
        keys = draw_keys(self.block.rng(purpose, self.test.d), self.block.replicates)
        return keys[batch * self._batch_size :]


class WishartSamples(RowSamples):
    """Gaussian samples with n > d, drawn as their correlations.

    Rows are made afterwards, to match, and only for a bootstrap. So every procedure sees the
    same samples, and adding a bootstrap to a sweep changes no other number.
    """

    @cached_property
    def _correlations(self) -> Floats:
        block, n, d = self.block, self.test.n, self.test.d
        m, lanes = d * (d - 1) // 2, lanes_for(d)
        tiles, buffer = -(-block.replicates // lanes), block.workspace.buffer

        def draw_normals() -> Floats:
            flat = buffer("bartlett", (tiles * m * lanes,), np.float32)
            fill_normals(block.key("bartlett", d), block.index, flat)
            return flat.reshape(tiles, m, lanes)

        def draw_chi2() -> Floats:
            return block.rng("chi2", d).chisquare(n - 1.0 - np.arange(d), (tiles * lanes, d))

        noise = block.shared("bartlett", d, draw_normals), block.shared("chi2", (n, d), draw_chi2)
        out = buffer("sample correlations", (tiles * lanes, m))
        fill_sample_correlations(self.factor, *noise, out)
        return self.test.tested_correlations(out[: block.replicates])

    def statistics(self) -> Floats:
        return self.test.of_correlations(self._correlations)

    def rows(self, batch: int) -> Floats:
        noise = self._normals(batch)
        r = self._correlations[batch * self._batch_size :][: len(noise)]
        return rows_with_correlation(from_upper(r, self.test.d), noise)

    def _estimated(self) -> NullDraws:
        resamples = self.block.resamples

        def make(_: int) -> NullDraws:
            matrices = from_upper(self._correlations, self.test.d)
            return LimitDraws(matrices, self.test.statistic, self._keys("estimated"), resamples)

        return _InBatches(make, self.block.replicates, resamples)
