"""A block factor model as arrays: X = mean + loadings . Z + spread e, alike within a group."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from mcflow.arrays import Bools, Floats, Ints
from mcflow.covariance.roots import FactorRoot, Root
from mcflow.evidence import Normal, Student


@dataclass(frozen=True)
class Groups:
    sizes: Ints
    means: Floats
    loadings: Floats
    """Shape (groups, factors)."""
    is_null: Bools
    law: Normal | Student
    """t statistics are all divided by one estimate of the deviation."""

    @property
    def m(self) -> int:
        return int(self.sizes.sum())

    @property
    def m0(self) -> int:
        return int(self.sizes[self.is_null].sum())

    @property
    def factors(self) -> int:
        return self.loadings.shape[1]

    @cached_property
    def spreads(self) -> Floats:
        """The standard deviation of each group's own noise."""
        length = np.linalg.norm(self.loadings, axis=1)
        return np.sqrt(np.maximum((1 - length) * (1 + length), 0))

    def merged(self) -> "Groups":
        """The same law, with no two groups alike and none empty."""
        rows = np.column_stack([self.is_null, self.means, self.loadings])[self.sizes > 0]
        kinds, kind = np.unique(rows, axis=0, return_inverse=True)
        sizes = np.bincount(kind, self.sizes[self.sizes > 0]).astype(np.int64)
        return Groups(sizes, kinds[:, 1].copy(), kinds[:, 2:].copy(), kinds[:, 0] > 0, self.law)

    def centres(self, z: Floats) -> Floats:
        """The means given the factors `z` (..., factors), of shape (groups, ...)."""
        return np.moveaxis(z @ self.loadings.T + self.means, -1, 0).copy()

    def chances(self, centres: Floats, cutoffs: Floats) -> Floats:
        """For each group, the chance that a score reaches the cutoff, given the factors."""
        spreads = np.maximum(self.spreads, 1e-100).reshape(-1, *[1] * (centres.ndim - 1))
        above = special.ndtr((centres - cutoffs) / spreads)
        if not self.law.two_sided:
            return above
        return np.minimum(above + special.ndtr((-centres - cutoffs) / spreads), 1)

    def root(self) -> Root:
        return FactorRoot.of(np.repeat(self.loadings, self.sizes, axis=0))

    def tables(self) -> list[dict[str, Any]]:
        """The `blocks` of a spec."""
        loadings = self.loadings if self.factors > 1 else self.loadings[:, 0]
        rows = zip(self.sizes.tolist(), self.means.tolist(), loadings.tolist(), strict=True)
        return [{"size": size, "mean": mean, "loading": loading} for size, mean, loading in rows]

    def keys(self) -> dict[str, Any]:
        """Those of a `factor_blocks` model."""
        df = {"df": self.law.df} if isinstance(self.law, Student) else {}
        return {"blocks": self.tables(), "sided": "two" if self.law.two_sided else "one", **df}

    def model_table(self, sampler: str = "leave_one_out") -> dict[str, Any]:
        """The `[model]` of a spec."""
        return {"kind": "factor_blocks", "sampler": sampler, **self.keys()}
