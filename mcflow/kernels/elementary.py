"""Functions of vectors of float64, right to about 1e-14, from the four operations alone."""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from mcflow.arrays import Floats
from mcflow.kernels.jit import kernel
from mcflow.kernels.vectors import Vector, cast, fma, splat, sqrt, view, where


def _fitted(
    function: Callable[[Floats], Floats], low: float, high: float, degree: int
) -> tuple[float, ...]:
    """A polynomial, highest power first, in the variable that maps [low, high] to [-1, 1]."""
    series = chebyshev.Chebyshev.interpolate(function, degree, [low, high])
    return tuple(chebyshev.cheb2poly(series.coef)[::-1].tolist())


_EXP = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_ATANH = tuple(2 / k for k in range(19, 0, -2))
_LN2_HIGH, _LN2_LOW = math.log(2), 2.3190468138462996e-17
_LARGEST_Z = 40.0
_T_LOW = 4 / (4 + _LARGEST_Z)
_TAIL = _fitted(lambda t: special.erfcx((4 / t - 4) / math.sqrt(2)) / (2 * t), _T_LOW, 1, 19)
_W_LOW, _W_HIGH = 38.6**-0.25, (2 * math.log(2)) ** -0.125
_QUANTILE = _fitted(lambda w: -special.ndtri_exp(-(w**-8) / 2) - w**-4, _W_LOW, _W_HIGH, 21)


@kernel(inline=True)
def minimum(one: Vector, other: Vector) -> Vector:
    return where(one < other, one, other)


@kernel(inline=True)
def maximum(one: Vector, other: Vector) -> Vector:
    return where(one > other, one, other)


@kernel(inline=True)
def polynomial(coefficients: tuple[float, ...], x: Vector) -> Vector:
    """Horner's rule, highest power first."""
    value = splat(coefficients[0], x)
    for power in range(1, len(coefficients)):
        value = fma(value, x, coefficients[power])
    return value


@kernel(inline=True)
def exp(x: Vector) -> Vector:
    """For x up to 700. In two factors, so that it underflows gradually."""
    shifted = fma(x, 1 / _LN2_HIGH, 1.5 * 2**52)  # its last bits are the nearest whole number
    whole, twos = shifted - 1.5 * 2**52, view(shifted, np.int64) << 52 >> 52
    value = polynomial(_EXP, fma(whole, -_LN2_LOW, fma(whole, -_LN2_HIGH, x)))
    half = twos >> 1
    return value * view(half + 1023 << 52, x) * view(twos - half + 1023 << 52, x)


@kernel(inline=True)
def log(x: Vector) -> Vector:
    """For positive x of full precision."""
    twos = view(x, np.int64) - 0x3FE6A09E667F3BCD >> 52  # leaves a mantissa within sqrt(2) of 1
    mantissa = view(view(x, np.int64) - (twos << 52), x)
    ratio = (mantissa - 1) / (mantissa + 1)
    return fma(cast(cast(twos, np.int32), x), _LN2_HIGH, ratio * polynomial(_ATANH, ratio * ratio))


@kernel(inline=True)
def normal_tail(z: Vector) -> Vector:
    """P(Z > z), as exp(-z^2 / 2) times a smooth function of 4 / (4 + |z|)."""
    size = minimum(abs(z), splat(_LARGEST_Z, z))
    t, square = 4 / (size + 4), size * size
    smooth = t * polynomial(_TAIL, fma(t, 2 / (1 - _T_LOW), (_T_LOW + 1) / (_T_LOW - 1)))
    tail = exp(square * -0.5) * (smooth * fma(fma(size, size, -square), -0.5, 1))
    return where(z < 0, 1 - tail, tail)


@kernel(bare=True)
def normal_score(tail: Vector) -> Vector:
    """The z with P(Z > z) = tail, as r = sqrt(-2 log tail) plus a smooth function of r^(-1/4)."""
    r = sqrt(log(maximum(minimum(tail, 1 - tail), splat(1e-307, tail))) * -2)
    x = 2 / (_W_HIGH - _W_LOW) / sqrt(sqrt(r)) - (_W_HIGH + _W_LOW) / (_W_HIGH - _W_LOW)
    size = r + polynomial(_QUANTILE, x)
    return where(tail > 0.5, -size, size)
