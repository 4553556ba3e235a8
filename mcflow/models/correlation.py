"""Tests of all correlations, or partial correlations, of a sample (Roux 2018, chapters 5 and 6)."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mcflow.arrays import Bools, Floats
from mcflow.contracts import NULL_DRAWS, Method
from mcflow.covariance.dense import dense_root
from mcflow.errors import InputError
from mcflow.inputs.record import Array, Correlation, Count, Integer, Real, Share
from mcflow.models.base import Model, Sample
from mcflow.models.correlation_graphs import Graph, Shape, Weights, valid_range
from mcflow.models.correlation_samples import RowSamples, WishartSamples
from mcflow.randomness import Block
from mcflow.statistics import PairTest, dual_matrix, from_upper, omega, upper
from mcflow.statistics.pairwise.correlations import cholesky, to_correlation

MOST_VARIABLES = 2000
MOST_VALUES = 2 * 10**7
"""The largest n d, where a sample's rows are drawn."""
_ORACLE_RUN = 16
_SINGULAR = 1e-6
"""A concentration matrix with a smaller eigenvalue has no inverse to speak of."""


class CorrelationModel(Model):
    """n independent rows of d variables; the null pairs are those with no edge in a graph."""

    null_draws: ClassVar[frozenset[str]] = NULL_DRAWS
    file_keys: ClassVar = {"covariance": "matrix", "concentration": "matrix"}

    d: Annotated[Integer, Field(ge=2, le=MOST_VARIABLES)] | None = None
    """The number of variables; a matrix gives its own."""
    n: Annotated[Integer, Field(ge=3, le=10**12)]
    """The number of rows."""
    distribution: Literal["gaussian", "t"] = "gaussian"
    df: Annotated[Real, Field(gt=2)] = 5.0
    """The degrees of freedom of the multivariate t."""
    partial: bool = False
    """Test partial correlations; the graph is then the concentration graph."""
    covariance: Array | None = None
    """The user's covariance or correlation matrix, in place of a graph."""
    concentration: Array | None = None
    """The user's inverse covariance, in place of a graph, for partial correlations."""
    graph: Shape | None = None
    density: Share = 0.2
    """The chance of an edge in a sparse graph, or within a community."""
    between: Share = 0.01
    """The chance of an edge between two communities."""
    communities: Count = 2
    weights: Weights = "equal"
    """What multiplies rho on each edge: 1, a random sign, or a uniform on (-1, 1)."""
    draw: Annotated[Integer, Field(ge=0)] | None = None
    """Which random graph."""
    rho: Correlation | None = None
    """The correlation, or partial correlation, on an edge."""
    effect: Real | None = None
    """A local alternative: rho = effect / sqrt(n)."""
    rho_share: Annotated[Real, Field(gt=-1, lt=1)] | None = None
    """rho as a share of the largest that the graph allows (if negative, of the smallest)."""
    statistic: str = "empirical"
    sided: Literal["one", "two"] = "two"

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if len(self._given("graph", "covariance", "concentration")) != 1:
            raise InputError("give one of 'graph', 'covariance_file' and 'concentration_file'")
        if self.graph is None:
            self._check_matrix()
        else:
            self._check_graph()
        if not self._is_wishart:
            self._check_rows_fit()
        return self

    def _given(self, *keys: str) -> list[str]:
        return [key for key in keys if getattr(self, key) is not None]

    def _check_matrix(self) -> None:
        if self.partial != (self.concentration is not None):
            raise InputError(
                "the zeros of the matrix say which pairs are null, so 'partial = true' goes with"
                " 'concentration_file', and 'partial = false' with 'covariance_file'"
            )
        shape = self._matrix.shape
        if len(shape) != 2 or shape[0] != shape[1] or not 2 <= shape[0] <= MOST_VARIABLES:
            raise InputError(
                f"the matrix has shape {shape}; it must be square, with 2 to {MOST_VARIABLES} rows"
            )
        if self.d not in (None, shape[0]):
            raise InputError(f"d = {self.d}, but the matrix has {shape[0]} rows")
        for key in self._given("rho", "effect", "rho_share"):
            raise InputError(f"'{key}' goes with 'graph', not with a matrix")

    def _check_graph(self) -> None:
        if self.d is None:
            raise InputError("the key 'd' is missing")
        given = self._given("rho", "effect", "rho_share")
        if len(given) > 1 or not (given or self.graph == "independent"):
            raise InputError(f"the {self.graph} graph needs one of 'rho', 'effect' and 'rho_share'")
        low, high = valid_range(self._graph, self.partial)
        # A correlation matrix may be singular, to within rounding; a concentration matrix may not.
        reach, sign = (1 - _SINGULAR, "<") if self.partial else (1 + 1e-12, "<=")
        if not low * reach <= self._rho <= high * reach:
            key = given[0]
            gives = "" if key == "rho" else f" (rho = {self._rho:.4g})"
            draw = "" if self.draw is None else f", draw = {self.draw}"
            raise InputError(
                f"{key} = {getattr(self, key)}{gives} gives no valid"
                f" {'concentration' if self.partial else 'correlation'} matrix for the {self.graph}"
                f" graph with d = {self.d}{draw}: it needs {low:.4g} {sign} rho {sign} {high:.4g}"
            )

    def _check_rows_fit(self) -> None:
        if self.n * self.test.d > MOST_VALUES:
            raise InputError(
                f"n = {self.n}: the bootstrap, t data and 'second_order' draw every row, and need"
                f" n d <= {MOST_VALUES:,}"
            )

    def check(self, methods: Sequence[Method]) -> None:
        if self.graph is None:
            _ = self.truth
        if any(method.needs & {"bootstrap", "permutation"} for method in methods):
            self._check_rows_fit()

    @property
    def _graph(self) -> Graph:
        assert self.graph is not None and self.d is not None
        options = self.weights, self.density, self.between, self.communities
        return Graph(self.graph, self.d, *options, self.seed, self.draw or 0)

    @property
    def _rho(self) -> float:
        if self.effect is not None:
            return self.effect / math.sqrt(self.n)
        if self.rho_share is not None:
            low, high = valid_range(self._graph, self.partial)
            limit = high if self.rho_share > 0 else -low
            return self.rho_share * limit if math.isfinite(limit) else 0.0
        return self.rho or 0.0

    @cached_property
    def truth(self) -> Floats:
        """The correlation matrix; if partial, the concentration matrix with a unit diagonal."""
        if self.graph is not None:
            edges = self._rho * self._graph.edge_weights()
            return from_upper(-edges if self.partial else edges, self.test.d)
        dense_root(self._matrix, self.test.d)  # refuses what is not a rounding away from valid
        matrix = to_correlation(self._matrix + self._matrix.T)
        least = np.linalg.eigvalsh(matrix)[0]
        if self.partial and least < _SINGULAR:
            raise InputError("the concentration matrix is singular")
        # Shrinking undoes the rounding, and keeps the zeros.
        return from_upper(upper(matrix) / (1 - min(least, 0)), len(matrix))

    @property
    def _matrix(self) -> Floats:
        matrix = self.concentration if self.partial else self.covariance
        assert matrix is not None
        return matrix

    @cached_property
    def correlation(self) -> Floats:
        """The correlation matrix of the data."""
        return dual_matrix(self.truth) if self.partial else self.truth

    @property
    def sigma(self) -> Floats:
        return self.correlation

    @property
    def statistics_sigma(self) -> Floats:
        """In the limit of many Gaussian rows."""
        return to_correlation(omega(self.truth, self.statistic))

    @cached_property
    def signs(self) -> Floats:
        return upper(-self.truth if self.partial else self.truth)

    @cached_property
    def is_null(self) -> Bools:
        return self.signs == 0 if self.sided == "two" else self.signs <= 0

    @property
    def is_drawn(self) -> bool:
        is_weighted = self.graph is not None and self.weights != "equal"
        return self.graph in ("sparse", "stochastic_block") or is_weighted

    @cached_property
    def test(self) -> PairTest:
        d = self.d or len(self._matrix)
        return PairTest(self.statistic, self.n, d, self.partial, self.sided == "two")

    @cached_property
    def _factor(self) -> Floats:
        return cholesky(self.correlation)

    @property
    def _is_wishart(self) -> bool:
        test = self.test
        return self.distribution == "gaussian" and not test.needs_rows and self.n > test.d

    @property
    def block_size(self) -> int:
        # Small beside other models' blocks, since resampling makes a replicate far more costly.
        fitting = min(max(2**17 // self.test.d**2, 1), 2**12)
        return 1 << (fitting.bit_length() - 1)

    @property
    def ignored(self) -> set[str]:
        random = self.graph in ("sparse", "stochastic_block")
        bearing = {
            "df": self.distribution == "t",
            "density": random,
            "between": self.graph == "stochastic_block",
            "communities": self.graph == "stochastic_block",
            "weights": self.graph is not None,
            "draw": self.is_drawn,
        }
        return {key for key in self._given(*self.model_fields_set) if not bearing.get(key, True)}

    @property
    def footprint(self) -> int:
        return 3 * 8 * self.test.d**2

    def sample(self, block: Block) -> Sample:
        kind = WishartSamples if self._is_wishart else RowSamples
        samples = kind(
            block, self.test, self._factor, self.df if self.distribution == "t" else None
        )
        return Sample(
            samples.evidence(self.truth, min(_ORACLE_RUN, self.block_size)),
            self.is_null,
            self.signs,
        )
