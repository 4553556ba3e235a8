"""Estimated variances for t statistics, in tiles. Their cost is free of the degrees of freedom.

Any law here is a function of a normal, read from a table. So there is no rejection, and the same
noise gives nearly the same replicate at the next n.
"""

import numpy as np
from numpy import float32, int32, uint64

from mcflow.arrays import Floats, Ints
from mcflow.kernels.colouring import multiply
from mcflow.kernels.jit import kernel
from mcflow.kernels.normals import seeded, write_normals
from mcflow.kernels.vectors import (
    LANES,
    Pointer,
    Vector,
    cast,
    fma,
    gather,
    load,
    pointer,
    splat,
    sqrt,
    store,
)

POINTS, REACH = 2048, 9.5
"""A table has POINTS values, from the normal -REACH to REACH; the generator stays within that."""
SPARE = 4 * LANES
"""Numbers that drawing may overrun."""


@kernel(inline=True)
def _read(table: Pointer, z: Vector) -> Vector:
    place = fma(z, (POINTS - 1) / (2 * REACH), (POINTS - 1) / 2)
    below = cast(place, int32)
    low = gather(table, below)
    return fma(gather(table, below + 1) - low, place - cast(below, float32), low)


@kernel(bare=True)
def transform(table: Floats, values: Floats) -> None:
    """In place, for a flat array of whole vectors of normals."""
    z = pointer(values, 0)
    for at in range(0, values.size, LANES):
        store(z, at, _read(pointer(table, 0), load(z, at)))


@kernel(bare=True)
def draw_shared(key: uint64, number: int, table: Floats, out: Floats) -> None:
    write_normals(seeded(key, number), pointer(out, 0), out.size - SPARE)
    transform(table, out[: out.size - SPARE])


@kernel(bare=True)
def draw_linked(
    key: uint64,
    number: int,
    tables: Floats,
    df: float,
    link: float,
    size: int,
    is_chain: bool,
    m: int,
    white: Floats,
    out: Floats,
) -> None:
    """sqrt(df / a sum of df squares) for each variable, where each is `link` times a parent plus
    noise. The parent is the factor of its block of `size`, or in a chain the variable before it.

    Given the parent's length, one direction of the noise lies along it, and the others add a
    chi-square. `tables` has chi on df degrees, and on df - 1.
    """
    state, z, own = seeded(key, number), pointer(white, 0), float32((1 - link * link) ** 0.5)
    whole, less, top = pointer(tables, 0), pointer(tables, POINTS), float32(df**0.5)
    for tile in range((out.size - SPARE) // (m * LANES)):
        state = write_normals(state, z, (2 * m + (m + size - 1) // size) * LANES)
        parent, at, left = splat(0, z), 2 * m * LANES, 0
        for i in range(m):
            if not left:
                parent, at, left = _read(whole, load(z, at)), at + LANES, size
            along = fma(parent, link, load(z, 2 * i * LANES) * own)
            across = _read(less, load(z, (2 * i + 1) * LANES)) * own
            length, left = sqrt(fma(along, along, fma(across, across, 1e-30))), left - 1
            store(pointer(out, 0), (tile * m + i) * LANES, top / length)
            if is_chain:
                parent = length


@kernel(bare=True)
def draw_wishart(
    key: uint64,
    number: int,
    tables: Floats,
    df: float,
    panels: Floats,
    depths: Ints,
    m: int,
    scratch: Floats,
    out: Floats,
) -> None:
    """The same for any Sigma, by Bartlett's factor: its column k is 0 above the diagonal, chi on
    df - k degrees there, and normal below. `tables` has the chi of each column."""
    state, width = seeded(key, number), panels.shape[1]
    size = width * LANES
    pair, product = pointer(scratch, 0), pointer(scratch, 2 * size + SPARE)
    for tile in range((out.size - SPARE) // (m * LANES)):
        squares = pointer(out, tile * m * LANES)
        for i in range(m):
            store(squares, i * LANES, splat(1e-30, squares))
        for first in range(0, len(tables), 2):
            for k in range(first, first + 2):
                column, top = pointer(pair, (k - first) * size), k if k < len(tables) else width
                for j in range(top):
                    store(column, j * LANES, splat(0, column))
                if top < width:
                    state = write_normals(state, pointer(column, k * LANES), (width - k) * LANES)
                    store(
                        column,
                        k * LANES,
                        _read(pointer(tables, k * POINTS), load(column, k * LANES)),
                    )
            multiply(panels, depths, m, pair, product, LANES, m * LANES)
            for at in range(0, m * LANES, LANES):
                one, other = load(product, at), load(product, m * LANES + at)
                store(squares, at, fma(one, one, fma(other, other, load(squares, at))))
        for at in range(0, m * LANES, LANES):
            store(squares, at, sqrt(np.float32(df) / load(squares, at)))
