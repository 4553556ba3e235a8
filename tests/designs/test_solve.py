import json

import numpy as np
import pytest
import xarray as xr
from scipy import optimize, stats
from statsmodels.stats.power import TTestIndPower

import mcflow
from mcflow import InputError
from tests.designs.test_metrics_and_axes import halved, last
from tests.helpers import assert_within, cli, saved

TRIAL = {
    "kind": "design",
    "design": "two_sample",
    "m": 3,
    "m0": 0,
    "effect": 0.5,
    "covariance": "equicorrelated",
    "rho": 0.5,
}
ONE_TEST = {"procedures": "uncorrected", "model": {"m": 1, "m0": 0, "sided": "one", "effect": 2.0}}


def test_n_for_every_cell_is_the_closed_forms(client):
    keys = {
        "procedures": ["bonferroni", halved],
        "alpha": [0.01, 0.05],
        "model": TRIAL | {"effect": [0.3, 0.9]},
    }
    solved = mcflow.solve(keys, "n", power=0.8, se=0.0005, client=client)
    assert solved["value"].dims == ("effect", "procedure", "alpha")
    for (effect, name, alpha), row in solved.to_dataframe().iterrows():
        level = alpha / (3 if name == "bonferroni" else 2)
        exact = np.ceil(TTestIndPower().solve_power(effect, alpha=level, power=0.8))
        assert abs(row["value"] - exact) <= 1 and row["lower"] - 1 <= exact <= row["upper"] + 1
        assert row["achieved"] > 0.8 - 4 * row["achieved_se"] and row["achieved_se"] < 0.00055
    xr.testing.assert_identical(solved, mcflow.solve(keys, "n", power=0.8, se=0.0005, workers=1))


@pytest.mark.parametrize(
    ("unknown", "exact"),
    [
        ("effect", stats.norm.isf(0.05) + stats.norm.ppf(0.8)),
        ("alpha", stats.norm.sf(2 - stats.norm.ppf(0.8))),
    ],
)
@pytest.mark.slow
def test_the_interval_covers(unknown, exact):
    runs = [
        mcflow.solve(ONE_TEST | {"seed": seed, "replicates": 3000}, unknown, power=0.8)
        for seed in range(200)
    ]
    covered = [run["lower"].item() <= exact <= run["upper"].item() for run in runs]
    assert 0.93 <= np.mean(covered) <= 0.99
    values = [run["value"].item() for run in runs]
    assert_within(np.mean(values), exact, stats.sem(values))


def test_the_published_sample_sizes():
    """FDRsampsize has 38, for many tests; PlatformDesign has 101, and any power 0.9223."""
    genes = TRIAL | {"m": 1000, "m0": 990, "effect": 1.0, "rho": 0.0}
    assert abs(mcflow.solve({"alpha": 0.1, "model": genes}, "n", power=0.8)["value"] - 38) <= 1
    arms = {
        "kind": "design",
        "design": "many_to_one",
        "group_means": [0, 0.4, 0.4],
        "allocation": [2**0.5, 1, 1],
        "variance": "known",
        "sided": "one",
    }
    keys = {"procedures": "uncorrected", "alpha": stats.norm.sf(2.220604), "model": arms}
    assert mcflow.solve(keys, "n", power=0.8, se=2e-4)["value"] in (100, 101)
    cube = mcflow.run(
        keys | {"model": arms | {"n": 101}, "metrics": {"power": "any"}}, replicates=10**6
    )
    assert abs(cube.power_any - 0.9223) < 0.003


def test_any_metric_may_be_the_target():
    keys = {
        "procedures": "holm",
        "model": TRIAL | {"pattern": [1, 1.5, 2]},
        "metrics": {"custom": [last]},
    }
    each = mcflow.solve(keys, "n", power_each=0.9)["value"].squeeze()
    assert each[0] > each[1] > each[2] == mcflow.solve(keys, "n", last=0.9)["value"]
    falling = mcflow.solve(ONE_TEST, "effect", fnr=0.2)["value"]
    assert falling == pytest.approx(
        mcflow.solve(ONE_TEST, "effect", power=0.8)["value"].item(), abs=0.01
    )


def test_another_key_may_be_the_unknown():
    keys = {"procedures": "uncorrected", "replicates": 10**5, "model": {"m": 2}}
    exact = optimize.brentq(lambda m: 0.95**m - 0.5, 1, 100)
    assert mcflow.solve(keys, "m", fwer=0.5)["value"] == np.ceil(exact)


def test_a_target_out_of_reach_is_said(tmp_path, caplog):
    keys = {"model": TRIAL | {"m0": 1}}
    solved = mcflow.solve(keys, "n", fdr=0.2)
    assert solved["value"].isnull() and solved["achieved"] < 0.03
    assert "fdr = 0.2 is out of reach for procedure = bh" in caplog.text
    path = saved(keys, tmp_path / "spec.toml")
    assert "out of reach" in cli("solve", path, "--target", "fdr=0.2").stdout
    assert (
        json.loads(cli("solve", path, "--for", "n", "--target", "power=0.8", "--json").stdout)[0][
            "value"
        ]
        > 60
    )


def test_the_least_n_may_be_enough():
    assert mcflow.solve({"model": TRIAL | {"effect": 7.0}}, "n", power=0.5)["value"] == 2


@pytest.mark.parametrize(
    ("unknown", "target", "message"),
    [
        ("n", {"power": 80}, "between 0 and 1"),
        ("n", {"pwoer": 0.8}, "did you mean 'power'"),
        ("n", {}, "give one target"),
        ("skewness", {"power": 0.8}, "to start from"),
    ],
)
def test_refusals(unknown, target, message):
    with pytest.raises(InputError, match=message):
        mcflow.solve({"model": TRIAL}, unknown, **target)


def test_an_n_that_is_clearly_enough_is_its_own_upper_limit():
    """The powers of 3 and 4 observations are 0.738 and 0.851."""
    model = {"kind": "design", "design": "one_sample", "variance": "known", "mean": [1.5]}
    solved = mcflow.solve({"model": model}, "n", power=0.8, workers=1)
    assert [solved[name].item() for name in ("lower", "value", "upper")] == [4, 4, 4]
