"""Where the non-nulls of a Gaussian model lie, and their signs."""

from typing import Literal

import numpy as np

from mcflow.arrays import Floats
from mcflow.kernels import kernel
from mcflow.randomness import Block

Signs = Literal["equal", "alternating", "random"]
Placement = Literal["last", "spread", "random"]


def random_pattern(m: int, m1: int, signs: Signs, placement: Placement, block: Block) -> Floats:
    """A `fixed_pattern` for each replicate, drawn afresh so that standard errors cover it."""

    def draw() -> Floats:
        pattern = block.workspace.buffer("pattern", (block.replicates, m))
        if placement == "random":
            _place_at_random(block.rng("placement", m), m1, signs == "alternating", pattern)
        else:
            pattern[:] = fixed_pattern(m, m1, "equal", placement)
        if signs == "random":
            _flip_at_random(block.rng("signs", m), pattern)
        return pattern

    return block.shared("pattern", (m, m1, signs, placement), draw)


def fixed_pattern(m: int, m1: int, signs: Signs, placement: Placement) -> Floats:
    """+1 or -1 at the non-nulls, and 0 elsewhere."""
    order = np.arange(m1)
    places = (2 * order + 1) * m // max(2 * m1, 1) if placement == "spread" else m - m1 + order
    pattern = np.zeros(m)
    pattern[places] = 1 - 2 * (order % 2) if signs == "alternating" else 1
    return pattern


@kernel
def _place_at_random(rng: np.random.Generator, m1: int, alternate: bool, out: Floats) -> None:
    m = out.shape[1]
    for row in range(len(out)):
        for i in range(m):
            out[row, i] = 0
        for top in range(m - m1, m):  # Floyd's sampling without replacement
            pick = int(rng.random() * (top + 1))
            out[row, top if out[row, pick] else pick] = 1
        if alternate:
            sign = 1.0
            for i in range(m):
                out[row, i] *= sign
                sign -= 2 * out[row, i]


@kernel
def _flip_at_random(rng: np.random.Generator, pattern: Floats) -> None:
    for row in range(len(pattern)):
        for start in range(0, pattern.shape[1], 32):
            bits = int(rng.random() * 2**32)
            for i in range(min(32, pattern.shape[1] - start)):
                pattern[row, np.uint64(start + i)] *= 1 - 2 * (bits >> i & 1)
