"""NumPy's own standard normals, bit for bit, at a fifth of the cost of its call."""

import ctypes

import numpy as np
from numba.np.random._constants import ki_double, wi_double
from numpy import uint64

from mcflow.arrays import Floats, Ints
from mcflow.kernels.jit import kernel

_SIGNED_WIDTHS = np.concatenate([wi_double, -wi_double])


def fill_normals(rng: np.random.Generator, out: Floats) -> None:
    """`rng.standard_normal(out=out)`, for an SFC64 generator and a contiguous array."""
    if not isinstance(rng.bit_generator, np.random.SFC64):
        raise TypeError("expected an SFC64 generator")
    state = (ctypes.c_uint64 * 4).from_address(rng.bit_generator.ctypes.state_address)
    _fill(rng, np.ctypeslib.as_array(state), out.reshape(-1, copy=False))


@kernel
def _fill(rng: np.random.Generator, state: Ints, out: Floats) -> None:
    """98.5% of ziggurat draws take one word and one product. Those are made here with the state
    in registers; for the others, the generator is handed its state back and does the draw."""
    a, b, c, counter = state[0], state[1], state[2], state[3]
    for i in range(out.size):
        word = a + b + counter
        size = (word >> uint64(9)) & uint64(2**52 - 1)
        if size < ki_double[word & uint64(255)]:
            out[i] = np.int64(size) * _SIGNED_WIDTHS[word & uint64(511)]
            rotated = (c << uint64(24)) | (c >> uint64(40))
            a, b, c = b ^ (b >> uint64(11)), c + (c << uint64(3)), rotated + word
            counter += uint64(1)
        else:
            state[0], state[1], state[2], state[3] = a, b, c, counter
            out[i] = rng.standard_normal()
            a, b, c, counter = state[0], state[1], state[2], state[3]
    state[0], state[1], state[2], state[3] = a, b, c, counter
