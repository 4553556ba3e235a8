"""How many independent rows a correlation between two series is worth.

Everything here is for the null hypothesis of a pair. Rows have shape (replicates, n, d), and the
squares of each column sum to 1.
"""

import numpy as np
from scipy import fft

from mcflow.arrays import Bools, Floats, Ints
from mcflow.kernels import kernel
from mcflow.statistics.pairwise.correlations import upper
from mcflow.statistics.series.ringing import ringing_variances
from mcflow.statistics.series.spectra import band_edges, band_starts, cosine_rows

# Standard errors of excess kurtosis that show bursts: in both series of a pair, or on average.
_BURSTY_SERIES = 2.0
_BURSTY_RECORDING = 3.0
_LEVEL = 0.75
_MOST_COUPLED = 1000


def effective_sizes(
    in_time: list[Floats], r: Floats, basis: Floats, is_octave: bool = False
) -> tuple[Floats, Floats, Bools]:
    """Each pair's size, with the cosine rows and the bands behind it.

    `in_time` holds the series and, for partial correlations, also their residuals. `basis` has
    orthonormal columns, or zeros, for what has been regressed out. `is_octave` says that the
    series are wavelet coefficients.
    """
    in_frequency = [cosine_rows(rows) for rows in in_time]
    taken = cosine_rows(basis) if basis.size else basis[:, 1:]
    # A fit on many regions flattens the residuals, and a common signal hides them: look at both.
    starts = np.any([band_starts(rows) for rows in in_frequency], axis=0)
    is_bursty = np.any(
        [_bursty(*rows, starts, basis) for rows in zip(in_time, in_frequency, strict=True)], axis=0
    )
    is_even = np.where(is_octave, ~is_bursty.all(axis=1), _is_level(in_frequency[0], starts))
    variance = _variances(in_frequency, starts, taken, is_even)
    plain = variance if len(in_time) == 1 else _variances(in_frequency[:1], starts, taken)
    variance *= _fine_structure(in_time[0], plain, starts)
    with_ringing = variance + ringing_variances(in_time, in_frequency[0], starts)

    some = is_bursty.sum(axis=1) > 1  # Gaussian series skip this
    both = upper(is_bursty[some, :, None] & is_bursty[some, None, :])
    variance[some] += both * _of_bursts(
        [rows[some] for rows in in_time], r[some], variance[some], basis[some]
    )
    least = 1 / _free_rows(in_time, basis)
    return 1 + 1 / np.maximum(variance, with_ringing).clip(least), in_frequency[-1], starts


def _is_level(cosines: Floats, starts: Bools) -> Bools:
    """Whether all frequencies that hold any energy hold about as much."""
    levels = []
    for rows, edges in zip(cosines, map(band_edges, starts), strict=True):
        energy = np.add.reduceat((rows**2).sum(axis=1), edges[:-1])
        power = energy / np.diff(edges)
        held = np.diff(edges)[power > 1e-3 * power.max()].sum()
        levels.append(energy.sum() ** 2 / (energy @ power) > _LEVEL * held)
    return np.array(levels)


def _of_bursts(in_time: list[Floats], r: Floats, variance: Floats, basis: Floats) -> Floats:
    """What spikes and bursts that fall together add to the variance. No spectrum shows them.

    The same sum as over bands does, taken over time points or over spans of the correlation time.
    """
    replicates, n, _ = in_time[0].shape
    free = _free_rows(in_time, basis)

    def excess(span: Floats, usual: Floats) -> Floats:
        starts = np.arange(n) % span[:, None] == 0
        ratio = _variances(in_time, starts, basis, is_exact=False) * free
        if len(in_time) > 1:  # the fit absorbs much of a burst, so the series count too
            alone = _variances(in_time[:1], starts, basis, is_exact=False)
            ratio = np.maximum(ratio, alone * _free_rows(in_time[:1], basis))
        return np.maximum(ratio / usual - 1, 0)

    sudden = excess(np.ones(replicates), 1 + 2 * r**2)
    lasting = excess(np.maximum(np.median(variance * free, axis=1), 1).round(), 1 + r**2)
    # A lone spike adds sudden / free. A burst that lasts multiplies the variance.
    return np.maximum(sudden * np.sqrt(variance / free), lasting * variance)


def _free_rows(in_time: list[Floats], basis: Floats) -> Floats:
    """Shape (replicates, 1)."""
    _, n, d = in_time[0].shape
    taken = basis.any(axis=1).sum(axis=1, keepdims=True)
    return np.maximum((n - 1 if len(in_time) == 1 else n - d + 1) - taken, 1)


def _fine_structure(series: Floats, smooth: Floats, starts: Bools) -> Floats:
    """The factor for peaks that regions share and that are too narrow for the bands.

    Raw periodograms see them. Their sum is too noisy for one pair, so all pairs are averaged.
    """
    n = series.shape[1]
    power = np.abs(fft.rfft(series, axis=1, norm="ortho")) ** 2
    own_lag = upper(series.mT @ series) ** 2 / n  # the correlation under test is no peak
    ratio = np.mean((2 * upper(power.mT @ power) - own_lag) / smooth.clip(1 / n), axis=1)
    # Peaks between the Fourier frequencies show only in part; the power makes up for them.
    return np.where(starts.sum(axis=1) > 1, np.maximum(ratio, 1) ** 1.5, 1)[:, None]


