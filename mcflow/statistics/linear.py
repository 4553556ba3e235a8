"""One coefficient of a linear model, tested on many outcomes, with its draws from the joint null.

Groups may differ in variance, so the statistic is Welch's. For the same reason the draws flip the
signs of residuals, which leaves each subject its own variance, and do not swap subjects.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.kernels import kernel
from mcflow.statistics.nulls.chunks import TIE, chunk_width, spans

_OUTCOMES = 256
"""Taken at a time, so that their products stay in the processor's cache."""


@dataclass(frozen=True)
class Design:
    """`columns` (n, p) has full rank, and the tested one last. `groups` numbers the rows'
    variances from 0."""

    columns: Floats
    groups: Ints

    @cached_property
    def basis(self) -> Floats:
        """Its last column is what the tested one adds to the others."""
        basis, triangle = np.linalg.qr(self.columns)
        return basis * np.sign(triangle.diagonal())

    @cached_property
    def members(self) -> Floats:
        return 1.0 * (self.groups == np.arange(self.groups.max() + 1)[:, None])

    @cached_property
    def free_rows(self) -> Floats:
        return self.members @ (1 - (self.basis**2).sum(axis=1))

    @cached_property
    def shares(self) -> Floats:
        """What each group's sum of squared residuals adds to the coefficient's variance."""
        return self.members @ self.basis[:, -1] ** 2 / self.free_rows

    def squares(self, outcomes: Floats) -> Floats:
        return self.members @ (outcomes - self.basis @ (self.basis.T @ outcomes)) ** 2

    def test(self, outcomes: Floats) -> tuple[Floats, float]:
        """Each outcome's t, and the degrees of freedom of all.

        Satterthwaite's, from each outcome's own variances, is liberal far out in the tail. So the
        groups' shares of the variance are averaged over the outcomes first.
        """
        parts = self.shares[:, None] * self.squares(outcomes) + 1e-30
        variance = parts.sum(axis=0)
        df = 1 / np.sum(np.mean((parts / variance) ** 2, axis=1) / self.free_rows)
        return self.basis[:, -1] @ outcomes / np.sqrt(variance), df

    def null_residuals(self, outcomes: Floats) -> Floats:
        """Without the tested column. Weights keep a noisy group out of the other's residuals."""
        variances = self.squares(outcomes) / self.free_rows[:, None] + 1e-30
        scale = np.sqrt(np.mean(variances / variances.sum(axis=0), axis=1))[self.groups, None]
        others = np.linalg.qr(self.columns[:, :-1] / scale)[0]
        residuals = outcomes - scale * others @ (others.T @ (outcomes / scale))
        return residuals / np.sqrt((1 - (others**2).sum(axis=1, keepdims=True)).clip(1e-6))


@dataclass
class FlipDraws:
    design: Design
    outcomes: Floats
    seed: int
    resamples: int
    run: int = field(default=1, init=False)

    def chunks(self, pool: int) -> Iterator[Floats]:
        design, (n, m) = self.design, self.outcomes.shape
        residuals = design.null_residuals(self.outcomes)
        residuals /= np.sqrt((residuals**2).sum(axis=0)) + 1e-30
        rows = [np.flatnonzero(members) for members in design.members]
        parts = [np.ascontiguousarray(residuals[some].T, np.float32) for some in rows]
        totals = (design.shares @ (design.members @ residuals**2)).astype(np.float32)
        # With u the projections of each group's rows, the variance is the total less u' F u.
        p, grams = (
            design.basis.shape[1],
            [design.basis[some].T @ design.basis[some] for some in rows],
        )
        pooled = np.tensordot(design.shares, grams, 1)
        form = np.kron(np.add.outer(design.shares, design.shares), np.eye(p))
        form = (form - np.tile(pooled, (len(rows), len(rows)))).astype(np.float32)
        width = chunk_width(m, self.resamples)
        out = np.empty((m, width), np.float32)
        projections = np.empty((len(rows), _OUTCOMES, p * width), np.float32)
        rng = np.random.default_rng(self.seed)
        for _, draws in spans(self.resamples, width):
            signs = 1 - 2 * (rng.random((width, n)).T < 0.5)
            flipped = (
                (design.basis[:, :, None] * signs[:, None, :]).astype(np.float32).reshape(n, -1)
            )
            by_group = [flipped[some] for some in rows]
            for first in range(0, m, _OUTCOMES):
                chosen = slice(first, min(first + _OUTCOMES, m))
                for part, weights, to in zip(parts, by_group, projections, strict=True):
                    np.matmul(part[chosen], weights, out=to[: chosen.stop - first])
                _studentise(
                    projections.reshape(len(rows), _OUTCOMES, p, width),
                    form,
                    totals[chosen],
                    out[chosen],
                )
            yield out.T[:draws]


@kernel
def _studentise(projections: Floats, form: Floats, totals: Floats, out: Floats) -> None:
    groups, _, p, width = projections.shape
    variance, mixed = np.empty(width, np.float32), np.empty(width, np.float32)
    for j in range(len(out)):
        variance[:] = totals[j]
        for a in range(groups * p):
            one = projections[a // p, j, a % p]
            for k in range(width):
                mixed[k] = form[a, a] * one[k]
            for b in range(a):
                other, weight = projections[b // p, j, b % p], np.float32(2) * form[a, b]
                for k in range(width):
                    mixed[k] += weight * other[k]
            for k in range(width):
                variance[k] -= mixed[k] * one[k]
        mixed[:] = 0
        for g in range(groups):
            last = projections[g, j, p - 1]
            for k in range(width):
                mixed[k] += last[k]
        rounding = np.float32(1e-6) * totals[j]
        for k in range(width):
            out[j, k] = (
                np.float32(TIE) * mixed[k] / np.sqrt(max(variance[k] - rounding, np.float32(1e-20)))
            )
