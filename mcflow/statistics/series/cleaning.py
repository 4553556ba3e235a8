"""Confounds, and the rows that they cost.

Regressing the same confounds out of every region leaves all regions in one smaller space, so their
correlations scatter more widely. No spectrum shows that. Known confounds are counted exactly; for
unknown ones there are two bounds, their number and the scatter itself.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from mcflow.arrays import Floats, Ints
from mcflow.statistics.pairwise.correlations import centre, effective_regions, standardise
from mcflow.statistics.series.spectra import cosine_rows
from mcflow.statistics.series.whitening import has_stop_band

USUAL_CONFOUNDS = 36
"""The most that usual pipelines regress out."""
_FALSE_SIGN = 1e-3
_MOST_COST = 4.0
"""In rows. A confound costs one on white noise, and more where it takes a strong frequency."""
_WINSOR, _WINSORISED_SQUARE = 2.2, 0.95054
"""Scores are clipped at the first, in standard deviations; E min(Z^2, 2.2^2) is the second."""


class Unknown(NamedTuple):
    """How many confounds that we cannot see have been regressed out."""

    least: float = 0
    assumed: float = 0
    """Unless the scatter of all correlations rules it out."""
    most: float = 0


@dataclass(frozen=True)
class Run:
    """One stretch of recording, with what is known of its cleaning."""

    series: Floats
    """Time points by regions."""
    confounds: Floats
    """Time points by any number, to be regressed out."""
    frames: Ints
    """Each row's place in time; censored frames leave gaps."""
    unknown: Unknown
    signs: tuple[str, ...] = ()
    """Of cleaning, where none was declared."""

    @classmethod
    def of(
        cls,
        series: Floats,
        confounds: Floats | None = None,
        frames: Ints | None = None,
        regressed: int | None = None,
    ) -> "Run":
        """With no `regressed`, the series are searched for signs of cleaning."""
        n = len(series)
        frames = np.arange(n) if frames is None else frames
        confounds = np.zeros((n, 0)) if confounds is None else confounds
        if regressed is not None:
            return cls(series, confounds, frames, Unknown(*[regressed] * 3))
        signs = signs_of_cleaning(series, frames)
        most = USUAL_CONFOUNDS * bool(signs)
        # Many recordings are centred and no more, so that sign alone needs the scatter's support.
        return cls(
            series, confounds, frames, Unknown(0, most * (signs != ("centred",)), most), signs
        )

    def part(self, rows: slice, series: Floats | None = None) -> "Run":
        """Some rows, of these series or of others in their place."""
        series = self.series if series is None else series
        return Run(
            series[rows], self.confounds[rows], self.frames[rows], self.unknown._replace(least=0)
        )


def signs_of_cleaning(series: Floats, frames: Ints) -> tuple[str, ...]:
    n, d = series.shape
    centred = centre(series)
    scale = np.einsum("ki,ki->i", centred, centred) ** -0.5
    standard = centred * (scale * np.sqrt(n))
    regions, time = effective_regions(standard), frames - frames.mean()
    # Of white noise, each of these sums is at least as large as a chi-square over its degrees.
    least = special.chdtri(regions, 1 - _FALSE_SIGN) / regions
    power = np.mean(cosine_rows(standard) ** 2, axis=1)
    is_short_of_rank = d >= n - 1 - USUAL_CONFOUNDS and (
        np.linalg.matrix_rank(standard @ standard.T, hermitian=True, rtol=1e-10) < min(n - 1, d) - 1
    )
    signs = {
        "centred": np.mean((series.sum(axis=0) * scale) ** 2) < least,
        "free of slow trends": np.mean((time @ standard) ** 2) / (time @ time) < least,
        "filtered": has_stop_band(power),
        "short of full rank": is_short_of_rank,
    }
    return tuple(sign for sign, is_shown in signs.items() if is_shown)


def orthonormal(columns: Floats) -> Floats:
    """A basis of the centred columns. What is far weaker than the strongest is rounding."""
    if not columns.shape[1]:
        return columns
    centred = centre(columns)
    energies, directions = np.linalg.eigh(centred.T @ centred)
    is_kept = energies > 1e-11 * max(energies[-1], 1e-9 * np.vdot(columns, columns))
    return centred @ (directions[:, is_kept] / np.sqrt(energies[is_kept]))


def basis_of(confounds: Floats) -> Floats:
    """Whatever their units."""
    varies = np.ptp(confounds, axis=0) > 1e-14 * np.abs(confounds).max(axis=0)
    kept = confounds[:, varies]
    return orthonormal(standardise(kept / np.abs(kept).max(axis=0)))


def without(basis: Floats, series: Floats) -> Floats:
    centred = centre(series)
    return centred - basis @ (basis.T @ centred) if basis.size else centred


def sizes_left(sizes: Floats, r: Floats, unknown: Unknown, is_white: bool) -> Floats:
    """Each pair's effective size, less what unknown confounds may have cost.

    True correlations only widen the scatter of `r`, so it bounds the loss from above. Most true
    correlations are positive, so in a dense graph the negative ones give the closer bound.
    """
    if is_white and unknown.least == unknown.most:
        return sizes - unknown.most
    squares = np.log1p(-(r**2)) * (2.5 - sizes).clip(max=-0.1)  # of Wallace's normal scores
    error = np.sqrt(2 / len(r))
    by_all = 1 + (sizes - 1) / max(_scatter(squares) * (1 + error), 1)
    by_negative = 1 + (sizes - 1) / max(_scatter(squares[r < 0]) * (1 + 2 * error), 1)
    assumed = np.clip(by_negative, sizes - _MOST_COST * unknown.most, sizes - unknown.assumed)
    return np.minimum(np.maximum(by_all, assumed), sizes - unknown.least / _MOST_COST)


def _scatter(squares: Floats) -> float:
    """The variance of scores, which a few large ones move little."""
    scatter = squares.mean() if len(squares) else 0.0
    for _ in range(12 * bool(scatter)):
        scatter = np.minimum(squares, _WINSOR**2 * scatter).mean() / _WINSORISED_SQUARE
    return scatter
