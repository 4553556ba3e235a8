"""Square roots of a correlation matrix: maps from white noise to N(0, Sigma), row by row."""

from dataclasses import dataclass

import numpy as np

from mcflow.arrays import Floats
from mcflow.kernels import kernel

PANEL = 96


@dataclass(frozen=True)
class Root:
    """The identity, and the contract of every root."""

    m: int

    @property
    def width(self) -> int:
        """The normals that one replicate takes."""
        return self.m

    def apply(self, noise: Floats, out: Floats) -> Floats:
        """Colour noise of shape (replicates, width), perhaps into `out`, (replicates, m)."""
        return noise

    def matrix(self) -> Floats:
        rows = self.apply(np.eye(self.width), np.empty((self.width, self.m)))
        return rows.T @ rows


@dataclass(frozen=True)
class BlockRoot(Root):
    """Independent equicorrelated blocks. The symmetric root serves negative rho too."""

    size: int
    rho: float

    def apply(self, noise: Floats, out: Floats) -> Floats:
        _mix_blocks(noise, self.size, self.rho, out)
        return out


@kernel(reorder=True)
def _mix_blocks(noise: Floats, size: int, rho: float, out: Floats) -> None:
    m, own = noise.shape[1], np.sqrt(1 - rho)
    full = (np.sqrt(max(1 + (size - 1) * rho, 0)) - own) / size
    rest = max(m % size, 1)
    last = (np.sqrt(max(1 + (rest - 1) * rho, 0)) - own) / rest
    for row in range(len(noise)):
        for start in range(0, m, size):
            members = range(np.uint64(start), np.uint64(min(start + size, m)))
            common = 0.0
            for i in members:
                common += noise[row, i]
            common *= full if start + size <= m else last
            for i in members:
                out[row, i] = own * noise[row, i] + common


@dataclass(frozen=True)
class Ar1Root(Root):
    rho: float

    def apply(self, noise: Floats, out: Floats) -> Floats:
        _autoregress(noise, self.rho, out)
        return out


@kernel(reorder=True)
def _autoregress(noise: Floats, rho: float, out: Floats) -> None:
    # Four rows at a time: one alone would wait on its previous value.
    last, scale = len(noise) - 1, np.sqrt(1 - rho * rho)
    for first in range(0, len(noise), 4):
        a, b, c, d = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
        noise_a, noise_b, noise_c, noise_d = noise[a], noise[b], noise[c], noise[d]
        out_a, out_b, out_c, out_d = out[a], out[b], out[c], out[d]
        w, x, y, z, weight = 0.0, 0.0, 0.0, 0.0, 1.0
        for i in range(noise.shape[1]):
            out_a[i] = w = weight * noise_a[i] + rho * w
            out_b[i] = x = weight * noise_b[i] + rho * x
            out_c[i] = y = weight * noise_c[i] + rho * y
            out_d[i] = z = weight * noise_d[i] + rho * z
            weight = scale


@dataclass(frozen=True)
class BandRoot(Root):
    bands: Floats
    """The Cholesky factor: bands[lag, i] is its entry (i + lag, i)."""

    def apply(self, noise: Floats, out: Floats) -> Floats:
        _mix_bands(noise, self.bands, out)
        return out


@kernel(reorder=True)
def _mix_bands(noise: Floats, bands: Floats, out: Floats) -> None:
    for row in range(len(noise)):
        for i in range(noise.shape[1]):
            out[row, i] = bands[0, i] * noise[row, i]
        for lag in range(1, len(bands)):
            for i in range(noise.shape[1] - lag):
                out[row, np.uint64(i + lag)] += bands[lag, i] * noise[row, i]


@dataclass(frozen=True)
class FactorRoot(Root):
    """Sigma = L L' + a diagonal."""

    loadings: Floats
    """L', of shape (factors, m)."""
    own: Floats

    @classmethod
    def of(cls, loadings: Floats) -> "FactorRoot":
        own = np.sqrt(np.maximum(1 - np.sum(loadings**2, axis=1), 0))
        return cls(len(loadings), np.ascontiguousarray(loadings.T), own)

    @property
    def width(self) -> int:
        return self.m + len(self.loadings)

    def apply(self, noise: Floats, out: Floats) -> Floats:
        _mix_factors(noise, self.loadings, self.own, out)
        return out


@kernel(reorder=True)
def _mix_factors(noise: Floats, loadings: Floats, own: Floats, out: Floats) -> None:
    m = own.size
    for row in range(len(noise)):
        for i in range(m):
            out[row, i] = own[i] * noise[row, i]
        for factor in range(len(loadings)):
            value = noise[row, m + factor]
            for i in range(m):
                out[row, i] += loadings[factor, i] * value


@dataclass(frozen=True)
class DifferenceRoot(Root):
    groups: int

    @property
    def width(self) -> int:
        return self.groups

    def apply(self, noise: Floats, out: Floats) -> Floats:
        _differences(noise, out)
        return out


@kernel
def _differences(noise: Floats, out: Floats) -> None:
    for row in range(len(noise)):
        for i in range(noise.shape[1]):
            before, value = i * (i - 1) // 2, noise[row, i]
            for j in range(i):
                out[row, np.uint64(before + j)] = (value - noise[row, j]) * np.sqrt(0.5)


@dataclass(frozen=True)
class DenseRoot(Root):
    rows: Floats
    """Of shape (width, m), with Sigma = rows' rows."""

    @property
    def width(self) -> int:
        return len(self.rows)

    def apply(self, noise: Floats, out: Floats) -> Floats:
        return np.matmul(noise, self.rows, out=out)


@dataclass(frozen=True)
class TriangularRoot(DenseRoot):
    """Upper triangular rows: by panels of columns, the product skips nearly half its work."""

    def apply(self, noise: Floats, out: Floats) -> Floats:
        panel = max(PANEL, self.m // 8)
        for start in range(0, self.m, panel):
            stop = start + panel
            np.matmul(noise[:, :stop], self.rows[:stop, start:stop], out=out[:, start:stop])
        return out
