"""Adaptive quadrature that evaluates all its panels in one call, and is not blind at their ends."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial import legendre

from mcflow.arrays import Floats

_MOST_ROUNDS = 50
_MOST_PANELS = 50_000


@cache
def _rule(order: int) -> tuple[Floats, Floats, Floats]:
    """The nodes on [-1, 1] of Gauss and Lobatto rules of one degree, whose errors have opposite
    signs; the weights of their best average; and the weights of half their difference."""
    gauss, gauss_weights = legendre.leggauss(order)
    polynomial = legendre.Legendre.basis(order)
    lobatto = np.r_[-1, polynomial.deriv().roots(), 1]
    lobatto_weights = 2 / (order * (order + 1) * polynomial(lobatto) ** 2)
    lobatto[[0, -1]] *= 1 - 1e-9  # just inside, since the integrand may jump at an edge
    average = np.r_[(order + 1) * gauss_weights, order * lobatto_weights] / (2 * order + 1)
    return np.r_[gauss, lobatto], average, np.r_[gauss_weights, -lobatto_weights] / 2


def integrate(
    function: Callable[[Floats], Floats], edges: Floats, tolerances: Floats, order: int
) -> tuple[Floats, Floats]:
    """The integrals, and their estimated errors, of a map from nodes (n,) to values (n, d)."""
    nodes, average, difference = _rule(order)
    middles, halves = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
    value, error = np.zeros(len(tolerances)), np.zeros(len(tolerances))
    for remaining in reversed(range(_MOST_ROUNDS)):
        values = function((middles[:, None] + halves[:, None] * nodes).ravel())
        values = values.reshape(len(middles), len(nodes), -1) * halves[:, None, None]
        errors = np.abs(difference @ values)
        # Settle the best panels, as many as fit in a third of the tolerance that is left.
        shares = (errors / (tolerances - error)).max(axis=1)
        ranked = np.argsort(shares)
        settled = np.zeros(len(shares), bool)
        settled[ranked] = np.cumsum(shares[ranked]) <= 1 / 3
        settled |= shares.sum() < 1 or remaining == 0 or len(shares) > _MOST_PANELS
        value += (average @ values)[settled].sum(axis=0)
        error += errors[settled].sum(axis=0)
        if settled.all():
            break
        middles, halves = middles[~settled], halves[~settled] / 2
        middles, halves = np.r_[middles - halves, middles + halves], np.r_[halves, halves]
    return value, error
