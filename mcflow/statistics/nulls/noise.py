"""Noise for resampling, as a function of a key and a position.

Each replicate's resamples have a stream of their own, at the cost of one key: drawing less for one
replicate never moves the draws of another.
"""

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.kernels import kernel
from mcflow.kernels.normals import advanced, seeded
from mcflow.kernels.vectors import LANES, cast, pointer, store


def draw_keys(rng: np.random.Generator, count: int) -> Ints:
    """One key from `rng` for each of `count` independent streams.

    Example:
        >>> mcflow.statistics.draw_keys(np.random.default_rng(0), 3).shape
        (3,)
    """
    return rng.bit_generator.random_raw(count)


@kernel
def fill_counts(key: np.uint64, start: int, out: Floats) -> None:
    """How often each of n rows is drawn in resamples start, start + 1, ...; shape (draws, n)."""
    draws, n = out.shape
    picks = np.empty(n + 2 * LANES, np.uint32)
    counts = np.zeros(n, np.uint8)  # the chance of an overflow is below 1 / 256!
    for b in range(draws):
        state = seeded(key, start + b)
        for at in range(0, n, 2 * LANES):
            word, state = advanced(state)
            store(pointer(picks, at), 0, cast((word >> 32) * n >> 32, np.uint32))
            store(pointer(picks, at), LANES, cast((word & 0xFFFFFFFF) * n >> 32, np.uint32))
        for i in range(n):
            counts[picks[i]] += 1
        for i in range(n):
            out[b, i], counts[i] = counts[i], 0
