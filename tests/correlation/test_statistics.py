import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mcflow.kernels.normals import fill_normals
from mcflow.procedures import build
from mcflow.statistics import (
    STATISTICS,
    BootstrapDraws,
    LimitDraws,
    MultiplierDraws,
    PairTest,
    correlation_matrix,
    draw_keys,
    dual_matrix,
    omega,
    pair_evidence,
    upper,
)
from mcflow.statistics.nulls.noise import fill_counts
from tests.correlation import naive

TRANSFORMED = ["empirical", "fisher", "student", "fisher_thesis"]
GAMMA = np.array([[1, 0.6, 0.3, 0], [0.6, 1, -0.2, 0], [0.3, -0.2, 1, 0.5], [0, 0, 0.5, 1]])


def gaussian(correlation, *shape, seed=0):
    normals = np.random.default_rng(seed).standard_normal((*shape, len(correlation)))
    return normals @ np.linalg.cholesky(correlation).T


def keys(count=1):
    return draw_keys(np.random.default_rng(7), count)


def statistics_of(data, name, partial=False):
    test = PairTest(name, *data.shape[1:], partial)
    return test.of_rows(test.tested_rows(data))


@pytest.mark.parametrize(
    ("name", "partial"),
    [(name, False) for name in STATISTICS] + [(name, True) for name in TRANSFORMED],
)
def test_statistics_match_the_textbook(name, partial):
    data = gaussian(GAMMA, 1, 30)
    assert np.allclose(statistics_of(data, name, partial), naive.statistic(data[0], name, partial))


def test_student_p_values_are_those_of_pearsonr():
    data = gaussian(GAMMA, 1, 12)
    evidence = pair_evidence(data, "student", False, np.random.default_rng(0))
    assert evidence.p[0, 0] == pytest.approx(stats.pearsonr(*data[0, :, :2].T).pvalue)
    assert np.allclose(evidence.law.score(evidence.p), evidence.scores)


@given(seed=st.integers(0, 2**32), d=st.integers(2, 6))
def test_omega_is_proposition_2_3(seed, d):
    correlation = correlation_matrix(np.random.default_rng(seed).normal(size=(d + 2, d)))
    assert np.allclose(omega(correlation), naive.omega(correlation))


@pytest.mark.parametrize("name", ["empirical", "fisher", "student"])
def test_omega_is_the_covariance_of_the_statistics(name):
    scatter = stats.wishart(10**6 - 1, GAMMA).rvs(20_000, random_state=1)
    scale = np.sqrt(np.diagonal(scatter, axis1=1, axis2=2))
    r = upper(scatter / scale[:, :, None] / scale[:, None, :])
    naive.assert_covariance(STATISTICS[name](r, 10**6), omega(GAMMA, name))


def test_second_order_omega_is_the_covariance_of_its_pivot():
    data = gaussian(GAMMA, 4000, 300)
    centred = data - data.mean(axis=1, keepdims=True)
    products = upper(centred[..., None] * centred[..., None, :])
    pivots = np.sqrt(300) * (products.mean(axis=1) - upper(GAMMA)) / products.std(axis=1)
    naive.assert_covariance(pivots, omega(GAMMA, "second_order"))


@pytest.mark.parametrize("d", [3, 5])
def test_omega_of_partial_correlations_on_an_odd_cycle(d):
    cycle = np.roll(np.eye(d), 1, axis=0) + np.roll(np.eye(d), -1, axis=0)
    covariance = np.linalg.inv(np.eye(d) - 0.3 * cycle)
    inverse = np.linalg.inv(stats.wishart(10**6, covariance).rvs(20_000, random_state=2))
    scale = np.sqrt(np.diagonal(inverse, axis1=1, axis2=2))
    simulated = -1000 * upper(inverse / scale[:, :, None] / scale[:, None, :])
    naive.assert_covariance(simulated, omega(dual_matrix(covariance)))
    with pytest.raises(AssertionError):  # the sign as the thesis prints it
        naive.assert_covariance(simulated, omega(np.eye(d) + 0.3 * cycle))


@pytest.mark.parametrize("name", ["empirical", "fisher", "student", "second_order"])
def test_omega_free_draws_have_covariance_omega(name):
    draws = naive.all_draws(LimitDraws(GAMMA[None], STATISTICS[name], keys(), 50_000))
    assert draws.shape == (50_000, 6)
    naive.assert_covariance(draws, omega(GAMMA, name))


