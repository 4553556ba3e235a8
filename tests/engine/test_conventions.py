"""What a null is, what `mean` is measured in, and errors that are honest."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mcflow
from mcflow import InputError
from tests.helpers import assert_within, cli, saved, spec


def test_a_negative_mean_is_null_in_a_one_sided_test(run_sweep):
    exact = mcflow.exact_fdr([(8, -0.5, 0), (2, 3, 0)], sided="one")
    assert_allclose([exact.value, exact.power], [0.0098, 0.73], rtol=2e-3)
    for sampler in ("statistics", "counts", "leave_one_out"):
        model = {"mean": [-0.5] * 8 + [3, 3], "sided": "one", "sampler": sampler}
        cube = run_sweep({"replicates": 50_000, "model": model})
        assert_within(cube.fdr, exact.value, cube.fdr_se)
        assert_within(cube.power, exact.power, cube.power_se)
    assert cube.mcflow.bound("independent").item() == pytest.approx(0.04)


@pytest.mark.parametrize("placement", ["last", "random"])
def test_so_is_a_signal_of_the_wrong_sign(run_sweep, placement):
    model = {"m": 6, "m0": 2, "effect": [-2.0, 2.0], "sided": "one", "placement": placement}
    model["signs"] = ["alternating", "random"]
    cube = run_sweep({"procedures": "uncorrected", "replicates": 50_000, "model": model})
    assert_within(cube.power, stats.norm.sf(stats.norm.isf(0.05) - 2), cube.power_se)
    assert_allclose(cube.mcflow.bound("independent"), 0.05 * 4 / 6)


def test_a_mean_is_in_the_units_of_its_covariance(run_sweep):
    for covariance in (4 * np.eye(4), lambda m: 4 * np.eye(m)):
        model = {"mean": [0, 0, 3, 3], "covariance": covariance}
        cube = run_sweep({"procedures": "uncorrected", "model": model})
        assert_within(cube.power, 0.323, cube.power_se)


def test_pairwise_means_are_differences(run_sweep):
    model = {"m": 6, "covariance": "pairwise"}
    with pytest.raises(InputError, match="no 4 means"):
        run_sweep({"model": model | {"m0": 5, "effect": 2}})
    for signals in ({"m0": 3, "effect": [0, 2]}, {"mean": [0, 2, 2, 2, 2, 0]}):
        assert (run_sweep({"model": model | signals}).power > 0).all()


def test_a_bound_takes_the_mean_share_of_drawn_nulls(run_sweep):
    for seed in range(4):
        model = {"kind": "mixture", "n": 20, "theta": 0.5}
        cube = run_sweep({"seed": seed, "alpha": 0.2, "model": model})
        assert cube.mcflow.bound("independent").item() == pytest.approx(0.1)
        assert cube.mcflow.exceeding("independent", level=0.999).empty


def test_the_default_pi0_errs_upwards_and_its_interval_covers():
    rng, n, covered, values = np.random.default_rng(0), 10**5, 0, []
    for _ in range(200):
        estimate = mcflow.estimate_pi0(rng.random(n) * np.where(rng.random(n) < 0.7, 1, 0.7))
        low, high = estimate.interval()
        covered += low < 0.7 < high
        values.append(estimate.value)
    assert_within(covered, 190, np.sqrt(200 * 0.95 * 0.05), 3)
    assert_within(np.mean(values), 0.7, stats.sem(values), 3)


@pytest.mark.filterwarnings("ignore::mcflow.pi0.Pi0Warning")
def test_default_q_values_hold_under_dependence():
    rng, shares = np.random.default_rng(1), []
    for _ in range(1500):
        z = (rng.normal(size=1000) + rng.normal()) / 2**0.5 + 3 * (np.arange(1000) >= 800)
        found = mcflow.qvalues(stats.norm.sf(z)) <= 0.05
        shares.append(found[:800].sum() / max(found.sum(), 1))
    assert np.mean(shares) < 0.05 + 2 * stats.sem(shares)


def test_the_lowest_slope_stops_where_bh_finds_nothing(run_sweep):
    entry = {"name": "adaptive_bh", "estimator": "lowest_slope"}
    entries = ["bh", "bh_2000", entry, entry | {"first_stage": False, "label": "no stop"}]
    model = {"m": 16, "covariance": "equicorrelated", "rho": 0.5, "sided": "one"}
    cube = run_sweep({"procedures": entries, "model": model})
    assert len(set(cube.fdr.drop_sel(procedure="no stop").values.ravel())) == 1
    assert cube.fdr.sel(procedure="bh_2000") < 0.05 < cube.fdr.sel(procedure="no stop")


def test_lct_is_refused_below_the_level_that_it_can_hold():
    noise = np.random.default_rng(0).normal(size=(200, 20))
    with pytest.raises(InputError, match="10% of runs"):
        mcflow.infer_graph(noise, procedure="lct", alpha=0.001)
    assert mcflow.infer_graph(noise, procedure="lct", alpha=0.2).tests == 190


def test_a_mean_over_draws_has_an_honest_error(run_sweep):
    model = {"m": 5, "covariance": "lkj", "eta": 50, "draws": 20, "seed": 0}
    keys = {"procedures": "bonferroni", "replicates": 500, "model": model}
    means = [run_sweep(keys | {"seed": seed}).mcflow.over_draws() for seed in range(16)]
    spread = np.std([mean.fwer.item() for mean in means], ddof=1)
    assert_within(np.mean([mean.fwer_se.item() for mean in means]) / spread, 1, 30**-0.5, 3)
    model = {"m": 5, "covariance": ["independent", "lkj"], "draws": 4}
    cube = run_sweep({"model": model}).sel(covariance="independent")
    assert_allclose(cube.mcflow.over_draws().fwer_se, cube.fwer_se[0])


def test_a_repeated_key_proves_nothing(tmp_path):
    (path := tmp_path / "c.json").write_text(json.dumps({"m": 1, "n": 2}).replace("n", "m"))
    assert "'m' is given twice" in cli("verify", path).stderr


def test_a_float_that_arithmetic_made_is_the_one_typed(tmp_path, client):
    made = np.arange(-0.3, 0.5, 0.1)
    cube = mcflow.run(spec({"rho": made}), tmp_path / "cube", client)
    typed = [-0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3, 0.4]
    assert cube.rho.values.tolist() == typed
    assert cube.mcflow.table(rho=made[6]).equals(cube.sel(rho=0.3).mcflow.table())
    assert cli("show", tmp_path / "cube", "-w", "rho=0.3").exit_code == 0
    again = mcflow.run(saved(spec({"rho": typed}), tmp_path / "s.toml"), tmp_path / "cube", client)
    assert again.fdr.equals(cube.fdr)


def test_dask_is_silent(caplog):
    before = logging.getLogger("distributed").level
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda n: mcflow.run(spec(replicates=n), workers=1), [10, 10**6]))
    assert not [record for record in caplog.records if record.name.startswith("distributed")]
    assert logging.getLogger("distributed").level == before
