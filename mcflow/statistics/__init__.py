"""Tests of all pairwise correlations, as plain array code. Real data is a batch of one."""

from mcflow.statistics.nulls.asymptotic import LimitDraws
from mcflow.statistics.nulls.bootstrap import BootstrapDraws, MultiplierDraws
from mcflow.statistics.nulls.noise import draw_keys
from mcflow.statistics.pairwise.correlations import (
    correlation_matrix,
    dual_matrix,
    from_upper,
    pairs,
    residuals,
    standardise,
    upper,
)
from mcflow.statistics.pairwise.pair_statistics import STATISTICS, omega
from mcflow.statistics.pairwise.pair_test import PairTest, pair_evidence

__all__ = [
    "STATISTICS",
    "BootstrapDraws",
    "LimitDraws",
    "MultiplierDraws",
    "PairTest",
    "correlation_matrix",
    "draw_keys",
    "dual_matrix",
    "from_upper",
    "omega",
    "pair_evidence",
    "pairs",
    "residuals",
    "standardise",
    "upper",
]
