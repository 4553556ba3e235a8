"""From a stream of normals to N(0, Sigma), for each structure of Sigma.

The result is *tiles*, of shape (tiles, m, LANES): a vector holds one statistic of 16 replicates. So
every recursion along the hypotheses vectorises. Each tile is drawn in its own place and coloured
there, while it is in the cache; what it overruns belongs to the next tile, or is spare.
"""

import numpy as np
from numpy import float32, uint64

from mcflow.arrays import Floats, Ints
from mcflow.kernels.jit import kernel
from mcflow.kernels.normals import STEP, State, seeded, write_normals
from mcflow.kernels.vectors import LANES, Pointer, Vector, fma, load, pointer, splat, store

INDEPENDENT, BLOCKS, AR1, BANDS, FACTORS, DIFFERENCES = range(6)
PANEL = 4
"""Rows of a dense root that are multiplied together."""


@kernel(bare=True)
def draw_structured(
    key: uint64,
    number: int,
    kind: int,
    size: int,
    weights: Floats,
    m: int,
    width: int,
    tiles: int,
    out: Floats,
) -> None:
    """`size` and `weights` describe the root, and `width` is the normals that a replicate takes."""
    state, w = seeded(key, number), pointer(weights, 0)
    for tile in range(tiles):
        z = pointer(out, tile * m * LANES)
        if kind == AR1:
            state = _autoregress(state, z, m, w[0], w[1], w[2])
            continue
        state = write_normals(state, z, width * LANES)
        if kind == BLOCKS:
            _mix_blocks(z, m, size, w)
        elif kind == BANDS:
            _mix_bands(z, m, size, w)
        elif kind == FACTORS:
            _mix_factors(z, m, size, w)
        elif kind == DIFFERENCES:
            _differences(z, m, width)


@kernel(inline=True)
def _mix_blocks(z: Pointer, m: int, size: int, weights: Pointer) -> None:
    """Each is weights[0] times its own normal, plus a weight times the sum of its block's."""
    for first in range(0, m, size):
        start, stop = first * LANES, min(first + size, m) * LANES
        even = odd = splat(0, z)
        for at in range(start, stop - LANES, 2 * LANES):
            even, odd = even + load(z, at), odd + load(z, at + LANES)
        if (stop - start) // LANES % 2:
            even += load(z, stop - LANES)
        common, own = (even + odd) * weights[1 if first + size <= m else 2], weights[0]
        for at in range(start, stop, LANES):
            store(z, at, fma(load(z, at), own, common))


@kernel(inline=True)
def _autoregress(state: State, z: Pointer, m: int, sign: float, gap: float, scale: float) -> State:
    """With rho = sign (1 - gap), since float32 keeps few digits of a rho near 1. The normals are
    drawn meanwhile, since the recursion alone would leave the processor waiting."""
    value, weight = splat(0, z), splat(1, z)
    for first in range(0, m * LANES, STEP):
        state = write_normals(state, pointer(z, first), STEP)
        for at in range(first, first + STEP, LANES):
            value = fma(value, sign, fma(value, -sign * gap, load(z, at) * weight))
            store(z, at, value)
            weight = splat(scale, z)
    return state


@kernel(inline=True)
def _mix_bands(z: Pointer, m: int, bands: int, weights: Pointer) -> None:
    """weights[i, lag] multiplies normal i - lag."""
    for i in range(m - 1, -1, -1):
        value = load(z, i * LANES) * weights[i * bands]
        for lag in range(1, min(bands, i + 1)):
            value = fma(load(z, (i - lag) * LANES), weights[i * bands + lag], value)
        store(z, i * LANES, value)


@kernel(inline=True)
def _mix_factors(z: Pointer, m: int, factors: int, weights: Pointer) -> None:
    """weights[i] has its own normal's weight, then its loadings. The factors are drawn last."""
    for i in range(m):
        own = pointer(weights, i * (factors + 1))
        value = load(z, i * LANES) * own[0]
        for factor in range(factors):
            value = fma(load(z, (m + factor) * LANES), own[factor + 1], value)
        store(z, i * LANES, value)


@kernel(inline=True)
def _differences(z: Pointer, m: int, groups: int) -> None:
    means, at = pointer(z, m * LANES), 0
    for i in range(groups - 1, -1, -1):
        store(means, i * LANES, load(z, i * LANES) * 0.5**0.5)
    for i in range(groups):
        for j in range(i):
            store(z, at, load(means, i * LANES) - load(means, j * LANES))
            at += LANES


def in_panels(factor: Floats) -> tuple[Floats, Ints]:
    """Factors of shape (..., m, width) as `multiply` reads them, and each panel's last column."""
    *stacked, m, width = factor.shape
    padded = np.zeros((*stacked, -(-m // PANEL) * PANEL, width), float32)
    padded[..., :m, :] = factor
    panels = np.ascontiguousarray(padded.reshape(*stacked, -1, PANEL, width).mT)
    return panels, width - panels[..., ::-1, :].any(axis=-1).argmax(axis=-1)


@kernel(bare=True)
def draw_dense(
    key: uint64, number: int, panels: Floats, depths: Ints, m: int, tiles: int, out: Floats
) -> None:
    state, size = seeded(key, number), panels.shape[1] * LANES
    white = pointer(out, (tiles + 1) * m * LANES)
    for tile in range(0, tiles, 2):
        state = write_normals(state, white, size)
        state = write_normals(state, pointer(white, size), size)
        multiply(panels, depths, m, white, pointer(out, tile * m * LANES), LANES, m * LANES)


@kernel(bare=True)
def multiply(
    panels: Floats, depths: Ints, rows: int, pair: Pointer, out: Pointer, step: int, gap: int
) -> None:
    """The first rows of a factor, times two tiles that lie end to end. In `out`, the rows of a
    product are `step` apart, and the two products are `gap` apart."""
    width = panels.shape[1]
    for panel in range(-(-rows // PANEL)):
        weights, other = pointer(panels, panel * width * PANEL), pointer(pair, width * LANES)
        ours, theirs = _products(weights, depths[panel], pair, other)
        for row in range(PANEL):
            if panel * PANEL + row < rows:
                store(out, (panel * PANEL + row) * step, ours[row])
                store(out, (panel * PANEL + row) * step + gap, theirs[row])


@kernel(inline=True)
def _products(weights: Pointer, depth: int, one: Pointer, other: Pointer) -> tuple[Vector, Vector]:
    """Four rows times two tiles: eight sums keep the processor's multipliers busy."""
    a = b = c = d = e = f = g = h = splat(0, one)
    for j in range(depth):
        x, y, w = load(one, j * LANES), load(other, j * LANES), pointer(weights, j * PANEL)
        a, b, c, d = fma(x, w[0], a), fma(x, w[1], b), fma(x, w[2], c), fma(x, w[3], d)
        e, f, g, h = fma(y, w[0], e), fma(y, w[1], f), fma(y, w[2], g), fma(y, w[3], h)
    return (a, b, c, d), (e, f, g, h)
