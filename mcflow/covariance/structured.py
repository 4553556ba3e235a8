"""Families of covariances with a structure that makes a draw cost O(m)."""

import math
from collections.abc import Hashable
from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import model_validator

from mcflow.covariance.dense import MAX_DENSE, dense_root
from mcflow.covariance.roots import Ar1Root, BandRoot, BlockRoot, DifferenceRoot, FactorRoot, Root
from mcflow.errors import InputError
from mcflow.inputs.record import Array, Correlation, Count, Record, Share
from mcflow.plugins.fingerprint import by_value

MAX_ENTRIES = MAX_DENSE**2


class Family(Record):
    """A correlation matrix for each m. Its fields are keys of the `gaussian` model."""

    is_random: ClassVar[bool] = False

    @cached_property
    def key(self) -> Hashable:
        """Equal for equal families."""
        return type(self), by_value(dict(self))

    def entries(self, m: int) -> int:
        """The numbers that its root holds."""
        return 0

    def check(self, m: int) -> None:
        """Refuse an m that does not suit the parameters, quickly."""
        if self.entries(m) > MAX_ENTRIES:
            raise InputError(
                f"at m = {m:,} this covariance is held as {self.entries(m):,} numbers, past the"
                f" limit of {MAX_ENTRIES:,} (a dense matrix at m = {MAX_DENSE:,})"
            )

    def root(self, m: int, rng: np.random.Generator) -> Root:
        raise NotImplementedError


class Independent(Family):
    def root(self, m: int, rng: np.random.Generator) -> Root:
        return Root(m)


class Equicorrelated(Family):
    rho: Correlation

    def size(self, m: int) -> int:
        return m

    def check(self, m: int) -> None:
        size = self.size(m)
        if (eigenvalue := 1 + (size - 1) * self.rho) < -1e-12:
            raise InputError(
                f"rho = {self.rho:g} among {size} variables gives the eigenvalue {eigenvalue:.3g};"
                f" rho must be at least -1/{size - 1}"
            )

    def root(self, m: int, rng: np.random.Generator) -> Root:
        return BlockRoot(m, self.size(m), self.rho)


class Blocks(Equicorrelated):
    """Independent equicorrelated blocks; the last may be shorter."""

    block_size: Count = 10

    def size(self, m: int) -> int:
        return min(self.block_size, m)


class Ar1(Family):
    """Sigma_ij = rho^|i - j|."""

    rho: Correlation

    def root(self, m: int, rng: np.random.Generator) -> Root:
        return Ar1Root(m, self.rho)


class Toeplitz(Family):
    """The `correlations` at lags 1, 2, ... and 0 beyond; without them, `rho` at lag 1."""

    correlations: tuple[Correlation, ...] | None = None
    rho: Correlation | None = None

    @model_validator(mode="after")
    def _has_lags(self) -> "Toeplitz":
        if self.correlations is None and self.rho is None:
            raise ValueError("a toeplitz covariance needs 'correlations' or 'rho'")
        return self

    def _first_row(self, m: int) -> np.ndarray:
        return np.array([1.0, *((self.rho,) if self.correlations is None else self.correlations)])[
            :m
        ]

    def entries(self, m: int) -> int:
        return m * self._first_row(m).size

    def root(self, m: int, rng: np.random.Generator) -> Root:
        from scipy import linalg

        row = self._first_row(m)
        if row.size <= 32 or m > MAX_DENSE:
            try:
                bands = linalg.cholesky_banded(np.tile(row[:, None], m), lower=True)
                return BandRoot(m, np.ascontiguousarray(bands))
            except linalg.LinAlgError:
                if m > 2000:  # too slow to find the eigenvalue at fault
                    raise InputError(
                        f"the toeplitz correlations are not positive definite at m = {m:,}"
                    ) from None
        return dense_root(linalg.toeplitz(np.pad(row, (0, m - row.size))), m)


class Factor(Family):
    """Sigma = L L' off the diagonal. L is `loadings`, a row for each variable; without them, row
    i points along cos(pi j (i + 1/2) / m), j = 0, ..., factors - 1, with squared length `rho`."""

    loadings: Array | None = None
    factors: Count = 2
    rho: Share | None = None

    def entries(self, m: int) -> int:
        return m * self.factors if self.loadings is None else self.loadings.size

    def check(self, m: int) -> None:
        super().check(m)
        if self.loadings is None:
            if self.rho is None:
                raise InputError("a factor covariance needs 'loadings' or 'rho'")
            return
        if self.loadings.ndim not in (1, 2) or len(self.loadings) != m:
            raise InputError(f"loadings has shape {self.loadings.shape}; it needs m = {m} rows")
        shares = np.sum(self.loadings.reshape(m, -1) ** 2, axis=1)
        if shares.max() > 1 + 1e-12:
            raise InputError(
                f"the squares of row {shares.argmax() + 1} of loadings add up to {shares.max():g},"
                " more than 1"
            )

    def root(self, m: int, rng: np.random.Generator) -> Root:
        if self.loadings is not None:
            return FactorRoot.of(self.loadings.reshape(m, -1))
        waves = np.cos(np.pi * np.outer(np.arange(m) + 0.5, np.arange(self.factors)) / m)
        return FactorRoot.of(math.sqrt(self.rho or 0) * unit_rows(waves))


class Pairwise(Family):
    """All differences (Z_i - Z_j) / sqrt(2), j < i: Counter-example 3.2 of Roux (2018)."""

    def check(self, m: int) -> None:
        g = self._groups(m)
        if math.comb(g, 2) != m:
            raise InputError(
                f"m = {m} is not a number of pairs, as pairwise differences need;"
                f" the nearest are {math.comb(g, 2)} and {math.comb(g + 1, 2)}"
            )

    def check_means(self, mu: np.ndarray | None, m: int) -> None:
        """They must be the differences of g means, which those from the first group fix."""
        g = self._groups(m)
        i, j = np.tril_indices(g, -1)
        means = None if mu is None else np.r_[0, mu[j == 0]]
        if mu is None or means is None or not np.allclose(means[i] - means[j], mu):
            raise InputError(
                f"no {g} means have these pairwise differences; m0 = {m - g + 1} shifts the last"
                " group, and `mean` may list the differences of any means"
            )

    def root(self, m: int, rng: np.random.Generator) -> Root:
        return DifferenceRoot(m, self._groups(m))

    @staticmethod
    def _groups(m: int) -> int:
        return (1 + math.isqrt(1 + 8 * m)) // 2


def unit_rows(matrix: np.ndarray) -> np.ndarray:
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
