import numpy as np
import pytest
import pywt
from scipy import fft, signal, stats

from mcflow import InputError
from mcflow.statistics import draw_keys, residuals, standardise
from mcflow.statistics.nulls.series_draws import BandDraws, WildDraws
from mcflow.statistics.series import effective_size, wavelets
from mcflow.statistics.series.cleaning import Run
from mcflow.statistics.series.series_test import SeriesTest, normal_scores
from mcflow.statistics.series.spectra import band_starts, cosine_rows
from mcflow.statistics.series.surrogates import shifted_apart, with_random_phases


def ar1(phi, shape, seed=0):
    noise = np.random.default_rng(seed).normal(size=shape)
    return signal.lfilter([1], [1, -phi], noise, axis=-2)


def edges(series, **options):
    test = SeriesTest(**options)
    batch = [test.prepare(Run.of(one, regressed=0)) for one in series]
    return test.edges(batch, np.zeros((len(series), 2), np.uint64), 99)


def test_one_band_is_students_test():
    series = ar1(0, (1, 101, 5), seed=1)
    result = edges(series)
    np.testing.assert_allclose(result.n_effective, 101)
    expected = [stats.pearsonr(*series[0, :, pair]).pvalue for pair in np.c_[np.triu_indices(5, 1)]]
    np.testing.assert_allclose(result.evidence.p[0], expected)
    np.testing.assert_allclose(edges(series, partial=True).n_effective, 101 - 3)


@pytest.mark.parametrize("phi", [0.5, 0.8, -0.6])
def test_effective_size_is_bartletts_for_ar1(phi):
    sizes = edges(ar1(phi, (1, 8000, 12)), whiten=False).n_effective
    assert sizes.mean() == pytest.approx(8000 * (1 - phi**2) / (1 + phi**2), rel=0.05)


def test_bands_find_a_step_in_the_spectrum():
    rows = np.random.default_rng(0).normal(size=(2, 256, 30))
    rows[0, :96] *= 10
    starts = band_starts(rows)
    assert starts[0, [0, 96]].all() and starts[1].sum() == 1


def test_partial_variance_against_a_regression_for_each_pair():
    series = standardise(ar1(0.7, (1, 40, 5)) @ np.triu(np.ones((5, 5))))
    rows, residual = (cosine_rows(x) / np.sqrt(40) for x in (series, residuals(series)))
    starts = np.isin(np.arange(39), [0, 1, 3, 10, 22])
    bands, expected = np.cumsum(starts) - 1, []
    for pair in zip(*np.triu_indices(5, 1), strict=True):
        rest = np.delete(rows[0], pair, axis=1)
        away = np.eye(39) - rest @ np.linalg.pinv(rest)
        first, second = (np.bincount(bands, e**2) / (e @ e) for e in rows[0].T[[*pair]] @ away)
        free = np.bincount(bands, away.diagonal())
        repaid = np.maximum(1, np.bincount(bands) * 36 / 39 / free) ** 0.5
        expected.append((first * second / free * repaid).sum())
    np.testing.assert_allclose(
        effective_size._variances([rows, residual], starts[None], rows[..., :0])[0], expected
    )


def test_one_shared_spike_is_no_edge():
    series = ar1(0, (1, 300, 6))
    series[0, 100, :2] += 25
    assert edges(series, independent=True).evidence.p[0, 0] < 1e-20
    assert edges(series).evidence.p[0, 0] > 0.05


def test_scores_stay_finite_and_ordered_far_out():
    z = normal_scores(np.array([0.3, 0.6, 0.9, 0.99, 1 - 1e-15]), np.full(5, 5000.0))
    assert np.isfinite(z).all() and (np.diff(z) > 0).all()


@pytest.fixture(scope="module")
def banded():
    rng = np.random.default_rng(2)
    rows = rng.normal(size=(1, 40, 4))
    rows[0, :3] = 3 * rows[0, :3] @ np.triu(np.ones((4, 4)))
    rows[0, 10:] = rows[0, 10:] @ rng.normal(size=(4, 4))
    return (
        rows / np.linalg.norm(rows, axis=1),
        np.isin(np.arange(40), [0, 3, 10])[None],
        draw_keys(rng, 1),
    )


def check_draws(null, covariance):
    draws = np.concatenate([chunk.copy() for chunk in null.chunks(0)])
    scale = covariance.diagonal() ** -0.5
    assert len(draws) == null.resamples
    expected = covariance * np.outer(scale, scale)
    np.testing.assert_allclose(np.cov(draws.T), expected, atol=4 * (2 / len(draws)) ** 0.5)
    assert stats.kstest(draws[:, 0], "norm").pvalue > 0.001


def test_band_draws_have_isserlis_covariance(banded):
    rows, starts, keys = banded
    i, j = np.triu_indices(4, 1)
    covariance = 0
    for band in np.split(rows[0], [3, 10]):
        c = band.T @ band
        covariance += (c[i][:, i] * c[j][:, j] + c[i][:, j] * c[j][:, i]) / len(band)
    check_draws(BandDraws(rows, starts, keys, 30_000), covariance)


def test_wild_draws_have_the_covariance_of_the_products(banded):
    rows, _, keys = banded
    i, j = np.triu_indices(4, 1)
    products = rows[0][:, i] * rows[0][:, j]
    check_draws(WildDraws(rows, keys, 30_000), products.T @ products)


@pytest.mark.parametrize(
    ("n", "scale", "name"), [(201, 1, "sym4"), (333, 3, "sym4"), (257, 4, "db2")]
)
def test_wavelets_against_the_stationary_transform(n, scale, name):
    """Padded with NaN, PyWavelets' own transform shows which coefficients touch the boundary."""
    series = ar1(0.5, (n, 2))
    padded = np.pad(series[:, 0], (0, 1024 - n), constant_values=np.nan)
    theirs = pywt.swt(padded, name, scale, trim_approx=True)[1]
    ours = wavelets.coefficients(series, scale, name)[:, 0]
    np.testing.assert_allclose(ours, theirs[~np.isnan(theirs)], atol=1e-10)


def test_decimated_coefficients_of_white_noise_are_independent():
    test = SeriesTest(wavelet_scale=3, independent=True)
    filters = test.rows(np.eye(201))
    np.testing.assert_allclose(filters @ filters.T, np.eye(test.row_count(201)), atol=1e-9)


def test_bands_in_hertz():
    assert wavelets.scale_of_band(0.03, 0.06, tr=0.5) == 5  # as in the thesis
    for band, message in ((0.01, 0.1), "wider"), ((1.5, 2), "highest"), ((0.1, 0.05), "lower"):
        with pytest.raises(InputError, match=message):
            wavelets.scale_of_band(*band, tr=0.5)


@pytest.mark.parametrize("surrogate", [with_random_phases, shifted_apart])
@pytest.mark.parametrize("n", [2000, 2001])
def test_surrogates_keep_the_spectrum_and_break_the_links(surrogate, n):
    series = ar1(0.5, (n, 3)) @ (np.eye(3) + 1)
    copy = surrogate(series, np.random.default_rng(1))
    np.testing.assert_allclose(*(np.abs(fft.rfft(x, axis=0)) for x in (series, copy)))
    assert np.abs(np.corrcoef(copy.T) - np.eye(3)).max() < 4 * (5 / 3 / n) ** 0.5
