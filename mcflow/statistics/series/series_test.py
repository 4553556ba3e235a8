"""From time series to the evidence that procedures see, for recordings and simulations alike."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from mcflow.arrays import Floats, Ints
from mcflow.errors import InputError
from mcflow.evidence import Evidence, Normal, NullDraws
from mcflow.statistics.nulls.series_draws import BandDraws, WildDraws
from mcflow.statistics.pairwise.correlations import (
    correlation_matrix,
    residuals,
    standardise,
    upper,
)
from mcflow.statistics.pairwise.pair_test import PairTest
from mcflow.statistics.series import wavelets
from mcflow.statistics.series.effective_size import effective_sizes

LEAST_ROWS = 8
_RANK_TOLERANCE = 1e-4
"""A direction this much weaker than the strongest is the rounding of a file, or a filter's leak."""
_ALMOST_ONE = 1 - 2.0**-52


@dataclass(frozen=True)
class Edges:
    """Arrays of shape (replicates, m)."""

    r: Floats
    n_effective: Floats
    evidence: Evidence


@dataclass(frozen=True)
class SeriesTest:
    """The two-sided test of every pair of series."""

    partial: bool = False
    wavelet_scale: int = 0
    """0 tests the series themselves."""
    wavelet: str = wavelets.WAVELET
    independent: bool = False
    statistic: str = "fisher"
    """For independent rows."""

    def row_count(self, n: int) -> int:
        """The rows that n time points give; refuses too few."""
        scale = self.wavelet_scale
        if not scale:
            if n < LEAST_ROWS and not self.independent:
                raise InputError(f"{n} time points are too few; at least {LEAST_ROWS} are needed")
            return n
        inner = wavelets.inner_length(n, scale, self.wavelet)
        if (least := n - inner + (LEAST_ROWS - 1) * 2**scale + 1) > n:
            raise InputError(
                f"wavelet scale {scale} needs {least:,} time points with '{self.wavelet}', "
                f"and there are {n:,}; choose a finer scale"
            )
        return -(-inner // 2**scale) if self.independent else inner

    def rows(self, series: Floats) -> Floats:
        """What is correlated: the series (..., n, d), or their wavelet coefficients."""
        self.row_count(series.shape[-2])
        if not self.wavelet_scale:
            return series
        rows = wavelets.coefficients(series, self.wavelet_scale, self.wavelet)
        return rows[..., :: 2**self.wavelet_scale, :] if self.independent else rows

    def check_rank(self, rows: Floats) -> None:
        """Partial correlations need d independent directions in the (n, d) rows."""
        n, d = rows.shape
        if not self.partial:
            return
        rank = np.linalg.matrix_rank(
            correlation_matrix(rows), hermitian=True, rtol=_RANK_TOLERANCE**2
        )
        if rank < d:
            cause = f"only {n} rows" if n <= d else "filtered, or one region a sum of others"
            raise InputError(
                f"partial correlations of {d} regions need data of rank {d}, and the rank is "
                f"{rank} ({cause}); use fewer regions, or plain correlations"
            )

    def edges(self, rows: Floats, keys: Ints, resamples: int) -> Edges:
        """`rows` has shape (replicates, n, d), and `keys` (replicates, 2) key the null draws."""
        _, n, d = rows.shape
        test = PairTest(self.statistic, n, d, self.partial)
        tested = residuals(rows) if self.partial else standardise(rows)
        r = upper(tested.mT @ tested) / (-n if self.partial else n)
        r = np.clip(r, -_ALMOST_ONE, _ALMOST_ONE)
        if self.independent:
            nulls: dict[str, NullDraws] = {
                "estimated": test.estimated(tested, keys[:, 0], resamples),
                "bootstrap": test.bootstrap(tested, keys[:, 1], resamples),
            }
            scores = test.of_rows(tested) if test.needs_rows else test.statistic(r, test.free_rows)
            return Edges(
                r, np.full(r.shape, float(test.free_rows)), Evidence(scores, test.law, nulls)
            )

        standard = [standardise(rows), tested] if self.partial else [tested]
        n_effective, cosines, starts = effective_sizes(
            [part / np.sqrt(n) for part in standard], r, bool(self.wavelet_scale)
        )
        draws: dict[str, NullDraws] = {
            "estimated": BandDraws(cosines, starts, keys[:, 0], resamples),
            "bootstrap": WildDraws(cosines, keys[:, 1], resamples),
        }
        return Edges(r, n_effective, Evidence(normal_scores(r, n_effective), Normal(), draws))


def normal_scores(r: Floats, n: Floats) -> Floats:
    """The z with the p-value of Student's test on n - 2 degrees of freedom.

    It puts pairs of unequal n on one scale, as a maximum over pairs needs.
    """
    df = np.maximum(n - 2, 1e-3)
    z = -special.ndtri(special.stdtr(df, -np.abs(r) * np.sqrt(df / (1 - r**2))))
    beyond = np.isinf(z)  # p underflows; the leading term of its expansion keeps the order
    z[beyond] = np.sqrt(-df[beyond] * np.log1p(-(r[beyond] ** 2)))
    return np.copysign(z, r)
