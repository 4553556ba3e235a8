"""From one run to the rows that are correlated. Its confounds go through the same filters."""

from dataclasses import dataclass

import numpy as np

from mcflow.arrays import Bools, Floats
from mcflow.errors import InputError
from mcflow.statistics.pairwise.correlations import centre, standardise
from mcflow.statistics.series.cleaning import Run, Unknown, basis_of, orthonormal, without
from mcflow.statistics.series.leaks import leaks_of_high_pass
from mcflow.statistics.series.ringing import end_shapes
from mcflow.statistics.series.spectra import band_edges, band_starts, cosine_rows, usual_power
from mcflow.statistics.series.whitening import (
    Filter,
    has_stop_band,
    innovations,
    is_low_passed,
    pass_band_gain,
    unchanged,
    with_gain,
)

_GONE_BEFORE = 0.8
"""Confounds that explain less than this share of what chance would were regressed out before."""
_HIGH_PASSED = 0.2
_STEP = 1.06
"""A filter's gain is taken as constant over frequencies within this ratio."""


@dataclass(frozen=True)
class Prepared:
    rows: Floats
    """Centred, and orthogonal to `basis`."""
    basis: Floats
    """Orthonormal columns: what has been regressed out of the rows."""
    unknown: Unknown


def out_of_time(run: Run) -> Prepared:
    """Rows that are independent have no spectrum to read."""
    basis = basis_of(run.confounds)
    return Prepared(without(basis, standardise(run.series)), basis, run.unknown)


class Preparation:
    def __init__(self, run: Run) -> None:
        self._run, self._standard = run, standardise(run.series)
        self._cosines = cosine_rows(self._standard)
        self._power = np.mean(self._cosines**2, axis=1)
        self._has_stop_band = has_stop_band(self._power)
        self._is_broken = np.ptp(run.frames) >= len(run.frames) and is_low_passed(
            self._standard, run.frames
        )

    def through(self, apply: Filter) -> Prepared:
        """By a filter that is given."""
        return self._filtered(apply, *self._known(self._shapes()))

    def whitened(self, whiten: bool, partial: bool) -> Prepared:
        shapes = self._shapes()
        known, unknown = self._known(shapes)
        basis = basis_of(np.hstack([known, shapes])) if shapes.size else known
        whiten &= not self._is_broken
        if self._has_stop_band:
            return self._filtered(
                with_gain(pass_band_gain(self._cosines, whiten, partial)), basis, unknown
            )
        # Whitening blows up what unknown confounds left in the weak frequencies. A regression on
        # the other regions does that anyway, and its scatter shows how far.
        if not whiten or (unknown.most and not partial):
            return self._filtered(unchanged, basis, unknown)
        frames = self._run.frames
        apply = innovations(self._standard, frames)
        if basis.size:  # least squares on the series as they are would bend their spectrum
            fit = np.linalg.lstsq(centre(apply(basis)), apply(self._standard))[0]
            apply = innovations(standardise(self._standard - basis @ fit), frames)
        if unknown.most and apply is not unchanged:
            unknown = unknown._replace(most=np.inf)
        return self._filtered(apply, basis, unknown)

    def _filtered(self, apply: Filter, basis: Floats, unknown: Unknown) -> Prepared:
        rows = apply(self._standard)
        basis = orthonormal(apply(basis)) if basis.size else rows[:, :0]
        return Prepared(without(basis, rows), basis, unknown)

    def _shapes(self) -> Floats:
        return end_shapes(self._standard, self._power, self._has_stop_band)

    def _known(self, shapes: Floats) -> tuple[Floats, Unknown]:
        """The confounds as they are in the series, which may have been filtered without them."""
        known, unknown = basis_of(self._run.confounds), self._run.unknown
        if known.size and self._is_broken:
            raise InputError(
                "these series were low-pass filtered before frames were censored, so the confounds"
                " cannot be filtered alike; give the unfiltered series, or clean them elsewhere and"
                " give 'regressed'"
            )
        if not known.size:
            return known, unknown
        is_high_passed = self._power[0] < _HIGH_PASSED * usual_power(self._power)
        if (leaks := leaks_of_high_pass(self._cosines, cosine_rows(known))).size:
            known, unknown = self._filtered_alike(known, np.hstack([shapes, leaks]), True)
            return basis_of(np.hstack([known, leaks])), unknown
        if self._has_stop_band or is_high_passed:
            return self._filtered_alike(known, shapes, False)
        return known, unknown

    def _filtered_alike(
        self, known: Floats, shapes: Floats, are_strong: bool
    ) -> tuple[Floats, Unknown]:
        unknown = self._run.unknown
        weights = pass_band_gain(self._cosines, flatten=True)[:, None]
        series, confounds = weights * self._cosines, weights * cosine_rows(known)
        ends = weights * cosine_rows(shapes) if shapes.size else series[:, :0]
        level = np.median(weights[weights > 0])
        guess = np.divide(level, weights, np.zeros_like(weights), where=weights > 0).clip(max=1)
        if are_strong and not self._has_stop_band:  # the spectrum is theirs, and not the filter's
            guess = np.ones_like(guess)
        explained = np.sum((guess * confounds @ _fit(guess * confounds, series)) ** 2)
        by_chance = np.sum(series**2) * known.shape[1] / np.sum(weights > 0)
        if explained < _GONE_BEFORE * by_chance:
            # They went through the filter first, so what was taken is not quite what we take.
            unknown = unknown._replace(most=unknown.most + known.shape[1])
            return orthonormal(with_gain(guess[:, 0])(known)), unknown
        starts = band_starts(self._cosines[None])[0]
        gain = _gain_of_filter(series, confounds, ends, starts, guess[:, 0])
        if not self._has_stop_band and not _fits_better(self._cosines, cosine_rows(known), gain):
            return known, unknown  # the lowest frequency was weak by chance
        return orthonormal(with_gain(gain)(known)), unknown


