"""The convex decreasing density of greatest likelihood (Langaas, Lindqvist and Ferkingstad).

The density is f = sum of w_j b_j with w >= 0, over triangles b_j = 2 (t_j - x)+ / t_j^2 and the
uniform. Newton's method minimises sum(w) - mean(log f), whose minimiser has sum(w) = 1. Each b_j
is a line on whole bins, so one pass over the p-values gives all gradients and Hessians, and each
step is a small non-negative quadratic programme.
"""

from functools import cache
from typing import Annotated

import numpy as np
from pydantic import Field

from mcflow.arrays import Floats, Ints
from mcflow.inputs.record import Integer
from mcflow.kernels import kernel
from mcflow.pi0.base import Estimator, PValues

_MOST_STEPS = 200
_CONVERGED = 1e-6  # relative change of f in a step; what then remains is about its square
_RIDGE = 1e-11  # keeps the programme solvable with fewer distinct p-values than triangles


class Convex(Estimator):
    """The fitted density at 1, which is the weight of the uniform."""

    no_error_because = "a shape-constrained fit has no normal limit at its boundary"

    knots: Annotated[Integer, Field(ge=1, le=1000)] = 100
    """The triangles end at 1/knots, 2/knots, ..., 1."""

    def formula(self, p: PValues) -> Floats:
        return self.weights(p)[:, -1]

    def weights(self, p: PValues) -> Floats:
        """Of the triangles, narrowest first, and then of the uniform."""
        weights = np.zeros((len(p.values), self.knots + 1))
        _fit_all(p.ascending, *_basis(self.knots), weights)
        return weights


@cache
def _basis(knots: int) -> tuple[Floats, Floats]:
    """b_j(x) = tops[j] - falls[j] x on bins 0, ..., j. The uniform is last, with an empty bin."""
    ends = np.arange(1, knots + 1) / knots
    return np.append(2 / ends, 1.0), np.append(2 / ends**2, 0.0)


@kernel
def _fit_all(ascending: Floats, tops: Floats, falls: Floats, weights: Floats) -> None:
    size = tops.size
    starts, active = np.zeros(size + 1, np.int64), np.zeros(size, np.int64)
    sums, scratch = np.zeros((size, 5)), np.zeros((size + 4, size))
    for row in range(ascending.shape[0]):
        p, w, target = ascending[row], weights[row], scratch[size]
        for j in range(1, size + 1):
            low, high = starts[j - 1], p.size
            while j < size - 1 and low < high:
                middle = (low + high) // 2
                if p[middle] < j / (size - 1):
                    low = middle + 1
                else:
                    high = middle
            starts[j] = high
        for j in range(size):
            w[j] = target[j] = j == size - 1
        for _ in range(_MOST_STEPS):
            _sum_bins(p, starts, tops, falls, w, sums)
            _solve_programme(sums, tops, falls, w, target, active, scratch)
            drop, rise = _relative_changes(p, starts, tops, falls, w, target)
            # While f falls by at most 60% at every p-value, the step gains likelihood.
            step = 1.0 if drop <= 0.6 else 0.6 / drop
            for j in range(size):
                w[j] = (1 - step) * w[j] + step * target[j]
            if max(drop, rise) < _CONVERGED:
                break


@kernel(reorder=True)
def _sum_bins(
    p: Floats, starts: Ints, tops: Floats, falls: Floats, w: Floats, sums: Floats
) -> None:
    """Row j gets the means of (1/f, x/f, 1/f^2, x/f^2, x^2/f^2) 1{x in bins 0, ..., j}."""
    top = fall = 0.0
    for j in range(w.size - 1, -1, -1):
        top, fall = top + w[j] * tops[j], fall + w[j] * falls[j]
        inside = p[starts[j] : starts[j + 1]]
        a = b = c = d = e = 0.0
        for i in range(inside.size):
            inverse = 1 / (top - fall * inside[i])
            scaled = inside[i] * inverse
            a, b = a + inverse, b + scaled
            c, d, e = c + inverse * inverse, d + inverse * scaled, e + scaled * scaled
        sums[j, 0], sums[j, 1], sums[j, 2], sums[j, 3], sums[j, 4] = a, b, c, d, e
    share = 1 / p.size
    for j in range(w.size):
        for k in range(5):
            sums[j, k] = sums[j, k] * share + (sums[j - 1, k] if j else 0.0)


