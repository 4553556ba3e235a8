"""Whole sweeps against what is known exactly."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from mcflow import Sweep
from mcflow.metrics.sums import estimate
from mcflow.models.gaussian import Gaussian
from mcflow.procedures.resampling import MaxT
from mcflow.randomness import Block
from mcflow.sweep.simulate import Work, simulate
from tests.helpers import assert_within, spec

INDEPENDENT = {"covariance": "independent", "rho": None}


def test_independent_tests(run_sweep):
    model = {**INDEPENDENT, "m": [1, 8, 200], "pi0": [0.5, 1.0], "sided": ["one", "two"]}
    procedures = ["bh", "by", "sidak", "uncorrected"]
    cube = run_sweep(spec(model, replicates=60_000, alpha=[0.05, 0.2], procedures=procedures))
    m0 = (cube.m * cube.pi0).round()
    bh, by, sidak, plain = (cube.sel(procedure=name) for name in procedures)
    harmonic = xr.DataArray([(1 / np.arange(1, m + 1)).sum() for m in cube.m.values], dims="m")

    assert_within(bh.fdr, cube.alpha * m0 / cube.m, bh.fdr_se)
    assert_within(by.fdr, cube.alpha * m0 / cube.m / harmonic, by.fdr_se)
    assert_within(sidak.fwer, 1 - (1 - cube.alpha) ** (m0 / cube.m), sidak.fwer_se)
    one, two = (plain.sel(pi0=0.5, sided=sided) for sided in ("one", "two"))
    assert_within(one.power, stats.norm.sf(stats.norm.isf(cube.alpha) - 2.5), one.power_se)
    power = stats.foldnorm.sf(stats.norm.isf(cube.alpha / 2), 2.5)
    assert_within(two.power, power, two.power_se)
    assert cube.power.sel(pi0=1).isnull().all()
    assert (cube.replicates == 60_000).all()


def test_optional_metrics_of_uncorrected_tests(run_sweep):
    """V and S are independent binomials, so every metric is a finite sum."""
    metrics = {"k": [1, 2], "gamma": [0, 0.25], "pfdr": True, "mfdr": True, "fdp_bins": 4}
    model = {**INDEPENDENT, "effect": 1.0, "sided": "one"}
    cube = run_sweep(spec(model, replicates=100_000, procedures=["uncorrected"], metrics=metrics))
    cube = cube.squeeze()
    v, s = np.arange(10)[:, None], np.arange(4)
    hit = stats.norm.sf(stats.norm.isf(0.1) - 1)
    law, fdp = stats.binom.pmf(v, 9, 0.1) * stats.binom.pmf(s, 3, hit), v / np.maximum(v + s, 1)
    expected = {
        "kfwer": [(law * (v >= k)).sum() for k in (1, 2)],
        "fdx": [law[fdp > gamma].sum() for gamma in (0, 0.25)],
        "pfdr": (law * fdp).sum() / (1 - law[0, 0]),
        "mfdr": 0.9 / (0.9 + 3 * hit),
        "fdp_histogram": np.histogram(fdp, 4, (0, 1), weights=law)[0],
        "rejections": 0.9 + 3 * hit,
    }
    for name, value in expected.items():
        assert_within(cube[name], value, cube[f"{name}_se"])


def test_paired_differences_are_sharper_than_separate_ones(run_sweep):
    procedures, metrics = ["bh", "bonferroni", "holm"], {"baseline": {"holm": "bonferroni"}}
    cube = run_sweep(spec(procedures=procedures, metrics=metrics)).squeeze()
    holm, bonferroni = cube.sel(procedure="holm"), cube.sel(procedure="bonferroni")
    assert holm.power_diff == pytest.approx((holm.power - bonferroni.power).item())
    assert 0 < holm.power_diff_se < holm.power_se / 3
    assert cube.power_diff.sel(procedure="bh").isnull()


def test_oracle_maxt_is_exact_whatever_the_correlation(run_sweep):
    model = {"covariance": "equicorrelated", "rho": [-0.09, 0.9], "pi0": 1, "sided": ["one", "two"]}
    procedures = ["maxt_oracle", "maxt_oracle_stepdown"]
    cube = run_sweep(spec(model, replicates=20_000, resamples=199, procedures=procedures))
    assert_within(cube.fwer, 0.1, cube.fwer_se)


def test_standard_errors_match_the_spread_over_seeds():
    """With random signs, ratios, and null draws that replicates share."""
    model = {"m": 40, "pi0": 0.5, "signs": "random", "placement": "random"}
    metrics = {"pfdr": True, "mfdr": True, "baseline": "sidak"}
    pooled = MaxT("pooled", "oracle", stepdown=True)
    keys = spec(model, procedures=["bh", pooled], resamples=39, metrics=metrics)
    work, seeds = (
        Work(np.arange(1), np.arange(2), np.zeros((1, 2), int), np.full((1, 2), 1000)),
        300,
    )
    sums = np.array(
        [simulate(Sweep.load(keys, seed=s), "main", work, 9).sums for s in range(seeds)]
    )
    for place, metric in enumerate(Sweep.load(keys).rule_metrics):
        value, se = estimate(metric, sums[..., place, :])
        ratio = value.std(axis=0, ddof=1) / np.sqrt((se**2).mean(axis=0))
        assert_within(ratio, 1, 1 / np.sqrt(2 * seeds))


@pytest.mark.parametrize(
    ("signs", "placement", "expected"),
    [
        ("equal", "last", [0, 0, 0, 0, 0, 1, 1, 1]),
        ("alternating", "last", [0, 0, 0, 0, 0, 1, -1, 1]),
        ("equal", "spread", [0, 1, 0, 0, 1, 0, 1, 0]),
        ("random", "last", [0] * 8),
        ("equal", "random", [3 / 8] * 8),
        ("random", "random", [0] * 8),
    ],
)
def test_signs_and_placement(signs, placement, expected):
    model = Gaussian(m=8, m0=5, effect=1e6, signs=signs, placement=placement)
    sample = model.sample(Block(seed=1, index=0, replicates=10_000))
    pattern = (sample.evidence.statistics / 1e6).round()
    assert ((pattern == 0) == sample.is_null).all()
    assert (np.abs(pattern).sum(axis=1) == 3).all()
    assert_within(pattern.mean(axis=0), expected, pattern.std(axis=0) / 100)


def test_a_mean_vector_is_the_same_as_its_description(run_sweep):
    described = run_sweep(spec({"m": 4, "pi0": 0.5, "signs": "alternating"}))
    given = run_sweep(spec({"m": None, "pi0": None, "effect": None, "mean": [0, 0, 2.5, -2.5]}))
    assert (described.fdr.values == given.fdr.values).all()
