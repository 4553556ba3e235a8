"""t statistics that share their variance are z statistics whose cutoffs all move together."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from mcflow.arrays import Floats
from mcflow.conjecture.exact.factor_integral import FactorIntegral, normal_density
from mcflow.conjecture.exact.quadrature import integrate
from mcflow.models.groups import Groups

_NODES = 150
"""About so many values of the deviation are needed."""


@dataclass(frozen=True)
class StudentIntegral:
    """An integral over the normal score of the estimated deviation."""

    inner: FactorIntegral

    @property
    def groups(self) -> Groups:
        return self.inner.groups

    @property
    def cutoffs(self) -> Floats:
        return self.inner.cutoffs

    def work(self) -> float:
        return _NODES * self._at(0.0).work()

    def _at(self, score: float) -> FactorIntegral:
        half, tail = self.groups.law.df / 2, special.ndtr(-abs(score))
        square = (special.gammaincinv if score < 0 else special.gammainccinv)(half, tail) / half
        looser = min(float(np.exp(min(score**2 / 4, 600))), 1e-3 / self.inner.tolerances[0])
        tolerances = self.inner.tolerances * max(looser, 1) / 4
        return replace(self.inner, cutoffs=self.inner.cutoffs * square**0.5, tolerances=tolerances)

    def rates(self) -> tuple[Floats, Floats]:
        def integrand(scores: Floats) -> Floats:
            given = [np.concatenate(self._at(score).rates()) for score in scores]
            return np.array(given) * normal_density(scores)[:, None]

        tolerances, groups = self.inner.tolerances, self.groups
        reach = -special.ndtri(beyond := tolerances[0] / 100)
        edges = np.linspace(-reach, reach, 2 + int(reach))
        values, errors = integrate(
            integrand, edges, np.r_[tolerances / 2, 1, 1, 1], self.inner.order
        )
        lost = 2 * beyond * np.array([1, 1, groups.m - groups.m0])
        return values[:3], values[3:] + 2 * (errors[:3] + lost)