@kernel
def _relative_changes(
    p: Floats, starts: Ints, tops: Floats, falls: Floats, w: Floats, target: Floats
) -> tuple[float, float]:
    """The largest drop and rise of f at a p-value. In a bin, both are at its first or last."""
    top = fall = new_top = new_fall = drop = rise = 0.0
    for j in range(w.size - 1, -1, -1):
        top, fall = top + w[j] * tops[j], fall + w[j] * falls[j]
        new_top, new_fall = new_top + target[j] * tops[j], new_fall + target[j] * falls[j]
        if starts[j] < starts[j + 1]:
            for x in (p[starts[j]], p[starts[j + 1] - 1]):
                change = (new_top - new_fall * x) / (top - fall * x) - 1
                drop, rise = max(drop, -change), max(rise, change)
    return drop, rise


@kernel
def _solve_programme(
    sums: Floats, tops: Floats, falls: Floats, w: Floats, v: Floats, active: Ints, scratch: Floats
) -> None:
    """Move v to the v >= 0 that minimises v'Hv / 2 - c'v, the objective's expansion about w, by
    an active-set method: solve on the active weights, drop one that turns negative, or else add
    the one of steepest descent."""
    size = w.size
    linear, solution, descent = scratch[size + 1], scratch[size + 2], scratch[size + 3]
    count = 0
    for j in range(size):
        linear[j] = 2 * (tops[j] * sums[j, 0] - falls[j] * sums[j, 1]) - 1
        if v[j] > 0:
            active[count] = j
            count += 1
    for _ in range(10 * size):
        for a in range(count):
            i = active[a]
            for b in range(a + 1):
                scratch[a, b] = _hessian(sums, tops, falls, i, active[b])
            ridge = _RIDGE * (1 + scratch[a, a])
            scratch[a, a] += ridge
            solution[a] = linear[i] + ridge * w[i]
        _solve_in_place(scratch, solution, count)
        step, blocking = 1.0, -1
        for a in range(count):
            held = v[active[a]]
            if solution[a] < 0 and held < step * (held - solution[a]):
                step, blocking = held / (held - solution[a]), a
        for a in range(count):
            v[active[a]] = max(v[active[a]] + step * (solution[a] - v[active[a]]), 0.0)
        if blocking >= 0:
            count -= 1
            v[active[blocking]], active[blocking] = 0.0, active[count]
            if not step:  # rounding has turned back the weight just added
                return
            continue
        steepest = _steepest_descent(sums, tops, falls, v, linear, descent)
        if steepest < 0:
            return
        active[count] = steepest
        count += 1


@kernel
def _hessian(sums: Floats, tops: Floats, falls: Floats, i: int, j: int) -> float:
    """The mean of b_i b_j / f^2."""
    k, mixed = min(i, j), tops[i] * falls[j] + falls[i] * tops[j]
    return tops[i] * tops[j] * sums[k, 2] - mixed * sums[k, 3] + falls[i] * falls[j] * sums[k, 4]


@kernel
def _steepest_descent(
    sums: Floats, tops: Floats, falls: Floats, v: Floats, linear: Floats, descent: Floats
) -> int:
    """The zero weight with the largest entry of c - Hv, or -1 if none is worth adding. H is
    semiseparable, so the product takes one sweep each way."""
    top = fall = 0.0
    for j in range(v.size - 1, -1, -1):
        top, fall = top + v[j] * tops[j], fall + v[j] * falls[j]
        level, moment = top * sums[j, 2] - fall * sums[j, 3], top * sums[j, 3] - fall * sums[j, 4]
        descent[j] = linear[j] - tops[j] * level + falls[j] * moment
    level = moment = 0.0
    steepest, most = -1, 1e-10
    for j in range(v.size):
        gain = descent[j] - tops[j] * level + falls[j] * moment
        if v[j]:
            level += v[j] * (tops[j] * sums[j, 2] - falls[j] * sums[j, 3])
            moment += v[j] * (tops[j] * sums[j, 3] - falls[j] * sums[j, 4])
        elif gain > most:
            steepest, most = j, gain
    return steepest


@kernel
def _solve_in_place(lower: Floats, x: Floats, count: int) -> None:
    """Cholesky's method. At this size a call to LAPACK costs more than the arithmetic."""
    for a in range(count):
        for b in range(a + 1):
            rest = lower[a, b]
            for k in range(b):
                rest -= lower[a, k] * lower[b, k]
            lower[a, b] = rest * lower[b, b] if b < a else 1 / np.sqrt(max(rest, _RIDGE))
        for k in range(a):
            x[a] -= lower[a, k] * x[k]
        x[a] *= lower[a, a]
    for a in range(count - 1, -1, -1):
        for k in range(a + 1, count):
            x[a] -= lower[k, a] * x[k]
        x[a] *= lower[a, a]