def _bursty(series: Floats, cosines: Floats, starts: Bools, basis: Floats) -> Bools:
    """Which series have heavier tails than Gaussian ones of their spectrum would."""
    _, n, d = series.shape
    variances = [
        (_scaled_energy(*one) ** 2).sum(axis=0) for one in zip(cosines, starts, strict=True)
    ]
    left = 1 - (basis**2).sum(axis=2, keepdims=True)
    gaussian = 3 * n * (left**2).sum(axis=1) / left.sum(axis=1) ** 2
    excess = (n * np.square(series**2).sum(axis=1) - gaussian) / np.sqrt(24 * np.array(variances))
    on_average = excess.mean(axis=1, keepdims=True) * np.sqrt(d)
    return (excess > _BURSTY_SERIES) | (on_average > _BURSTY_RECORDING)


def _scaled_energy(rows: Floats, starts: Bools) -> Floats:
    edges = band_edges(starts)
    return np.add.reduceat(rows**2, edges[:-1]) / np.sqrt(np.diff(edges))[:, None]


def _variances(
    rows: list[Floats],
    starts: Bools,
    basis: Floats,
    is_even: Bools | None = None,
    is_exact: bool = True,
) -> Floats:
    """Bartlett's sum over bands of the product of two spectra; `rows` may add the residuals.

    Given each band's energy it is exact, if either spectrum is flat within each band.
    """
    replicates, _, d = rows[0].shape
    variances = np.zeros((replicates, d, d))
    for k, out in enumerate(variances):
        edges, left = band_edges(starts[k]), 1 - (basis[k] ** 2).sum(axis=1)
        if len(rows) == 1:
            energy = np.add.reduceat(rows[0][k] ** 2, edges[:-1])
            is_coupled = is_exact and basis[k].any() and len(energy) <= _MOST_COUPLED
            rows_left = np.diff(edges) if is_coupled else np.add.reduceat(left, edges[:-1])
            scaled = energy / np.sqrt(rows_left.clip(1e-3))[:, None]
            np.matmul(scaled.T, scaled, out=out)
            if is_coupled:  # unbiased, but noisy; the sum that ignores the regression is a floor
                scaled = _uncoupling(basis[k], edges) @ energy
                np.maximum(out, scaled.T @ scaled, out=out)
            continue
        # The hat matrix is X (X'X)^-1 X', and the residuals are X (X'X)^-1 with rescaled columns.
        residual = np.ascontiguousarray(rows[1][k])
        products = rows[0][k] * residual
        free_rows = np.add.reduceat(left - products @ (1 / products.sum(axis=0)), edges[:-1])
        # Where the fit is spread evenly, HC2 is enough.
        is_uneven = is_even is None or not is_even[k]
        fair_share = np.diff(edges) * (free_rows.sum() + 2) / len(left) * is_uneven
        _add_bands(residual, residual.T @ residual, edges, free_rows.clip(1e-3), fair_share, out)
    return upper(variances)


def _uncoupling(basis: Floats, edges: Ints) -> Floats:
    """G^(-1/2), where G sums the squares of the residual projector over each two bands.

    Regression moves energy between bands. With t their powers before it, the energies after it
    are G t on average, and the variance of a product of two series is t' G t.
    """
    sizes = np.diff(edges)
    crosses = np.array([(part.T @ part).ravel() for part in np.split(basis, edges[1:-1])])
    leverage = np.add.reduceat((basis**2).sum(axis=1), edges[:-1])
    coupling = crosses @ crosses.T + np.diag(sizes - 2 * leverage)
    values, vectors = np.linalg.eigh(coupling / np.sqrt(np.outer(sizes, sizes)))
    return (vectors / np.sqrt(values.clip(1e-3))).T / np.sqrt(sizes)


@kernel(reorder=True)
def _add_bands(
    residual: Floats, dual: Floats, edges: Ints, free_rows: Floats, fair_share: Floats, out: Floats
) -> None:
    """The sum for each pair's residuals on the other d - 2 series.

    Each residual has its partner regressed out too, which hides the very frequencies that a
    chance correlation comes from; the pair's 2 x 2 algebra puts the partner back.
    """
    d = residual.shape[1]
    for band in range(len(free_rows)):
        rows = residual[edges[band] : edges[band + 1]]
        cross = np.dot(rows.T, rows)
        energy = np.diag(cross)
        for i in range(d):
            for j in range(i + 1, d):
                r = dual[i, j]
                scale, shared = 1 / (1 - r * r), 2 * r * cross[i, j]
                first = (energy[i] - shared + r * r * energy[j]) * scale
                second = (energy[j] - shared + r * r * energy[i]) * scale
                free = free_rows[band] + (energy[i] + energy[j] - shared) * scale
                # The fit takes most from the strongest bands: halfway from HC2 to HC3 repays it.
                out[i, j] += first * second / free * np.sqrt(max(1.0, fair_share[band] / free))
