"""From time series to the evidence that procedures see, for recordings and simulations alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from mcflow.arrays import Floats, Ints
from mcflow.errors import InputError
from mcflow.evidence import Evidence, Normal, NullDraws
from mcflow.statistics.nulls.series_draws import BandDraws, WildDraws
from mcflow.statistics.pairwise.correlations import (
    residuals,
    standardise,
    upper,
)
from mcflow.statistics.pairwise.pair_test import PairTest
from mcflow.statistics.series import wavelets
from mcflow.statistics.series.cleaning import Run, Unknown, sizes_left
from mcflow.statistics.series.effective_size import effective_sizes
from mcflow.statistics.series.preparing import Preparation, Prepared, out_of_time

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
    """The test of every pair of series."""

    partial: bool = False
    wavelet_scale: int = 0
    """0 tests the series themselves."""
    wavelet: str = wavelets.WAVELET
    independent: bool = False
    statistic: str = "fisher"
    """For independent rows."""
    two_sided: bool = True
    whiten: bool = True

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

    def prepare(self, run: Run) -> Prepared:
        """The series of `run` all vary."""
        self.row_count(len(run.series))
        if not self.wavelet_scale and not self.independent:
            return Preparation(run).whitened(self.whiten, self.partial)
        return self.cleaned(run)

    def cleaned(self, run: Run) -> Prepared:
        """The rows less their confounds, and not whitened."""
        is_in_time = self.wavelet_scale or not self.independent
        prepared = Preparation(run).through(self.rows) if is_in_time else out_of_time(run)
        share = min(1, 2 ** (1 - self.wavelet_scale / 2))  # of their cost, that one octave bears
        return replace(prepared, unknown=Unknown(*(share * count for count in prepared.unknown)))

    def check(self, prepared: Prepared) -> None:
        if fault := self._fault(prepared):
            raise InputError(fault)

    def _fault(self, prepared: Prepared) -> str | None:
        n, d = prepared.rows.shape
        if prepared.basis.size and np.mean(prepared.rows**2) < _RANK_TOLERANCE**2:
            return "the confounds leave nothing of the series; use fewer, or a wider filter"
        if not self.partial:
            return None
        cross = prepared.rows.T @ prepared.rows
        scale = cross.diagonal().clip(1e-12) ** -0.5
        cross *= np.outer(scale, scale)
        rank = np.linalg.matrix_rank(cross, hermitian=True, rtol=_RANK_TOLERANCE**2)
        cause = f"only {n} rows" if n <= d else "filtered, cleaned, or one region a sum of others"
        return (
            None
            if rank == d
            else (
                f"partial correlations of {d} regions need data of rank {d}, and the rank is {rank}"
                f" ({cause}); use fewer regions, or plain correlations"
            )
        )

    def correlations(self, rows: Floats) -> tuple[Floats, Floats]:
        """The rows whose correlations are tested, and the r of each pair."""
        tested = residuals(rows) if self.partial else standardise(rows)
        r = upper(tested.mT @ tested) / (rows.shape[-2] * (-1 if self.partial else 1))
        return tested, np.clip(r, -_ALMOST_ONE, _ALMOST_ONE)

    def edges(self, batch: Sequence[Prepared], keys: Ints, resamples: int) -> Edges:
        """`keys`, of shape (replicates, 2), key the null draws. A replicate that `check` would
        refuse has no edge."""
        rows = np.stack([one.rows for one in batch])
        is_refused = np.array([self._fault(one) is not None for one in batch])
        if is_refused.any():
            rows[is_refused] = np.random.default_rng(0).standard_normal(rows.shape[1:])
        (replicates, n, d), widths = rows.shape, [one.basis.shape[1] for one in batch]
        tested, r = self.correlations(rows)
        r[is_refused] = 0
        if self.independent:
            lost = max(widths) + round(batch[0].unknown.least)
            test = PairTest(self.statistic, n - lost, d, self.partial, self.two_sided)
            nulls: dict[str, NullDraws] = {
                "estimated": test.estimated(tested, keys[:, 0], resamples),
                "bootstrap": test.bootstrap(tested, keys[:, 1], resamples),
            }
            scores = test.of_rows(tested) if test.needs_rows else test.statistic(r, test.free_rows)
            return Edges(
                r, np.full(r.shape, float(test.free_rows)), Evidence(scores, test.law, nulls)
            )

        basis = np.zeros((replicates, n, max(widths)))
        for padded, one, width in zip(basis, batch, widths, strict=True):
            padded[:, :width] = one.basis
        standard = [standardise(rows), tested] if self.partial else [tested]
        sizes, cosines, starts = effective_sizes(
            [part / np.sqrt(n) for part in standard], r, basis, bool(self.wavelet_scale)
        )
        for k, one in enumerate(batch):
            if one.unknown.most:
                sizes[k] = sizes_left(sizes[k], r[k], one.unknown, starts[k].sum() == 1).clip(2)
        draws: dict[str, NullDraws] = {
            "estimated": BandDraws(cosines, starts, keys[:, 0], resamples),
            "bootstrap": WildDraws(cosines, keys[:, 1], resamples),
        }
        return Edges(r, sizes, Evidence(normal_scores(r, sizes), Normal(self.two_sided), draws))


def normal_scores(r: Floats, n: Floats) -> Floats:
    """The z with the p-value of Student's test on n - 2 degrees of freedom.

    It puts pairs of unequal n on one scale, as a maximum over pairs needs.
    """
    df = np.maximum(n - 2, 1e-3)
    z = -special.ndtri(special.stdtr(df, -np.abs(r) * np.sqrt(df / (1 - r**2))))
    beyond = np.isinf(z)  # p underflows; the leading term of its expansion keeps the order
    z[beyond] = np.sqrt(-df[beyond] * np.log1p(-(r[beyond] ** 2)))
    return np.copysign(z, r)
