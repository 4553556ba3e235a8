"""Noise for resampling, as a function of a key and a position.

A replicate needs thousands of times more noise for its resamples than for its data. SplitMix64
has no state to carry from word to word, so it vectorises, and each replicate's stream costs one
key: drawing less for one replicate never moves the draws of another.
"""

import math

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.kernels import kernel

f32, u64 = np.float32, np.uint64

# Taylor coefficients, highest first, in the square of the argument; exact to float32 as used.
_ATANH = tuple(f32(1 / k) for k in (9, 7, 5, 3, 1))
_SIN = tuple(f32((-1) ** (k // 2) / math.factorial(k)) for k in (11, 9, 7, 5, 3, 1))
_COS = tuple(f32((-1) ** (k // 2) / math.factorial(k)) for k in (12, 10, 8, 6, 4, 2, 0))


def draw_keys(rng: np.random.Generator, count: int) -> Ints:
    """One key for each of `count` independent streams."""
    return rng.bit_generator.random_raw(count)


@kernel
def _word(key: np.uint64, position: int) -> np.uint64:
    z = key + u64(position) * u64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
    return z ^ (z >> u64(31))


@kernel(reorder=True)
def _series(coefficients: tuple[np.float32, ...], x: np.float32) -> np.float32:
    total = f32(0)
    for coefficient in coefficients:
        total = total * (x * x) + coefficient
    return total


@kernel(inline=True)
def _log(x: np.float32) -> np.float32:
    """The C library's log does not vectorise."""
    bits = f32(x).view(np.int32)
    exponent = np.int32(bits - 0x3F3504F3) >> 23  # leaves a mantissa within sqrt(2) of 1
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    ratio = (mantissa - f32(1)) / (mantissa + f32(1))
    return f32(exponent) * f32(math.log(2)) + f32(2) * ratio * _series(_ATANH, ratio)


@kernel
def fill_gaussian(key: np.uint64, start: int, out: Floats) -> None:
    """Box-Muller normals number start, start + 1, ..., as float32; start and size are even."""
    for i in range(out.size // 2):
        word = _word(key, start // 2 + i)
        uniform = (f32(np.uint32(word >> u64(32))) + f32(0.5)) * f32(2.0**-32)
        radius = np.sqrt(f32(-2) * _log(uniform))
        angle = f32(np.int32(word)) * f32(math.pi * 2.0**-32)  # half a turn; a spare bit mirrors it
        out[2 * i] = radius * angle * _series(_SIN, angle)
        out[2 * i + 1] = (radius if word & u64(1) else -radius) * _series(_COS, angle)


@kernel
def fill_counts(key: np.uint64, start: int, out: Floats) -> None:
    """How often each of n rows is drawn in resamples start, start + 1, ...; shape (draws, n)."""
    draws, n = out.shape
    half = (n + 1) // 2
    picks = np.empty(2 * half, np.uint32)
    counts = np.zeros(n, np.uint8)  # the chance of an overflow is below 1 / 256!
    for b in range(draws):
        for i in range(half):
            word = _word(key, (start + b) * half + i)
            picks[2 * i] = ((word >> u64(32)) * u64(n)) >> u64(32)
            picks[2 * i + 1] = ((word & u64(0xFFFFFFFF)) * u64(n)) >> u64(32)
        for i in range(n):
            counts[picks[i]] += 1
        for i in range(n):
            out[b, i], counts[i] = counts[i], 0
