"""From a formula on sorted p-values to one on p-values in any order."""

from collections.abc import Callable

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.kernels import light_kernel


def on_sorted(p: Floats, formula: Callable[[Floats], Floats]) -> Floats:
    """Sort each row of p, apply the formula, and put the results back in the rows' order."""
    p = np.ascontiguousarray(p, float)
    # Sorting is three times faster than argsort, so carry each position in the low bits.
    mask = (1 << p.shape[1].bit_length()) - 1
    order = _tagged(p.view(np.int64), mask)
    order.sort(axis=1)
    order &= mask
    ascending = np.empty_like(p)
    if not _gather(p, order, ascending):  # values that differ only in those bits
        repair = np.argsort(ascending, axis=1, kind="stable")
        order = np.take_along_axis(order, repair, axis=1)
        ascending = np.take_along_axis(ascending, repair, axis=1)
    return _scatter(formula(ascending), order)


@light_kernel
def _tagged(bits: Ints, mask: int) -> Ints:
    keys = np.empty_like(bits)
    for row in range(len(bits)):
        for i in range(bits.shape[1]):
            keys[row, i] = (bits[row, i] & ~mask) | i
    return keys


@light_kernel
def _gather(p: Floats, order: Ints, out: Floats) -> bool:
    """Return whether every row came out in order."""
    in_order = True
    for row in range(len(p)):
        previous = -np.inf
        for i in range(p.shape[1]):
            out[row, i] = value = p[row, np.uint64(order[row, i])]
            in_order &= previous <= value
            previous = value
    return in_order


@light_kernel
def _scatter(values: Floats, order: Ints) -> Floats:
    out = np.empty(values.shape)
    for row in range(len(values)):
        for i in range(values.shape[1]):
            out[row, np.uint64(order[row, i])] = values[row, i]
    return out


@light_kernel
def make_monotone(levels: Floats, step_up: bool) -> Floats:
    """In place, the running minimum of each row from its end, or the maximum from its start."""
    m = levels.shape[1]
    for row in range(len(levels)):
        best = np.inf if step_up else -np.inf
        for step in range(m):
            i = np.uint64(m - 1 - step if step_up else step)
            best = min(best, levels[row, i]) if step_up else max(best, levels[row, i])
            levels[row, i] = best
    return levels


def rounded_off(levels: Floats, p: Floats) -> Floats:
    """Levels that rounding alone has moved from a short decimal are put back on it, so that
    0.035 * 10 / 7 is 0.05. None is taken below its p-value."""
    levels = np.array(levels, float, copy=None, order="C")
    p = p if np.shape(p) == levels.shape else np.broadcast_to(p, levels.shape).copy()
    _round_off(levels.reshape(-1), np.ravel(p))
    return levels


@light_kernel
def _round_off(levels: Floats, p: Floats) -> None:
    for i in range(levels.size):
        level = levels[i]
        short = np.rint(level * 1e12) / 1e12
        is_near = abs(level - short) <= 5e-16 * short
        levels[i] = max(short, min(p[i], level)) if is_near else level
