"""Trials and regressions, in terms of n and of effects in standard deviations."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, model_validator

from mcflow.arrays import Floats
from mcflow.contracts import Method
from mcflow.covariance.dense import check_dense_size
from mcflow.covariance.roots import DenseRoot, DifferenceRoot, FactorRoot, Root
from mcflow.covariance.variances import Pooled, Separate, factor_of, link_of
from mcflow.errors import InputError
from mcflow.inputs.record import Array, Count, Real
from mcflow.models.gaussian import Gaussian
from mcflow.plugins.fingerprint import by_value
from mcflow.randomness import stream
from mcflow.statistics.least_squares import Contrasts

MOST_OBSERVED = 2**21
"""Rows times outcomes, or times columns, where a replicate's observations are drawn."""
MOST_UNSTRUCTURED = 1000
_OF_GROUPS = "many_to_one", "all_pairs"
_OF_SIGNALS = "pi0", "m0", "mean", "nulls", "placement", "signs", "pattern", "effect_sd"


class Design(Gaussian):
    """It has the keys of `gaussian` too, where they apply."""

    vectors = Gaussian.vectors | {"group_means", "allocation", "coefficients"}
    null_draws = frozenset({"oracle", "joint", "bootstrap", "permutation"})
    file_keys: ClassVar = {"covariance": "matrix", "design_file": "table"}

    design: Literal["one_sample", "two_sample", "many_to_one", "all_pairs", "regression"]
    n: Annotated[Count, Field(le=10**12)] | None = None
    """The size of each group; for a regression, the rows."""
    group_means: Array | None = None
    """The control first. `effect`, if given, multiplies them."""
    allocation: Array | None = None
    """Each group's size over n."""
    coefficients: Array | None = None
    """Of a regression, over the noise's standard deviation. `effect`, if given, multiplies them."""
    design_file: Array | None = None
    """A column for each coefficient. Without it, the rows are drawn once from the covariance."""
    variance: Literal["estimated", "known"] = "estimated"
    noise: Literal["gaussian", "t", "skewed"] = "gaussian"
    noise_df: Annotated[Real, Field(gt=2, le=1e6)] = 5.0
    skewness: Annotated[Real, Field(ge=0.01, le=10)] = 2.0
    """Of a gamma law; 2 is the exponential."""

    _also_bearing = (
        *Gaussian._also_bearing,
        "design",
        "n",
        "group_means",
        "allocation",
        "coefficients",
        "design_file",
        "variance",
        "noise",
        "noise_df",
        "skewness",
    )

    @classmethod
    def spec_keys(cls, values: Mapping[str, list[Any]]) -> list[str]:
        keys = [key for key in super().spec_keys(values) if key not in ("df", "design", "n")]
        return ["design", *keys[: keys.index("pi0")], "n", *keys[keys.index("pi0") :]]

    @model_validator(mode="before")
    @classmethod
    def _m_of_design(cls, keys: dict[str, Any]) -> dict[str, Any]:
        if "m" in keys:
            return keys
        if keys.get("design") in _OF_GROUPS:
            groups = max(np.size(keys.get("group_means", 0)), 2)
            return keys | {
                "m": groups - 1 if keys["design"] == "many_to_one" else groups * (groups - 1) // 2
            }
        for key in "coefficients", "design_file":
            if np.ndim(keys.get(key, 0)):
                return keys | {
                    "m": np.size(keys[key])
                    if key == "coefficients"
                    else _varying(np.array(keys[key], float, ndmin=2)).shape[1]
                }
        return keys

    def _check_signals(self) -> None:
        self._refuse_keys_of_other_designs()
        if self.n is None and self.design_file is None:
            raise ValueError("the key 'n' is missing")
        if self.design in _OF_GROUPS and (
            self.group_means is None or self.group_means.ndim != 1 or self._group_count < 2
        ):
            raise ValueError(f"{self.design} needs 'group_means', a list of two or more")
        if self.allocation is not None and (
            self.allocation.shape != (self._group_count,) or self.allocation.min() <= 0
        ):
            raise ValueError(
                f"allocation: give {self._group_count} positive numbers, one for each group"
            )
        if self.mean is None and self.vector is not None:
            if self.vector.shape != (self.m,):
                raise ValueError(f"the design has {self.vector.size} tests, but m = {self.m}")
        else:
            super()._check_signals()
        if self.design == "regression" and self._has_moving_means:
            raise ValueError("a regression needs coefficients that are the same in every replicate")
        if self.free_rows < (self.variance == "estimated"):
            raise ValueError(
                f"{self.rows} observations leave no degree of freedom for the variance"
            )

    def _refuse_keys_of_other_designs(self) -> None:
        foreign = {
            "one_sample": ("group_means", "allocation", "coefficients", "design_file"),
            "two_sample": ("group_means", "coefficients", "design_file"),
            "regression": (
                "group_means",
                "allocation",
                *(_OF_SIGNALS if self.coefficients is not None else ()),
            ),
        }.get(self.design, ("coefficients", "design_file", "covariance", *_OF_SIGNALS))
        for key in self._changed("df", *foreign, *["covariance"] * (self.design_file is not None)):
            raise ValueError(f"this {self.design} design leaves no place for '{key}'")

    @property
    def ignored(self) -> set[str]:
        unused = {"noise_df": self.noise != "t", "skewness": self.noise != "skewed"}
        ignored = super().ignored | {key for key in self.model_fields_set if unused.get(key)}
        return ignored - {"draw"} if self.is_drawn else ignored

    @property
    def is_drawn(self) -> bool:
        return super().is_drawn or (self.design == "regression" and self.design_file is None)

    @property
    def has_outcomes(self) -> bool:
        """Whether the m tests are of m outcomes, and not of m contrasts of one."""
        return self.design in ("one_sample", "two_sample")

    @property
    def _group_count(self) -> int:
        given = 0 if self.group_means is None else self.group_means.size
        return {"one_sample": 1, "two_sample": 2}.get(self.design, given)

    @cached_property
    def group_sizes(self) -> Floats:
        shares = np.ones(self._group_count) if self.allocation is None else self.allocation
        return np.maximum(np.round(shares * (self.n or 0)), 1)

    @property
    def rows(self) -> int:
        if self.design != "regression":
            return int(self.group_sizes.sum())
        return self.n or len(self.design_file)  # type: ignore[arg-type]

    @property
    def free_rows(self) -> int:
        return self.rows - (self.m + 1 if self.design == "regression" else self._group_count)

    @cached_property
    def _predictors(self) -> Floats:
        """Drawn ones have the same first rows at every n."""
        if self.design_file is None:
            if self.rows * self.m > 10 * MOST_OBSERVED:
                raise InputError(
                    f"n = {self.n}: a random design has at most {10 * MOST_OBSERVED:,} entries"
                )
            noise = stream(self.seed, "design", self.m, self.draw or 0).standard_normal(
                (self.rows, self.m)
            )
            return noise @ factor_of(self.outcomes_root).T
        if (columns := _varying(self.design_file)).shape[1] != self.m:
            raise InputError(
                f"the design has {columns.shape[1]} columns that vary, but m = {self.m}"
            )
        return columns

    @cached_property
    def _comparisons(self) -> Floats:
        """Of the groups' means. One sample is compared with 0."""
        each = np.eye(self._group_count)
        if self.design == "all_pairs":
            later, earlier = np.tril_indices(len(each), -1)
            return each[later] - each[earlier]
        return each if self.design == "one_sample" else each[1:] - each[0]

    @cached_property
    def _errors(self) -> Floats:
        """The estimates are the truth plus this times independent normals."""
        if self.design != "regression":
            return self._comparisons / np.sqrt(self.group_sizes)
        centred = self._predictors - self._predictors.mean(axis=0)
        scale = np.linalg.norm(centred, axis=0)
        triangle = np.linalg.qr(centred / scale).R
        if len(triangle) < self.m or np.abs(triangle.diagonal()).min() < 1e-7:
            raise InputError("a column of the design is a sum of others, so it has no test")
        # With another n, a file's rows stand for a design of the same proportions.
        return np.linalg.inv(triangle) / scale[:, None] * (len(centred) / self.rows) ** 0.5

    @property
    def vector(self) -> Floats | None:
        if self.design in _OF_GROUPS and self.group_means is not None:
            return self._comparisons @ self.group_means
        return self.mean if self.coefficients is None else self.coefficients

    @property
    def gain(self) -> Floats | float:
        return 1 / np.linalg.norm(self._errors, axis=1)

    @cached_property
    def root(self) -> Root:
        if self.has_outcomes:
            return self.outcomes_root
        if self.design == "many_to_one":
            return FactorRoot.of(np.abs(self._errors[:, :1]) * np.reshape(self.gain, (-1, 1)))
        if self.design == "all_pairs" and not np.ptp(self.group_sizes):
            return DifferenceRoot(self.m, self._group_count)
        return DenseRoot(self.m, self._errors * np.reshape(self.gain, (-1, 1)))

    @property
    def _loadings(self) -> Floats | None:
        if self.noise != "gaussian" or self.design in ("all_pairs", "regression"):
            return None
        return super()._loadings if self.has_outcomes else self.root.loadings  # type: ignore[attr-defined]

    @cached_property
    def member(self) -> Hashable:
        if self.has_outcomes:
            return self.outcomes_member
        sizes = (
            self.rows
            if self.design == "regression"
            else tuple(self.group_sizes / self.group_sizes[0])
        )
        return self.outcomes_member, self.design, sizes, by_value(self.design_file), self.draw or 0

    @cached_property
    def variances(self) -> Pooled | None:
        if self.variance == "known":
            return None
        df = float(self.free_rows)
        return Separate(df, self.root) if self.has_outcomes else Pooled(df)

    @cached_property
    def contrasts(self) -> Contrasts:
        """The same tests, on rows of observations."""
        if self.design != "regression":
            groups = np.repeat(np.eye(self._group_count), self.group_sizes.astype(int), axis=0)
            return Contrasts.of(groups, self._comparisons)
        return Contrasts.of(np.c_[np.ones(self.rows), self._predictors], np.eye(self.m + 1)[1:])

    def is_observed_for(self, method: Method) -> bool:
        """Whether sufficient statistics will not do."""
        return self.noise != "gaussian" or bool(method.needs & {"bootstrap", "permutation"})

    def check(self, methods: Sequence[Method]) -> None:
        if self.design in ("all_pairs", "regression"):
            check_dense_size(self.m if self.design == "regression" else self._group_count)
        super().check(methods)
        if self.noise != "gaussian" and self.sampler not in ("auto", "statistics"):
            raise InputError(f"sampler = '{self.sampler}' needs Gaussian noise")
        if (
            not all(map(self.is_observed_for, methods))
            and isinstance(self.variances, Separate)
            and self.m > MOST_UNSTRUCTURED
            and not link_of(self.root)
        ):
            raise InputError(
                f"m = {self.m:,}: past {MOST_UNSTRUCTURED:,} outcomes, a variance for each needs an"
                " independent, ar1, block or equicorrelated covariance, the last two with rho >= 0"
            )
        if any(map(self.is_observed_for, methods)):
            width = self.m if self.has_outcomes else self.rows - self.free_rows
            if self.rows * width > MOST_OBSERVED:
                raise InputError(
                    f"n = {self.n}: resampling, and noise that is not Gaussian, draw every"
                    f" observation; rows times columns may be at most {MOST_OBSERVED:,}"
                )
            if self.variance == "known" and any(
                one.needs & {"bootstrap", "permutation"} for one in methods
            ):
                raise InputError("resampling needs variance = 'estimated'")
            if self.design_file is not None and self.rows != len(self.design_file):
                raise InputError("to draw its observations, n must be the design file's own rows")


def _varying(columns: Floats) -> Floats:
    """Every regression has an intercept, so a constant column is left out."""
    return columns[:, np.ptp(columns, axis=0) > 0]
