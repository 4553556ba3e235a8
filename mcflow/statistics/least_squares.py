"""t tests of contrasts in a linear model, and their draws by resampling its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.kernels import kernel
from mcflow.statistics.nulls.chunks import TIE, chunk_width, spans

Resampling = Literal["flip", "permute", "bootstrap"]


@dataclass(frozen=True)
class Contrasts:
    """Each is tested on every outcome."""

    basis: Floats
    """Orthonormal, of shape (rows, columns of the design)."""
    weights: Floats
    """(contrasts, columns): the unit vector of each contrast, in that basis."""

    @classmethod
    def of(cls, design: Floats, contrasts: Floats) -> Self:
        basis, triangle = np.linalg.qr(design)
        weights = np.linalg.solve(triangle.T, contrasts.T).T
        return cls(basis, weights / np.linalg.norm(weights, axis=1, keepdims=True))

    @property
    def df(self) -> int:
        return self.basis.shape[0] - self.basis.shape[1]

    def parts(self, projections: Floats, squares: Floats) -> tuple[Floats, Floats]:
        """The z statistics (..., contrasts, outcomes), and what turns them into t."""
        left = squares[..., None, :] - np.sum(projections**2, axis=-2, keepdims=True)
        return self.weights @ projections, np.sqrt(
            self.df / np.maximum(left, 1e-12 * squares[..., None, :] + 1e-300)
        )


@dataclass
class RowDraws:
    contrasts: Contrasts
    rows: Floats
    """(replicates, rows, outcomes): what is resampled."""
    how: Resampling
    keys: Ints
    resamples: int
    run: int = field(default=1, init=False)

    def chunks(self, pool: int) -> Iterator[Floats]:
        basis, rows = self.contrasts.basis, self.rows[pool]
        (n, p), rng = basis.shape, np.random.default_rng(self.keys[pool])
        width = chunk_width(
            2 * (n * p + len(self.contrasts.weights) * rows.shape[1]), self.resamples, 128
        )
        for _, draws in spans(self.resamples, width):
            weights, counts = np.zeros((draws, p, n)), np.zeros((draws, n))
            _resample(
                basis,
                rng.random((draws, n)),
                self.how == "flip",
                self.how == "permute",
                weights,
                counts,
            )
            projections = (weights.reshape(-1, n) @ rows).reshape(draws, p, -1)
            z, scales = self.contrasts.parts(projections, counts @ rows**2)
            yield (TIE * z * scales).reshape(draws, -1)


@kernel
def _resample(
    basis: Floats, uniforms: Floats, flips: bool, permutes: bool, weights: Floats, counts: Floats
) -> None:
    """For each draw, what each row adds to the projections, and how often it is taken."""
    n, p = basis.shape
    order = np.arange(n)
    for draw in range(len(uniforms)):
        for i in range(n):
            u, row, sign = uniforms[draw, i], i, 1.0
            if flips:
                sign = 1.0 if u < 0.5 else -1.0
            elif permutes:
                other = i + int(u * (n - i))
                order[i], order[other] = order[other], order[i]
                row = order[i]
            else:
                row = int(u * n)
            counts[draw, row] += 1
            for j in range(p):
                weights[draw, j, row] += sign * basis[i, j]
