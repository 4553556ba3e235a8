import numpy as np
import pytest

import mcflow
from mcflow.conjecture import bounds
from mcflow.conjecture.exact import exact_fdr
from mcflow.conjecture.exact.limit import limit_fdr
from mcflow.conjecture.hunt import estimates
from mcflow.conjecture.hunt.estimates import estimate_ratio
from mcflow.contracts import Method, Rule
from mcflow.models.factor_blocks import FactorBlocks
from mcflow.models.gaussian import Gaussian
from mcflow.models.guo_rao import GuoRao
from mcflow.procedures import build
from mcflow.randomness import Block
from mcflow.samplers import choose
from tests.helpers import outcomes_of

BLOCKS = [(12, 0, 0.8), (5, 0, -0.2), (3, 2.5, -0.9), (1, 4, 1)]
PUBLISHED = [(8150, 0, 0.3), (50, 37 / 20, 2 / 11), (150, 59 / 12, 20 / 21)]


def tables(blocks):
    return [dict(zip(("size", "mean", "loading"), block, strict=True)) for block in blocks]


@pytest.fixture
def run(run_sweep):
    def run(model, replicates=2**15, **keys):
        return run_sweep({"seed": 1, "replicates": replicates, "model": model, **keys})

    return run


def assert_near(cube, **expected):
    for name, value in expected.items():
        assert (abs(cube[name] - value) <= 4 * cube[f"{name}_se"]).all(), name


@pytest.mark.parametrize("sided", ["two", "one"])
@pytest.mark.parametrize("procedure", ["bh", "hochberg"])
def test_every_sampler_agrees_with_the_exact_engine(run, sided, procedure):
    samplers = ["statistics", "counts", "leave_one_out"]
    model = {"kind": "factor_blocks", "blocks": tables(BLOCKS), "sided": sided, "sampler": samplers}
    rates = exact_fdr(BLOCKS, 0.2, procedure=procedure, sided=sided)
    cube = run(model, procedures=[procedure], alpha=0.2)
    assert_near(cube, fdr=rates.value, fwer=rates.fwer, power=rates.power)


@pytest.mark.parametrize(("alpha", "effect"), [(0.2, 2.0), (1e-9, 6.0)])
@pytest.mark.parametrize("sided", ["two", "one"])
def test_gaussian_estimators_agree_with_the_exact_engine(run, alpha, effect, sided):
    model = {"m": 12, "m0": 8, "effect": effect, "covariance": "equicorrelated", "rho": 0.7}
    model |= {"signs": "alternating" if sided == "two" else "equal", "placement": "spread"}
    cube = run(model | {"sided": sided, "sampler": ["tail", "leave_one_out"]}, alpha=alpha)
    means = [0] * 8 + [effect, effect if sided == "one" else -effect] * 2
    rates = exact_fdr([(1, mean, 0.7**0.5) for mean in means], alpha, sided=sided)
    assert_near(cube, fdr=rates.value, fwer=rates.fwer, power=rates.power)
    assert (cube.fdr_se < 0.01 * cube.fdr).all()


def test_counts_agree_with_statistics_for_two_factors_and_step_down(run):
    blocks = tables([(10, 0, [0.8, 0.1]), (6, 0, [-0.3, 0.9]), (4, 2.5, [0.6, -0.8])])
    samplers = ["statistics", "counts", "leave_one_out"]
    model = {"kind": "factor_blocks", "blocks": blocks, "sampler": samplers}
    cube = run(model, procedures=["bh", "holm", "by"], alpha=0.3)
    plain = cube.sel(sampler="statistics", drop=True)
    for name in ("fdr", "fwer", "power"):
        se = np.hypot(cube[f"{name}_se"], plain[f"{name}_se"])
        assert (abs(cube[name] - plain[name]) < 4 * se).all()


@pytest.mark.parametrize(
    ("blocks", "scale", "ratio"),
    [
        (PUBLISHED, 1, 1.02917),
        (PUBLISHED, 20, 1.05718),
        ([(164337, 0, 0.32), (2663, 4.85, 0.99)], 1, 1.06621),
    ],
)
def test_reference_values_of_large_models(blocks, scale, ratio):
    groups = FactorBlocks(blocks=blocks, scale=scale).groups
    found, se = estimate_ratio(groups, Rule(build("bh"), 0.05), 2**16, 0)
    assert abs(found - ratio) < 4 * se < 1e-3


def test_a_billion_tests_are_near_the_limit(run):
    blocks = [(80, 0, 0.5), (20, 2.5, 0.5)]
    model = {"kind": "factor_blocks", "blocks": tables(blocks), "scale": 10**7}
    cube = run(model | {"sampler": "leave_one_out"}, 2**14, alpha=0.2)
    assert cube.fdr_se.item() < 2e-5
    assert_near(cube, fdr=limit_fdr(blocks, 0.2).value)


