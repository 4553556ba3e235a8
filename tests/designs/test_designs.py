"""t statistics, patterns and designs, against the noncentral t and against raw observations."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, stats
from statsmodels.stats.multitest import multipletests

import mcflow
from mcflow import InputError
from mcflow.models.design import Design
from mcflow.models.gaussian import Gaussian
from mcflow.randomness import Block
from tests.helpers import ROOT, assert_same_numbers, assert_within, outcomes_of, rule, spec

MANY = 200_000


def run(client, model, procedures="uncorrected", replicates=MANY, **keys):
    keys = {"seed": 2, "procedures": procedures, "replicates": replicates, "model": model, **keys}
    return mcflow.run(keys, None, client).squeeze()


def t_power(df, shift):
    critical = stats.t.isf(0.025, df)
    return stats.nct.sf(critical, df, shift) + stats.nct.sf(critical, df, -shift)


@pytest.mark.parametrize("m", [3, 600])
@pytest.mark.parametrize("df", [1, 2.5, 30])
def test_power_is_the_noncentral_ts(client, m, df):
    cube = run(client, {"m": m, "m0": 1, "effect": 2.5, "df": df, "covariance": "ar1", "rho": 0.6})
    assert_within(cube.power, t_power(df, 2.5), cube.power_se)
    assert_within(cube.fwer, 0.05, cube.fwer_se)


@pytest.mark.parametrize(
    ("model", "df", "shift"),
    [
        ({"design": "one_sample", "n": 2}, 1, 2**0.5),
        ({"design": "one_sample", "n": 10**8, "effect": 2e-4}, 10**8 - 1, 2.0),
        ({"design": "two_sample", "n": 6, "allocation": [2, 1]}, 16, 2.0),
        ({"design": "two_sample", "n": 4, "covariance": "toeplitz", "rho": -0.4}, 6, 2**0.5),
    ],
)
def test_a_designs_power_is_the_noncentral_ts(client, model, df, shift):
    cube = run(client, {"kind": "design", "m": 9, "m0": 0, "effect": 1.0, **model})
    assert_within(cube.power, t_power(df, shift), cube.power_se)


def holm_rates(p, is_null):
    ordered = np.sort(p, axis=1)
    count = np.cumprod(ordered <= 0.1 / np.arange(p.shape[1], 0, -1), axis=1).sum(axis=1)
    rejected = p <= np.where(count, ordered[np.arange(len(p)), count - 1], -1)[:, None]
    found = rejected[:, ~is_null]
    return {"fwer": rejected[:, is_null].any(1), "power": found.mean(1), "power_all": found.all(1)}


def assert_like_raw(client, model, p, is_null):
    cube = run(client, {"kind": "design", **model}, "holm", alpha=0.1, metrics={"power": "all"})
    for name, values in holm_rates(p, np.array(is_null)).items():
        assert_within(
            cube[name], values.mean(), np.hypot(cube[f"{name}_se"], stats.sem(1.0 * values))
        )


SIGMAS = {
    "independent": ({}, np.eye(5)),
    "ar1": ({"covariance": "ar1", "rho": -0.9}, linalg.toeplitz((-0.9) ** np.arange(5))),
    "block": (
        {"covariance": "block", "rho": 0.9, "block_size": 3},
        0.1 * np.eye(5) + 0.9 * linalg.block_diag(np.ones((3, 3)), np.ones((2, 2))),
    ),
    "factor": ({"covariance": "factor", "loadings": [0.95] * 5}, 0.9025 + 0.0975 * np.eye(5)),
}
MARGINS = {"gaussian": stats.norm(), "t": stats.t(5, scale=0.6**0.5), "skewed": stats.expon(-1)}


@pytest.mark.parametrize(
    ("sigma", "n", "noise"),
    [
        *((name, n, "gaussian") for name in SIGMAS for n in (2, 5)),
        ("ar1", 5, "t"),
        ("block", 5, "skewed"),
    ],
)
@pytest.mark.parametrize("design", ["one_sample", "two_sample"])
def test_outcomes_against_raw_observations(client, design, sigma, n, noise):
    (keys, sigma), mean = SIGMAS[sigma], np.array([0, 0, 0, 3, 4]) * (3 if n == 2 else 0.5)
    x = np.random.default_rng(0).multivariate_normal(np.zeros(5), sigma, (2, 40_000, n))
    x = (
        x
        if noise == "gaussian"
        else np.interp(x, z := np.linspace(-6, 6, 5000), MARGINS[noise].ppf(stats.norm.cdf(z)))
    )
    test = (
        stats.ttest_1samp(x[0] + mean, 0, axis=1)
        if design == "one_sample"
        else stats.ttest_ind(x[0] + mean, x[1], axis=1)
    )
    model = {"design": design, "n": n, "mean": mean.tolist(), "noise": noise, **keys}
    assert_like_raw(client, model, test.pvalue, mean == 0)


@pytest.mark.parametrize("noise", ["gaussian", "skewed"])
@pytest.mark.parametrize("sizes", [[4, 4, 4, 4], [8, 4, 2, 4]])
@pytest.mark.parametrize("design", ["many_to_one", "all_pairs"])
def test_groups_against_raw_observations(client, design, sizes, noise):
    means, rng = [0, 0, 2, 2], np.random.default_rng(1)
    groups = [
        MARGINS[noise].rvs((60_000, n), random_state=rng) + mean
        for n, mean in zip(sizes, means, strict=True)
    ]
    df = sum(sizes) - 4
    pooled = sum(group.var(axis=1) * group.shape[1] for group in groups) / df
    pairs = [(i, j) for i in range(4) for j in range(i) if design == "all_pairs" or j == 0]
    t = [
        (groups[i].mean(1) - groups[j].mean(1)) / np.sqrt(pooled * (1 / sizes[i] + 1 / sizes[j]))
        for i, j in pairs
    ]
    model = {
        "design": design,
        "n": 2,
        "allocation": [n / 2 for n in sizes],
        "group_means": means,
        "noise": noise,
    }
    assert_like_raw(
        client, model, 2 * stats.t.sf(np.abs(t), df).T, [means[i] == means[j] for i, j in pairs]
    )


@pytest.mark.parametrize("noise", ["gaussian", "t"])
def test_a_regression_against_least_squares(client, noise, tmp_path):
    rng, beta = np.random.default_rng(2), np.array([0, 0.1, 0, -1.0])
    x = rng.normal(size=(14, 4)).cumsum(axis=1) * [1, 10, 1, 1] + 5
    np.savetxt(
        path := tmp_path / "x.csv",
        np.c_[np.ones(14), x],
        delimiter=",",
        header="one,a,b,c,d",
        comments="",
    )
    y, fit = (
        x @ beta + MARGINS[noise].rvs((60_000, 14), random_state=rng),
        sm.OLS(x @ beta + rng.normal(size=14), sm.add_constant(x)).fit(),
    )
    estimates = y @ fit.model.pinv_wexog.T
    variance = ((y - estimates @ fit.model.exog.T) ** 2).sum(axis=1, keepdims=True) / 9
    t = (estimates / np.sqrt(variance * fit.normalized_cov_params.diagonal()))[:, 1:]
    model = {
        "design": "regression",
        "design_file": str(path),
        "coefficients": beta.tolist(),
        "noise": noise,
    }
    assert_like_raw(client, model, 2 * stats.t.sf(np.abs(t), 9), beta == 0)


def test_a_random_design_has_the_inverse_of_its_covariance():
    model = Design(design="regression", n=20_000, m=3, m0=2, effect=0.1, covariance="ar1", rho=0.6)
    inverse = np.linalg.inv(linalg.toeplitz([1, 0.6, 0.36]))
    np.testing.assert_allclose(model.mu, [0, 0, 0.1 * (20_000 / inverse[2, 2]) ** 0.5], rtol=0.03)
    assert model.sigma[0, 1] == pytest.approx(
        inverse[0, 1] / (inverse[0, 0] * inverse[1, 1]) ** 0.5, abs=0.03
    )


@pytest.mark.parametrize(
    "model",
    [
        {"design": "one_sample", "n": 12, "noise": "t"},
        {"design": "two_sample", "n": 10, "noise": "skewed"},
        {"design": "many_to_one", "n": 10, "group_means": [0, 0, 0, 0, 1]},
        {"design": "regression", "n": 40, "coefficients": [0, 0, 0, 0.5]},
    ],
)
def test_resampling_holds_its_level_and_beats_holm(client, model):
    if "sample" in model["design"]:
        model = model | {"m": 8, "m0": 6, "effect": 1.0, "covariance": "equicorrelated", "rho": 0.8}
    names = ["holm", "westfall_young_stepdown", "romano_wolf_stepdown"]
    cube = run(client, {"kind": "design", **model}, names, 3000, resamples=99, alpha=0.1)
    assert (cube.fwer <= 0.1 + 3.5 * cube.fwer_se).all() and (cube.fwer[1:] > 0.04).all()
    if "m" in model:
        assert cube.power.sel(procedure=names[1]) > cube.power.sel(procedure="holm") + 0.03


def test_effects_that_vary_and_nulls_that_are_drawn(client):
    model = {
        "m": 40,
        "pi0": 0.7,
        "nulls": "random",
        "effect": 1.0,
        "pattern": [2],
        "effect_sd": 1.5,
    }
    cube, scale = run(client, model, ["bh", "uncorrected"]), np.hypot(1, 1.5)
    assert_within(cube.fdr[0], 0.7 * 0.05, cube.fdr_se[0])
    power = stats.norm.sf(1.959964, 2, scale) + stats.norm.cdf(-1.959964, 2, scale)
    assert_within(cube.power[1], power, cube.power_se[1])
    assert_within(cube.rejections[1], 40 * (0.7 * 0.05 + 0.3 * power), cube.rejections_se[1])


@given(
    keys=st.fixed_dictionaries(
        {
            "m": st.sampled_from([5, 37, 450]),
            "pi0": st.sampled_from([0.0, 0.6]),
            "effect": st.sampled_from([-2.0, 0.0, 3.0]),
            "df": st.sampled_from([None, 3.0]),
            "nulls": st.sampled_from(["fixed", "random"]),
            "placement": st.sampled_from(["last", "random"]),
            "signs": st.sampled_from(["equal", "alternating", "random"]),
            "pattern": st.sampled_from([None, [1, -2, 0.5]]),
            "effect_sd": st.sampled_from([0.0, 1.0]),
            "sided": st.sampled_from(["one", "two"]),
        }
    )
)
def test_counts_in_tiles_are_those_of_the_rows(keys):
    model, block = Gaussian(**keys), Block(0, 0, 21)
    outcomes = outcomes_of(model, [rule("bh", 0.2), rule("bky", 0.2)], block)
    sample = model.sample(block)
    is_null = np.broadcast_to(sample.is_null, sample.evidence.shape)
    assert (outcomes.m0 == is_null.sum(axis=1)).all()
    for row, method in enumerate(["fdr_bh", "fdr_tsbky"]):
        rejected = np.array([multipletests(p, 0.2, method)[0] for p in sample.evidence.p])
        assert outcomes.rejections[row].tolist() == rejected.sum(axis=1).tolist()
        assert outcomes.false_rejections[row].tolist() == (rejected & is_null).sum(axis=1).tolist()


def test_a_pattern_is_the_mean_that_it_spells(client):
    keys = {"m": 9000, "pi0": None, "effect": None, "covariance": "equicorrelated"}
    spelt = spec(keys | {"mean": [3.0, 1.5, 4.5] * 3 + [3.0] + [0] * 8990})
    patterned = spec(keys | {"m0": 8990, "effect": 1.5, "pattern": [2, 1, 3], "placement": "first"})
    for sampler in "statistics", "counts":
        cubes = [
            mcflow.run(one | {"model": one["model"] | {"sampler": sampler}}, None, client)
            for one in (spelt, patterned)
        ]
        assert_same_numbers(*cubes)


PAPER = {  # Fithian and Lei's, from 1,000 replicates: the FDR and the power of BH, then of BY
    "z, AR(1) 0.8": [0.0404, 0.3056, 0.0040, 0.1467],
    "z, AR(1) -0.8": [0.0512, 0.3066, 0.0068, 0.1422],
    "t on 5 degrees, AR(1) 0.8": [0.0315, 0.3039, 0.0073, 0.0857],
}


def test_the_rows_of_fithian_and_lei(client):
    cube = mcflow.run(ROOT / "workflows/studies/fithian_lei.toml", None, client, replicates=20_000)
    for scenario, values in PAPER.items():
        ours = cube.sel(scenario=scenario, procedure=["bh", "by"]).squeeze()
        for name, theirs in ("fdr", values[::2]), ("power", values[1::2]):
            assert_within(ours[name], theirs, ours[f"{name}_se"] * 21**0.5, 3)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"design": "one_sample", "m": 2}, "'n' is missing"),
        ({"design": "one_sample", "m": 2, "n": 1}, "no degree of freedom"),
        (
            {"design": "one_sample", "m": 2, "n": 9, "group_means": [0, 1]},
            "no place for 'group_means'",
        ),
        ({"design": "all_pairs", "n": 9}, "needs 'group_means'"),
        (
            {"design": "all_pairs", "n": 9, "group_means": [0, 1], "allocation": [1]},
            "give 2 positive",
        ),
        (
            {
                "design": "many_to_one",
                "n": 9,
                "group_means": [0, 1],
                "covariance": "ar1",
                "rho": 0.5,
            },
            "'covariance'",
        ),
        ({"design": "two_sample", "m": 2, "n": 10**7, "noise": "t"}, "draw every observation"),
        ({"design": "regression", "n": 3, "coefficients": [1, 2]}, "no degree of freedom"),
        ({"kind": "gaussian", "m": 3, "m0": 1, "effect": 1, "nulls": "random"}, "needs 'pi0'"),
        ({"kind": "gaussian", "m": 3, "m0": 1, "effect": 1, "pattern": [1, 0]}, "other than 0"),
        ({"kind": "gaussian", "m": 3, "df": 5, "sampler": "tail"}, "needs z statistics"),
    ],
)
def test_refusals(model, message, client):
    with pytest.raises(InputError, match=message):
        run(client, {"kind": "design", **model})
