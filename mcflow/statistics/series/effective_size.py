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


def effective_sizes(
    in_time: list[Floats], r: Floats, is_octave: bool = False
) -> tuple[Floats, Floats, Bools]:
    """Each pair's size, with the cosine rows and the bands behind it.

    `in_time` holds the series and, for partial correlations, also their residuals.
    `is_octave` says that they are wavelet coefficients.
    """
    in_frequency = [cosine_rows(rows) for rows in in_time]
    # A fit on many regions flattens the residuals, and a common signal hides them: look at both.
    starts = np.any([band_starts(rows) for rows in in_frequency], axis=0)
    is_bursty = np.any(
        [_bursty(*rows, starts) for rows in zip(in_time, in_frequency, strict=True)], axis=0
    )
    free = _free_rows(in_time)
    variance = _variances(in_frequency, starts, is_octave & ~is_bursty.all(axis=1))
    plain = variance if len(in_time) == 1 else _variances(in_frequency[:1], starts)
    variance *= _fine_structure(in_time[0], plain, starts)
    with_ringing = variance + ringing_variances(in_time, in_frequency[0], starts)

    some = is_bursty.sum(axis=1) > 1  # Gaussian series skip this
    both = upper(is_bursty[some, :, None] & is_bursty[some, None, :])
    variance[some] += both * _of_bursts([rows[some] for rows in in_time], r[some], variance[some])
    return 1 + 1 / np.maximum(variance, with_ringing).clip(1 / free), in_frequency[-1], starts


def _of_bursts(in_time: list[Floats], r: Floats, variance: Floats) -> Floats:
    """What spikes and bursts that fall together add to the variance. No spectrum shows them.

    The same sum as over bands does, taken over time points or over spans of the correlation time.
    """
    replicates, n, _ = in_time[0].shape
    free = _free_rows(in_time)

    def excess(span: Floats, usual: Floats) -> Floats:
        starts = np.arange(n) % span[:, None] == 0
        ratio = _variances(in_time, starts) * free
        if len(in_time) > 1:  # the fit absorbs much of a burst, so the series count too
            ratio = np.maximum(ratio, _variances(in_time[:1], starts) * (n - 1))
        return np.maximum(ratio / usual - 1, 0)

    sudden = excess(np.ones(replicates), 1 + 2 * r**2)
    lasting = excess(np.maximum(np.median(variance, axis=1) * free, 1).round(), 1 + r**2)
    # A lone spike adds sudden / free. A burst that lasts multiplies the variance.
    return np.maximum(sudden * np.sqrt(variance / free), lasting * variance)


def _free_rows(in_time: list[Floats]) -> int:
    _, n, d = in_time[0].shape
    return n - 1 if len(in_time) == 1 else n - d + 1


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


def _bursty(series: Floats, cosines: Floats, starts: Bools) -> Bools:
    """Which series have heavier tails than Gaussian ones of their spectrum would."""
    _, n, d = series.shape
    variances = [
        (_scaled_energy(*one) ** 2).sum(axis=0) for one in zip(cosines, starts, strict=True)
    ]
    excess = (n * np.square(series**2).sum(axis=1) - 3) / np.sqrt(24 * np.array(variances))
    on_average = excess.mean(axis=1, keepdims=True) * np.sqrt(d)
    return (excess > _BURSTY_SERIES) | (on_average > _BURSTY_RECORDING)


def _scaled_energy(rows: Floats, starts: Bools) -> Floats:
    edges = band_edges(starts)
    return np.add.reduceat(rows**2, edges[:-1]) / np.sqrt(np.diff(edges))[:, None]


def _variances(rows: list[Floats], starts: Bools, is_octave: Bools | None = None) -> Floats:
    """Bartlett's sum over bands of the product of two spectra; `rows` may add the residuals.

    Given each band's energy it is exact, if either spectrum is flat within each band.
    """
    replicates, _, d = rows[0].shape
    variances = np.zeros((replicates, d, d))
    for k, out in enumerate(variances):
        if len(rows) == 1:
            energy = _scaled_energy(rows[0][k], starts[k])
            np.matmul(energy.T, energy, out=out)
            continue
        # The hat matrix is X (X'X)^-1 X', and the residuals are X (X'X)^-1 with rescaled columns.
        residual, edges = np.ascontiguousarray(rows[1][k]), band_edges(starts[k])
        products = rows[0][k] * residual
        leverage = products @ (1 / products.sum(axis=0))
        free_rows = np.add.reduceat(1 - leverage, edges[:-1])
        is_even = is_octave is not None and bool(is_octave[k])
        _add_bands(residual, residual.T @ residual, edges, free_rows, is_even, out)
    return upper(variances)


@kernel(reorder=True)
def _add_bands(
    residual: Floats, dual: Floats, edges: Ints, free_rows: Floats, is_even: bool, out: Floats
) -> None:
    """The sum for each pair's residuals on the other d - 2 series.

    Each residual has its partner regressed out too, which hides the very frequencies that a
    chance correlation comes from; the pair's 2 x 2 algebra puts the partner back.
    """
    n, d = residual.shape
    for band in range(len(free_rows)):
        rows = residual[edges[band] : edges[band + 1]]
        cross = np.dot(rows.T, rows)
        energy = np.diag(cross)
        # In one octave with no bursts, the fit is spread evenly and HC2 is enough.
        fair_share = 0.0 if is_even else len(rows) * (n - d + 2) / n
        for i in range(d):
            for j in range(i + 1, d):
                r = dual[i, j]
                scale, shared = 1 / (1 - r * r), 2 * r * cross[i, j]
                first = (energy[i] - shared + r * r * energy[j]) * scale
                second = (energy[j] - shared + r * r * energy[i]) * scale
                free = free_rows[band] + (energy[i] + energy[j] - shared) * scale
                # The fit takes most from the strongest bands: halfway from HC2 to HC3 repays it.
                out[i, j] += first * second / free * np.sqrt(max(1.0, fair_share / free))
