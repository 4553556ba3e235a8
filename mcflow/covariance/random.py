"""Random families: the generator picks the member."""

from typing import Annotated

import numpy as np
from pydantic import Field

from mcflow.covariance.dense import dense_root
from mcflow.covariance.roots import DenseRoot, FactorRoot, Root
from mcflow.covariance.structured import Family, unit_rows
from mcflow.inputs.record import Count, Real

Positive = Annotated[Real, Field(gt=0)]


class RandomFamily(Family):
    is_random = True

    def entries(self, m: int) -> int:
        return m * m


class Lkj(RandomFamily):
    """Density proportional to det(Sigma)^(eta - 1); uniform at eta = 1."""

    eta: Positive = 1.0

    def root(self, m: int, rng: np.random.Generator) -> Root:
        # The onion method, on the rows of the Cholesky factor.
        i = np.arange(1, m)
        shared = rng.beta(i / 2, self.eta + (m - 1 - i) / 2)
        factor = np.diag(np.sqrt(np.r_[1, 1 - shared]))
        directions = unit_rows(np.tril(rng.standard_normal((m - 1, m))))
        factor[1:] += np.sqrt(shared)[:, None] * directions
        return DenseRoot(m, factor)


class Wishart(RandomFamily):
    """The correlations of m random vectors in `rank` dimensions."""

    rank: Count = 2

    def entries(self, m: int) -> int:
        return m * self.rank

    def root(self, m: int, rng: np.random.Generator) -> Root:
        return DenseRoot(m, unit_rows(rng.standard_normal((m, self.rank))))


class RandomFactor(RandomFamily):
    """Each variable's loadings have a uniform direction, and a length uniform on (0, 1)."""

    factors: Count = 2

    def entries(self, m: int) -> int:
        return m * self.factors

    def root(self, m: int, rng: np.random.Generator) -> Root:
        directions = unit_rows(rng.standard_normal((m, self.factors)))
        return FactorRoot.of(rng.random((m, 1)) * directions)


class RandomSpectrum(RandomFamily):
    """Eigenvalues m times a symmetric Dirichlet: the lower `concentration`, the more uneven."""

    concentration: Positive = 1.0

    def root(self, m: int, rng: np.random.Generator) -> Root:
        from scipy.stats import random_correlation

        if m == 1:
            return Root(m)
        eigenvalues = m * rng.dirichlet(np.full(m, self.concentration))
        return dense_root(random_correlation.rvs(eigenvalues, rng, tol=1e-8), m)
