"""The classes of Sigma to which a probe or a search may be held."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from mcflow.arrays import Floats
from mcflow.covariance.dense import dense_root
from mcflow.errors import InputError
from mcflow.evidence import Normal, Student
from mcflow.models.groups import Groups
from mcflow.models.random_blocks import random_means

Kind = Literal["nonnegative", "many_to_one", "all_pairs"]
MOST_FIXED = 500
_MOST_SIZES = 6
"""The distinct means of a random model whose Sigma is fixed."""
_NAMES = {
    None: "any Sigma",
    "nonnegative": "Sigma with no negative correlation",
    "many_to_one": "balanced many-to-one designs",
    "all_pairs": "all pairs of equal groups",
}


@dataclass(frozen=True, eq=False)
class Within:
    kind: Kind | None = None
    max_correlation: float | None = None
    sigma: Floats | None = None

    def __bool__(self) -> bool:
        return bool(self.kind) or self.max_correlation is not None or self.sigma is not None

    def __str__(self) -> str:
        bound = f" with |correlations| <= {self.max_correlation}" * (
            self.max_correlation is not None
        )
        return _NAMES[self.kind] + bound if self.sigma is None else "the given Sigma"

    @property
    def is_fixed(self) -> bool:
        """Whether only the means are free, each statistic being a block of its own."""
        return self.kind == "all_pairs" or self.sigma is not None

    def check(self, m: int, sided: str) -> None:
        is_bounded = self.max_correlation is not None
        if (self.sigma is not None and self.kind) or (is_bounded and self.is_fixed):
            raise InputError("that class fixes Sigma, so it takes no other condition")
        if self.kind == "many_to_one" and is_bounded:
            raise InputError("a balanced many-to-one design has every correlation at 0.5")
        if self.is_fixed and m > MOST_FIXED:
            raise InputError(f"m = {m:,}: with Sigma fixed, the limit is {MOST_FIXED}")
        if self.kind == "all_pairs" and (math.isqrt(8 * m + 1) ** 2 != 8 * m + 1 or sided == "one"):
            raise InputError("all pairs of g groups are m = g (g - 1) / 2 two-sided tests")
        if self.sigma is not None and len(self._factor) != m:
            raise InputError(f"sigma has {len(self._factor)} rows, but m = {m}")

    @cached_property
    def _factor(self) -> Floats:
        assert self.sigma is not None
        return dense_root(self.sigma, len(np.atleast_1d(self.sigma))).factor

    def held(self, groups: Groups) -> Groups:
        """A model of the class, near to this one."""
        loadings = np.abs(groups.loadings) if self.kind == "nonnegative" else groups.loadings
        if self.kind == "many_to_one":
            loadings = np.full((len(loadings), 1), math.sqrt(0.5))
        if self.max_correlation is not None:
            between = loadings @ loadings.T
            between[np.diag(groups.sizes == 1)] = 0
            loadings = (
                loadings * min(self.max_correlation / max(abs(between).max(), 1e-300), 1) ** 0.5
            )
        return replace(groups, loadings=loadings)

    def with_random_means(
        self,
        law: Normal | Student,
        alpha: float,
        m: int,
        has_signals: bool,
        rng: np.random.Generator,
    ) -> Groups:
        """Where Sigma is fixed. Few of the means are distinct, so that a search can move them."""
        loadings = self._factor if self.sigma is not None else _differences(m) / math.sqrt(2)
        items = m if self.sigma is not None else loadings.shape[1]
        moved = rng.permutation(items)[: int(items ** rng.random()) * has_signals]
        values, sizes = (
            np.zeros(items),
            random_means(law, alpha, m, int(rng.integers(_MOST_SIZES)) + 1, rng),
        )
        values[moved] = rng.permutation(np.resize(sizes, len(moved)))
        means = values if self.sigma is not None else _differences(m) @ values
        return Groups(np.ones(m, np.int64), means, loadings, means == 0, law)

    def directions(self, groups: Groups) -> tuple[Floats, Floats]:
        """A matrix and a point whose product is the means. Any point near keeps the same nulls."""
        values, to_means = (
            groups.means,
            _differences(groups.m) if self.sigma is None else np.eye(groups.m),
        )
        if self.sigma is None:  # from the comparisons with the first group
            values = np.r_[0, groups.means[to_means[:, 0] != 0]]
        point = np.unique(values[values != 0])
        return to_means @ (values[:, None] == point), point


def _differences(m: int) -> Floats:
    each = np.eye((1 + math.isqrt(8 * m + 1)) // 2)
    later, earlier = np.tril_indices(len(each), -1)
    return each[later] - each[earlier]


def described(within: Within, df: float | None, sided: str, signals: bool | None) -> str:
    """For a verdict."""
    tests = f"{sided}-sided " + (f"t tests on {df:g} degrees of freedom" if df else "z tests")
    means = {None: "any means", True: "at least one signal", False: "no signal"}[signals]
    return f"{tests}, {within}, {means}"