@pytest.mark.parametrize("sampler", ["leave_one_out", "tail"])
@pytest.mark.parametrize(("alpha", "loading", "mean"), [(0.05, 0.7, 6), (1e-12, 0.97, 14)])
def test_standard_errors_are_honest(sampler, alpha, loading, mean, monkeypatch):
    blocks = [(30, 0, loading), (1, mean, -1)]
    groups, truth = FactorBlocks(blocks=blocks).groups, exact_fdr(blocks, alpha).value / alpha
    monkeypatch.setattr(estimates, "best_sampler", lambda groups: sampler)
    found = np.array([estimate_ratio(groups, Rule(build("bh"), alpha), 8192, i) for i in range(40)])
    scores = (found[:, 0] - truth) / found[:, 1]
    assert abs(scores.mean()) < 4 / 40**0.5
    assert 0.6 < scores.std() < 1.4
    assert found[:, 1].max() < 0.02


def test_the_tail_sampler_is_honest_near_independence(run):
    model = {"m": 20, "covariance": "equicorrelated", "rho": 0.2, "sampler": "tail"}
    assert_near(run(model, 4096, alpha=1e-7), fdr=exact_fdr([(20, 0, 0.2**0.5)], 1e-7).value)


@pytest.mark.parametrize("sampler", ["counts", "leave_one_out", "tail"])
def test_fewer_replicates_are_a_prefix_of_more(sampler):
    model = Gaussian(m=9, m0=6, effect=2, covariance="equicorrelated", rho=0.5, sampler=sampler)
    rules = [Rule(build("bh"), 0.1), Rule(build("by"), 0.3)]
    few, many = (
        outcomes_of(model, rules[1:], Block(1, 0, 50)),
        outcomes_of(model, rules, Block(1, 0, 700)),
    )
    for name in ("rejections", "false_rejections", *(["fdp"] * (sampler != "counts"))):
        assert getattr(few, name)[0] == pytest.approx(getattr(many, name)[1, :50])


def test_equicorrelated_sweeps_count_where_it_is_faster():
    def counts(**keys):
        model = Gaussian(**{"pi0": 0.9, "effect": 3, "covariance": "equicorrelated"} | keys)
        return choose(model, Method(Rule(build("bh"), 0.1))).name == "counts"

    assert counts(m=100_000, rho=0.5)
    assert not counts(m=100, rho=0.5)
    assert not counts(m=100_000, rho=-1e-6)
    assert not counts(m=100_000, rho=0.5, sampler="statistics")
    assert not counts(m=100_000, rho=0.5, covariance="ar1")


def test_guo_rao_attains_the_benjamini_yekutieli_bound(run):
    cube = run({"kind": "guo_rao", "m": 10, "m0": [1, 6, 10]}, 2**16, alpha=[0.05, 0.2])
    assert_near(cube, fdr=bounds.benjamini_yekutieli(cube.alpha, 10, cube.m0))


def test_guo_raos_nulls_are_uniform():
    p = GuoRao(m=6, m0=4).sample_against(0.3, Block(1, 0, 2**15)).evidence.p[:, :4]
    for level in (0.02, 0.07, 0.18, 0.26, 0.6):
        assert abs((p <= level).mean(axis=0) - level).max() < 4 * (level / 2**15) ** 0.5


def test_proposition_4_3_breaks_reiners_bound(run):
    cube = run({"kind": "cohen", "m": 3, "m0": 1}, 2**20, alpha=[0.01, 0.05])
    assert_near(cube, fdr=17 / 36 * cube.alpha)
    assert (cube.fdr - 2 * cube.fdr_se > bounds.reiner(cube.alpha, 3, 1)).all()


@pytest.mark.parametrize(
    ("model", "keys", "message"),
    [
        ({"kind": "guo_rao", "m": 1000, "m0": 1000}, {"alpha": 0.2}, "alpha <= 0.1336"),
        ({"kind": "factor_blocks", "blocks": [(10**8, 0, 0.3)]}, {"procedures": "hommel"}, "limit"),
        ({"kind": "factor_blocks", "blocks": [(9, 0, 0.3), (1, 2, [0.1, 0.2])]}, {}, "each factor"),
        ({"m": 9, "covariance": "ar1", "rho": 0.5, "sampler": "counts"}, {}, "equicorrelated"),
        ({"m": 9, "m0": 3, "effect": 1, "placement": "random", "sampler": "tail"}, {}, "placement"),
    ],
)
def test_refusals(run, model, keys, message):
    with pytest.raises(mcflow.InputError, match=message):
        run(model, **keys)
