"""The one generator of normals: sixteen SFC64 states side by side, feeding Box-Muller in float32.

A stream is named by a key and a number, and costs next to nothing to start. Its first n normals
do not depend on how many follow.
"""

import math

import numpy as np
from numpy import float32, float64, int32, uint64

from mcflow.arrays import Floats
from mcflow.kernels.elementary import polynomial
from mcflow.kernels.jit import kernel
from mcflow.kernels.vectors import (
    LANES,
    Pointer,
    Vector,
    cast,
    fma,
    halves,
    lane_numbers,
    pointer,
    splat,
    sqrt,
    store,
    view,
)

State = tuple[Vector, Vector, Vector, uint64]
STEP = 4 * LANES
"""The normals that are made at a time."""

_GOLDEN = uint64(0x9E3779B97F4A7C15)
# Interpolated at Chebyshev's nodes, and written out so that every machine has the same bits:
# -2 log(1 + x) / x; and sin(pi x) / x and cos(pi x) in x^2.
_LOG = (
    0.19790702,
    -0.32252496,
    0.34556413,
    -0.39826697,
    0.49937814,
    -0.66669214,
    1.0000075,
    -1.9999999,
)
_SIN = (0.07765591, -0.5982904, 2.5500774, -5.1677103, 3.1415927)
_COS = (0.21968243, -1.3318729, 4.0584106, -4.934793, 0.99999994)
_ROOT_HALF = 0x3F3504F3


@kernel(inline=True)
def _mixed(z: Vector) -> Vector:
    """SplitMix64's bijection."""
    z = (z ^ z >> 30) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> 27) * uint64(0x94D049BB133111EB)
    return z ^ z >> 31


@kernel(inline=True)
def seeded(key: uint64, number: int) -> State:
    """No two keys, numbers or lanes share a state."""
    lanes = cast(lane_numbers(), uint64) + (splat(number, uint64) << 4)
    a = _mixed(lanes * _GOLDEN + key)
    b = _mixed(a + key)
    return a, b, _mixed(b + lanes), uint64(1)


@kernel(inline=True)
def advanced(state: State) -> tuple[Vector, State]:
    """64 random bits for each lane."""
    a, b, c, counter = state
    word = a + b + counter
    return word, (b ^ b >> 11, c + (c << 3), (c << 24 | c >> 40) + word, counter + uint64(1))


@kernel(inline=True)
def uniform(state: State) -> tuple[Vector, State]:
    """Strictly between 0 and 1."""
    word, state = advanced(state)
    return view(word >> 12 | 0x3FF0000000000000, float64) - (1 - 2.0**-53), state


@kernel(inline=True)
def box_muller(coarse: Vector, fine: Vector, turn: Vector) -> tuple[Vector, Vector]:
    """The radius takes 62 bits of two words, so the tail is right out to 9.3."""
    low = cast(fine & 0x7FFFFFFF | 1, float32)
    bits = view(fma(cast(coarse & 0x7FFFFFFF, float32), 2.0**31, low), int32) - _ROOT_HALF
    x = view((bits & 0x7FFFFF) + _ROOT_HALF, float32) - 1
    twos = cast((bits >> 23) - 62, float32)
    radius = sqrt(abs(fma(x, polynomial(_LOG, x), twos * (-2 * math.log(2)))))
    angle = cast(turn, float32) * 2.0**-32  # half a turn; its last bit mirrors it
    mirrored, square = view(view(radius, int32) ^ turn << 31, float32), angle * angle
    return radius * angle * polynomial(_SIN, square), mirrored * polynomial(_COS, square)


@kernel(inline=True)
def write_normals(state: State, out: Pointer, size: int) -> State:
    """`size` normals, and as many more as fill the last STEP."""
    for at in range(0, size, STEP):
        coarse, state = advanced(state)
        fine, state = advanced(state)
        turn, state = advanced(state)
        (a, b), (c, d), (e, f) = halves(coarse), halves(fine), halves(turn)
        (w, x), (y, z) = box_muller(a, c, e), box_muller(b, d, f)
        store(out, at, w)
        store(out, at + LANES, x)
        store(out, at + 2 * LANES, y)
        store(out, at + 3 * LANES, z)
    return state


@kernel
def fill_normals(key: uint64, number: int, out: Floats) -> None:
    """For a flat array of float32."""
    whole, last = out.size // STEP * STEP, np.empty(STEP, float32)
    state = seeded(key, number)
    for at in range(0, out.size, STEP):
        state = write_normals(state, pointer(out, at) if at < whole else pointer(last, 0), STEP)
    for i in range(out.size - whole):
        out[whole + i] = last[i]


def normals(key: uint64, number: int, *shape: int) -> Floats:
    """As float64."""
    fill_normals(key, number, out := np.empty(math.prod(shape), float32))
    return out.reshape(shape).astype(float)
