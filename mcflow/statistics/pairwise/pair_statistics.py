"""The test statistics of a pair, and the asymptotic covariance Omega of all pairs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcflow.arrays import Floats
from mcflow.statistics.pairwise.correlations import pairs, standardise, upper

_BELOW_ONE = np.nextafter(1.0, 0.0)


@dataclass(frozen=True)
class Transformed:
    """The statistic sqrt(n - lost) f(r), where f'(r) = (1 - r^2)^-power.

    For a partial correlation, n is the number of rows less the d - 2 variables held fixed.
    """

    f: Callable[[Floats], Floats]
    lost: int
    power: float

    def __call__(self, r: Floats, n: float | Floats) -> Floats:
        return np.sqrt(n - self.lost) * self.f(np.clip(r, -_BELOW_ONE, _BELOW_ONE))

    def linear_form(self, r: Floats) -> tuple[Floats, Floats]:
        """(a, b): the statistic moves by a (G_ij - b (G_ii + G_jj)) as the covariance does by G."""
        return (1 - r**2) ** -self.power, r / 2


@dataclass(frozen=True)
class SecondOrder:
    """Cai and Liu's sqrt(n) mean(Y) / sd(Y), where Y is the product of two centred columns."""

    lost: int = 0

    def __call__(self, data: Floats, n: float | Floats) -> Floats:
        mean, variance = product_moments(standardise(data))
        return np.sqrt(n) * mean / np.sqrt(variance)

    def linear_form(self, r: Floats) -> tuple[Floats, Floats]:
        """As for `Transformed`, of the pivot sqrt(n) (mean(Y) - E Y) / sd(Y) on Gaussian data."""
        return (1 + r**2) ** -0.5, np.zeros_like(r)


Statistic = Transformed | SecondOrder


def _identity(r: Floats) -> Floats:
    return r


def _student(r: Floats) -> Floats:
    return r / np.sqrt(1 - r**2)


STATISTICS: dict[str, Statistic] = {
    "empirical": Transformed(_identity, lost=0, power=0),
    "fisher": Transformed(np.arctanh, lost=3, power=1),
    "student": Transformed(_student, lost=2, power=1.5),
    "second_order": SecondOrder(),
    # Equation 5.40 as printed, sqrt(n - d + 1) atanh r: its variance is above 1.
    "fisher_thesis": Transformed(np.arctanh, lost=1, power=1),
}


def product_moments(standard: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of each pair's product, from standardised data."""
    n, squares = standard.shape[-2], standard**2
    mean = upper(standard.mT @ standard) / n
    return mean, np.maximum(upper(squares.mT @ squares) / n - mean**2, np.finfo(float).eps)


def omega(correlation: Floats, statistic: str = "empirical") -> Floats:
    """The limiting covariance of the pairs' statistics on Gaussian data (Proposition 2.3).

    Args:
        correlation: The data's correlation matrix; for partial correlations, its `dual_matrix`.
        statistic: "empirical", "fisher", "student", "fisher_thesis" or "second_order".

    Example:
        >>> mcflow.statistics.omega(np.array([[1, 0.5], [0.5, 1]])).tolist()  # (1 - rho^2)^2
        [[0.5625]]
    """
    i, j = pairs(correlation.shape[-1])
    a, b = STATISTICS[statistic].linear_form(upper(correlation))
    terms = [(i, j, a), (i, i, -a * b), (j, j, -a * b)]

    def between(rows: np.ndarray, columns: np.ndarray) -> Floats:
        return correlation[..., rows[:, None], columns]

    # Isserlis: cov(G_pq, G_rs) = rho_pr rho_qs + rho_ps rho_qr.
    covariances = (
        left[..., :, None]
        * right[..., None, :]
        * (between(p, r) * between(q, s) + between(p, s) * between(q, r))
        for p, q, left in terms
        for r, s, right in terms
    )
    return sum(covariances, np.zeros(()))
