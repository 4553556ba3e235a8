"""The mixture model, the efficiency theory, and estimators in sweeps."""

import math

import numpy as np
import pytest
import xarray as xr
from scipy import integrate, stats

import mcflow
from mcflow import pi0
from mcflow.contracts import Method
from mcflow.models.mixture import Mixture
from mcflow.randomness import Block
from mcflow.samplers import choose
from mcflow.samplers.binned import MixtureSampler

NAMES = list(pi0.ESTIMATORS.homes)


def errors(model, entry, replicates, seed=0):
    return MixtureSampler(model).errors(Block(seed, 0, replicates), [pi0.build(entry)])[0]


def binned_errors(model, entry, replicates):
    estimator = pi0.build(entry)
    return choose(model, Method(estimator=estimator)).errors(Block(0, 0, replicates), [estimator])[
        0
    ]


def assert_mean(values, expected):
    assert values.mean() == pytest.approx(expected, abs=4 * stats.sem(values))


@pytest.fixture
def sweep(run_sweep):
    def run(estimators, replicates=2000, procedures=None, **model):
        spec = {"seed": 1, "replicates": replicates, "estimators": estimators}
        if procedures:
            spec |= {"procedures": procedures, "alpha": 0.1}
        return run_sweep(spec | {"model": {"kind": "mixture"} | model})

    return run


@pytest.mark.parametrize("s", [1, 1.4, 3])
def test_p_values_have_the_slides_law(s):
    model = Mixture(n=5000, theta=0.6, s=s, support=0.7)
    sample = model.sample(Block(0, 0, 4))
    p, is_null = sample.evidence.p, sample.is_null
    assert (sample.evidence.statistics == -p).all()
    assert_mean(is_null.ravel(), 0.6)
    assert stats.kstest(p[is_null], "uniform").pvalue > 1e-3
    assert stats.kstest(p[~is_null], stats.beta(1, s, scale=0.7).cdf).pvalue > 1e-3
    assert stats.kstest(p.ravel(), model.cdf).pvalue > 1e-3


@pytest.mark.parametrize("name", ["storey_smoother", "histogram", "celisse_robin", "one_step"])
def test_counts_and_p_values_give_one_law(name):
    model = Mixture(n=500, theta=0.6, s=1.4, support=0.7)
    drawn, binned = errors(model, name, 3000), binned_errors(model, name, 3000)
    assert stats.ks_2samp(drawn.round(12), binned.round(12)).pvalue > 1e-3


@pytest.mark.parametrize("name", ["convex", "celisse_robin", "one_step"])
def test_fewer_replicates_are_a_prefix(name):
    model = Mixture(n=300, theta=0.6)
    assert (binned_errors(model, name, 5) == binned_errors(model, name, 32)[:5]).all()


def test_efficient_score_is_centred_with_the_information_as_variance():
    theta, support, alternative = 0.6, 0.7, stats.beta(1, 3, scale=0.7).pdf

    def mean(function):
        def integrand(x):
            return function(x) * (theta + (1 - theta) * alternative(x))

        return integrate.quad(integrand, 0, 1, points=[support])[0]

    def score(x):
        return pi0.efficient_score(x, theta, support)

    def plain_score(x):
        return (1 - alternative(x)) / (theta + (1 - theta) * alternative(x))

    information = pi0.efficient_information(theta, support)
    assert mean(score) == pytest.approx(0, abs=1e-9)
    assert mean(lambda x: score(x) ** 2) == pytest.approx(information)
    assert mean(lambda x: score(x) * plain_score(x)) == pytest.approx(information)  # a projection
    assert pi0.variance_bound(theta, support) == pytest.approx(1 / information)
    assert (pi0.efficient_information(theta, 1), pi0.variance_bound(theta, 1)) == (0, math.inf)


def test_lowest_of_three_null_bars_has_its_limit():
    model = Mixture(n=10**8, theta=0.7, s=1, support=0.7)
    mean_square_of_least = 1 + math.sqrt(3) / (2 * math.pi)  # of three standard normals
    found = model.n * binned_errors(model, "histogram", 50_000) ** 2
    assert_mean(found, 0.7 / 0.1 * mean_square_of_least - 0.7**2)


@pytest.mark.parametrize("s", [1, 1.4])
def test_one_step_reaches_the_bound(s):
    model = Mixture(n=10**7, theta=0.7, s=s, support=0.7)
    found = model.n * binned_errors(model, "one_step", 3000) ** 2
    assert_mean(found, pi0.variance_bound(0.7, 0.7))