def _fit(columns: Floats, series: Floats) -> Floats:
    cross = columns.T @ columns
    return np.linalg.solve(cross + 1e-10 * np.trace(cross) * np.eye(len(cross)), columns.T @ series)


def _fits_better(series: Floats, confounds: Floats, gain: Floats) -> bool:
    """Whether the gain explains several times what as many free numbers would by chance."""
    weights = pass_band_gain(series - confounds @ _fit(confounds, series), flatten=True)[:, None]
    series, confounds = weights * series, weights * confounds
    plain, filtered = (
        np.sum((series - columns @ _fit(columns, series)) ** 2)
        for columns in (confounds, gain[:, None] * confounds)
    )
    return bool(plain - filtered > 4 * len(np.unique(gain)) * filtered / series.size)


def _gain_of_filter(
    series: Floats, confounds: Floats, ends: Floats, starts: Bools, guess: Floats
) -> Floats:
    """At each frequency, how much of the confounds is in the series, by alternating least squares.

    All are cosine rows, weighted alike. `starts` marks where the spectrum changes.
    """
    n, q = confounds.shape
    starts[(_STEP ** np.arange(np.log(n) / np.log(_STEP))).astype(int)] = True
    edges, gain, is_strong = band_edges(starts), guess, guess >= guess.max()
    for _ in range(3):
        fit = _fit(np.hstack([gain[:, None] * confounds, ends]), series)
        seen, predicted = series - ends @ fit[q:], confounds @ fit[:q]
        noise = np.mean((seen - gain[:, None] * predicted) ** 2)
        cross, energy = (
            np.add.reduceat(np.einsum("ki,ki->k", part, predicted), edges[:-1]).repeat(
                np.diff(edges)
            )
            for part in (seen, predicted)
        )
        level = np.median(cross[is_strong] / (energy[is_strong] + 1e-300))
        cross, energy = level * cross, level**2 * energy
        # Each value that is fitted takes a little of what the regions share, so most stay 1.
        is_whole = (guess > 0.5) & ((cross - energy) ** 2 < 9 * noise * energy)
        gain = np.where(is_whole, 1, (cross + noise * guess) / (energy + noise))
    return gain
