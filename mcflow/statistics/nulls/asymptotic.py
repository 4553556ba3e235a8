"""Draws from N(0, Omega) in O(d^3) each, with no Omega: the null law of maxT."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.kernels import kernel
from mcflow.kernels.colouring import in_panels, multiply
from mcflow.kernels.normals import STEP, seeded, write_normals
from mcflow.kernels.vectors import LANES, fma, load, pointer, store
from mcflow.randomness import Workspace
from mcflow.statistics.nulls.chunks import SURELY_LINKED, chunk_width, spans
from mcflow.statistics.pairwise.correlations import cholesky, upper
from mcflow.statistics.pairwise.pair_statistics import Statistic


@kernel(bare=True)
def _draw(
    key: np.uint64,
    number: int,
    panels: Floats,
    depths: Ints,
    a: Floats,
    b: Floats,
    scratch: Floats,
    out: Floats,
) -> None:
    """G = L W L', for symmetric W of variance 1 (2 on the diagonal), is the limit of the sample
    covariance's error. Each pair's linear form of G goes in `out`; draws are on the last axis."""
    d, state = panels.shape[1], seeded(key, number)
    line = d * LANES
    square, half = pointer(scratch, 0), pointer(scratch, d * line)
    for first in range(0, out.shape[1], LANES):
        state, at = write_normals(state, half, d * (d + 1) // 2 * LANES), 0
        for i in range(d):
            for j in range(i + 1):
                value = load(half, at) * (2**0.5 if i == j else 1)
                store(square, i * line + j * LANES, value)
                store(square, j * line + i * LANES, value)
                at += LANES
        for j in range(0, d, 2):
            column = min(j, d - 2)
            multiply(
                panels,
                depths,
                d,
                pointer(square, column * line),
                pointer(half, column * LANES),
                line,
                LANES,
            )
        for i in range(0, d, 2):
            row = min(i, d - 2)
            multiply(
                panels,
                depths,
                row + 2,
                pointer(half, row * line),
                pointer(square, row * line),
                LANES,
                line,
            )
        pair = 0
        for i in range(d):
            own = load(square, i * (line + LANES))
            for j in range(i + 1, d):
                ends = own + load(square, j * (line + LANES))
                form = fma(ends, -b[pair], load(square, j * line + i * LANES)) * a[pair]
                store(pointer(out, 0), pair * out.shape[1] + first, form)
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
    def _forms(self) -> list[np.ndarray]:
        r = np.clip(upper(self.correlation), -SURELY_LINKED, SURELY_LINKED)
        forms = (np.ascontiguousarray(part, np.float32) for part in self.statistic.linear_form(r))
        return [*in_panels(cholesky(self.correlation)), *forms]

    @cached_property
    def _buffers(self) -> tuple[Floats, Floats]:
        d, buffer = self.correlation.shape[-1], Workspace().buffer
        width = -(-chunk_width(d * d, self.resamples, 512) // LANES) * LANES
        scratch = buffer("matrices", (2 * d * d * LANES + STEP,), np.float32)
        return scratch, buffer("draws", (d * (d - 1) // 2, width), np.float32)

    def chunks(self, pool: int) -> Iterator[Floats]:
        forms, (scratch, out), key = (
            [part[pool] for part in self._forms],
            self._buffers,
            self.keys[pool],
        )
        for index, draws in spans(self.resamples, out.shape[1]):
            _draw(key, index, *forms, scratch, out)
            yield out.T[:draws]