def test_the_oracle_mse_is_its_closed_form(sweep):
    cube = sweep(["oracle"], 20_000, n=[20, 1000], theta=[0.6, 0.9], support=[0.7, 1])
    ratio = pi0.efficiency_ratio(cube)
    bound = cube.theta * (1 / 0.3 - cube.theta) / cube.n
    assert (abs(cube.mse - bound) < 4 * cube.mse_se).sel(support=0.7).all()
    assert (abs(ratio.mse_ratio - 1) < 4 * ratio.mse_ratio_se).sel(support=0.7).all()
    assert cube.mse.sel(support=1).isnull().all()
    slope = pi0.mse_slope(cube).sel(support=0.7)
    assert (abs(slope.slope + 1) < 4 * slope.slope_se).all()


def test_slope_and_its_error_match_repeated_regressions():
    n, rng = np.array([100, 300, 1000, 9000]), np.random.default_rng(0)
    se = n**-0.8 * np.array([0.01, 0.03, 0.02, 0.01])
    mse = n**-0.8 + se * rng.standard_normal((4000, 4))
    mse[0, 1], mse[1, 1:] = np.nan, np.nan
    cube = xr.Dataset({"mse": (("run", "n"), mse), "mse_se": ("n", se)}, {"n": n})
    found = pi0.mse_slope(cube)
    assert found.slope[0] == pytest.approx(np.polyfit(*np.log([n, mse[0]])[:, [0, 2, 3]], 1)[0])
    assert found.slope[1].isnull()
    np.testing.assert_allclose(found.slope[2:], np.polyfit(np.log(n), np.log(mse[2:].T), 1)[0])
    assert found.slope_se.mean().item() == pytest.approx(found.slope.std().item(), rel=0.05)
    with pytest.raises(mcflow.InputError, match="two values of 'n'"):
        pi0.mse_slope(cube.isel(n=0))


def test_a_cell_does_not_depend_on_the_rest_of_the_sweep(sweep):
    crowd = sweep(NAMES, 300, ["bh"], n=[50, 200], theta=[0.5, 0.8], support=0.7)
    for name in ("histogram", "convex"):
        alone = sweep([name], 300, n=200, theta=0.8, support=0.7)
        assert alone.mse.item() == crowd.mse.sel(estimator=name, n=200, theta=0.8).item()


def test_no_replicate_crashes_a_sweep(sweep):
    cube = sweep(NAMES, 200, n=[1, 2, 5], theta=[0, 1], s=[1, 500], support=0.01)
    assert np.isfinite(cube.mse).all()


def test_clipping_changes_the_mse(sweep):
    unclipped = {"name": "storey", "clip": False, "label": "unclipped"}
    cube = sweep(["storey", unclipped], 10_000, n=100, theta=1)
    for name, expected in [("unclipped", 1 / 100), ("storey", 1 / 200)]:
        cell = cube.sel(estimator=name)
        assert cell.mse.item() == pytest.approx(expected, abs=4 * cell.mse_se.item())


def test_too_many_p_values_are_refused(sweep):
    with pytest.raises(mcflow.InputError, match="only histogram estimators"):
        sweep(["convex"], n=10**9, theta=0.5)


def test_bh_has_fdr_theta_alpha_and_adaptive_bh_stays_below_alpha(sweep):
    procedures = ["bh", {"name": "adaptive_bh", "label": "adaptive"}]
    cube = sweep(["storey"], 4000, procedures, n=100, theta=0.5, s=200)
    bh, adaptive = (cube.sel(procedure=name).squeeze() for name in ("bh", "adaptive"))
    assert abs(bh.fdr - 0.05) < 4 * bh.fdr_se
    assert abs(adaptive.fdr - 0.1) < 4 * adaptive.fdr_se


def test_dependence_inflates_the_variance(sweep):
    model = {"kind": "gaussian", "m": 200, "pi0": 1, "effect": 3, "sided": "one"}
    model |= {"covariance": "equicorrelated", "rho": [0, 0.5]}
    cube = sweep([{"name": "storey", "clip": False}], 4000, **model).squeeze()
    # Two signs with correlation rho agree with covariance arcsin(rho) / (2 pi).
    expected = (1 + 199 * 2 * np.arcsin(cube.rho) / np.pi) / 200
    assert (abs(cube["variance"] - expected) < 4 * cube.variance_se).all()