def test_omega_free_maxima_are_those_of_draws_from_omega():
    correlation = correlation_matrix(gaussian(np.eye(8), 5))  # singular
    ours = naive.all_draws(LimitDraws(correlation[None], STATISTICS["empirical"], keys(), 20_000))
    rng = np.random.default_rng(3)
    theirs = rng.multivariate_normal(np.zeros(28), naive.omega(correlation), 20_000)
    assert stats.ks_2samp(abs(ours).max(axis=1), abs(theirs).max(axis=1)).pvalue > 0.001


@pytest.mark.parametrize("name", list(STATISTICS))
@pytest.mark.parametrize(("n", "d", "checked"), [(31, 4, [0, 1, 255, 256, 299]), (40, 33, [299])])
def test_weighted_bootstrap_equals_resampling_rows(name, n, d, checked):
    data = np.exp(gaussian(np.eye(d) / 2 + 0.5, 2, n) / 2)
    draws = naive.all_draws(BootstrapDraws(data, keys(2), 300, STATISTICS[name]), pool=1)
    counts = np.empty((300, n), np.float32)
    fill_counts(keys(2)[1], 0, counts)
    for b in checked:
        resample = np.repeat(data[1], counts[b].astype(int), axis=0)
        drawn, observed = naive.statistic(resample, name), naive.statistic(data[1], name)
        assert np.allclose(draws[b], drawn - observed, atol=2e-3)


def test_multiplier_draws_have_the_correlations_of_the_products():
    data = np.exp(gaussian(GAMMA, 1, 50))
    centred = data[0] - data[0].mean(axis=0)
    products = upper(centred[:, :, None] * centred[:, None, :])
    draws = naive.all_draws(MultiplierDraws(data, keys(), 30_000))
    naive.assert_covariance(draws, np.corrcoef(products.T))


def test_bootstrap_of_residuals_has_the_covariance_of_the_partial_correlations():
    data = gaussian(GAMMA, 1, 20_000)
    null = pair_evidence(data, "fisher", True, np.random.default_rng(4), 2000).nulls["bootstrap"]
    naive.assert_covariance(naive.all_draws(null), omega(dual_matrix(GAMMA), "fisher"), slack=0.03)


def test_noise_is_standard_normal_and_independent():
    noise = np.empty(2_000_000, np.float32)
    fill_normals(keys()[0], 0, noise)
    edges = stats.norm.ppf([0, 1e-5, 1e-4, 1e-3, *np.linspace(0.01, 0.99, 50), 0.999, 0.9999, 1])
    expected = noise.size * np.diff(stats.norm.cdf(edges))
    assert stats.chisquare(np.histogram(noise, edges)[0], expected).pvalue > 0.001
    first, second = noise.reshape(-1, 2).T.astype(float)
    for x, y in [(first, second), (first**2, second**2), (first[1:], first[:-1])]:
        assert abs(np.corrcoef(x, y)[0, 1]) < 4 / np.sqrt(len(x))


def test_counts_are_multinomial():
    counts = np.empty((40_000, 7), np.float32)
    fill_counts(keys()[0], 0, counts)
    assert np.all(counts.sum(axis=1) == 7)
    assert np.abs(counts.mean(axis=0) - 1).max() < 4 / np.sqrt(len(counts))
    naive.assert_covariance(counts.astype(float), np.eye(7) - 1 / 7)


@pytest.mark.parametrize("name", list(STATISTICS))
@pytest.mark.parametrize("partial", [False, True])
def test_units_and_offsets_change_nothing(name, partial):
    data = gaussian(GAMMA, 1, 60)
    moved = data * [1e9, 1, 1e-9, 1] + [0, 1e4, 0, -1e4]
    plain, other = (
        pair_evidence(x, name, partial, np.random.default_rng(0)) for x in (data, moved)
    )
    assert np.allclose(plain.statistics, other.statistics)
    for procedure in map(build, ["maxt_stepdown", "romano_wolf_stepdown"]):
        assert np.allclose(procedure.adjusted(plain), procedure.adjusted(other), atol=0.002)


@pytest.mark.parametrize("name", list(STATISTICS))
def test_copies_and_spikes_give_finite_draws(name):
    data = gaussian(GAMMA, 1, 20)
    data[0, :, 1] = data[0, :, 0]
    data[0, :, 3] = np.arange(20) == 0  # flat in a third of the resamples
    evidence = pair_evidence(data, name, False, np.random.default_rng(0))
    assert np.isfinite(evidence.statistics).all()
    for null in evidence.nulls.values():
        assert np.isfinite(naive.all_draws(null)).all()
