"""Square roots of a correlation matrix: maps from white noise to N(0, Sigma)."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.kernels import colouring
from mcflow.kernels.vectors import LANES
from mcflow.randomness import Workspace

_SPARE = 8
"""Vectors that drawing may overrun."""


@dataclass(frozen=True)
class Root:
    """The identity, and the contract of every root."""

    m: int
    kind: ClassVar[int] = colouring.INDEPENDENT
    deviations: Floats | float = field(default=1.0, kw_only=True)
    """The standard deviations that were divided out."""

    @property
    def width(self) -> int:
        """The normals that one replicate takes."""
        return self.m

    def matrix(self) -> Floats:
        return np.eye(self.m)

    def weights(self) -> tuple[int, Floats]:
        """A size and the numbers that its kernel takes."""
        return 0, np.zeros(1)

    @cached_property
    def _rounded(self) -> tuple[int, Floats]:
        size, weights = self.weights()
        return size, np.ravel(weights).astype(np.float32)

    def draw(
        self, key: np.uint64, number: int, tiles: int, workspace: Workspace, name: str
    ) -> Floats:
        """Tiles from one stream, in the buffer of this name."""
        size = tiles * self.m * LANES
        out = workspace.buffer(name, (size + (self._overrun + _SPARE) * LANES,), np.float32)
        self._fill(key, number, tiles, out)
        return out[:size].reshape(tiles, self.m, LANES)

    @property
    def _overrun(self) -> int:
        return max(self.width - self.m, 0)

    def _fill(self, key: np.uint64, number: int, tiles: int, out: Floats) -> None:
        colouring.draw_structured(
            key, number, self.kind, *self._rounded, self.m, self.width, tiles, out
        )


@dataclass(frozen=True)
class BlockRoot(Root):
    """Independent equicorrelated blocks. The symmetric root serves negative rho too."""

    size: int
    rho: float
    kind = colouring.BLOCKS

    def matrix(self) -> Floats:
        block = np.arange(self.m) // self.size
        return self.rho * (block[:, None] == block) + (1 - self.rho) * np.eye(self.m)

    def weights(self) -> tuple[int, Floats]:
        own, sizes = math.sqrt(1 - self.rho), np.array([self.size, max(self.m % self.size, 1)])
        return self.size, np.r_[
            own, (np.sqrt(np.maximum(1 + (sizes - 1) * self.rho, 0)) - own) / sizes
        ]


@dataclass(frozen=True)
class Ar1Root(Root):
    rho: float
    kind = colouring.AR1

    def matrix(self) -> Floats:
        places = np.arange(self.m)
        return (self.rho**places)[abs(places[:, None] - places)]

    def weights(self) -> tuple[int, Floats]:
        gap = float(np.float32(1 - abs(self.rho)))
        return 0, np.array([math.copysign(1, self.rho), gap, math.sqrt(gap * (2 - gap))])


@dataclass(frozen=True)
class BandRoot(Root):
    bands: Floats
    """The Cholesky factor: bands[lag, i] is its entry (i + lag, i)."""
    kind = colouring.BANDS

    def matrix(self) -> Floats:
        factor = sum(np.diag(band[: self.m - lag], -lag) for lag, band in enumerate(self.bands))
        return factor @ np.transpose(factor)

    def weights(self) -> tuple[int, Floats]:
        return len(self.bands), np.transpose(
            [np.roll(band, lag) for lag, band in enumerate(self.bands)]
        )


@dataclass(frozen=True)
class FactorRoot(Root):
    """Sigma = L L' + a diagonal."""

    loadings: Floats
    """L, of shape (m, factors)."""
    kind = colouring.FACTORS

    @classmethod
    def of(cls, loadings: Floats) -> "FactorRoot":
        return cls(len(loadings), loadings)

    @property
    def width(self) -> int:
        return self.m + self.loadings.shape[1]

    def matrix(self) -> Floats:
        sigma = self.loadings @ self.loadings.T
        np.fill_diagonal(sigma, 1)
        return sigma

    def weights(self) -> tuple[int, Floats]:
        own = np.sqrt(np.maximum(1 - np.sum(self.loadings**2, axis=1), 0))
        return self.loadings.shape[1], np.column_stack([own, self.loadings])


@dataclass(frozen=True)
class DifferenceRoot(Root):
    groups: int
    kind = colouring.DIFFERENCES

    @property
    def width(self) -> int:
        return self.groups

    @property
    def _overrun(self) -> int:
        return self.groups

    def matrix(self) -> Floats:
        later, earlier = np.tril_indices(self.groups, -1)
        contrasts = np.eye(self.groups)[later] - np.eye(self.groups)[earlier]
        return contrasts @ contrasts.T / 2


@dataclass(frozen=True)
class DenseRoot(Root):
    """The product skips the zeros of a triangular factor."""

    factor: Floats
    """Of shape (m, width), with Sigma = factor factor'."""

    @property
    def width(self) -> int:
        return self.factor.shape[1]

    def matrix(self) -> Floats:
        return self.factor @ self.factor.T

    @cached_property
    def _panels(self) -> tuple[Floats, Ints]:
        return colouring.in_panels(self.factor)

    @property
    def _overrun(self) -> int:
        return self.m + 2 * self.width

    def _fill(self, key: np.uint64, number: int, tiles: int, out: Floats) -> None:
        colouring.draw_dense(key, number, *self._panels, self.m, tiles, out)
