"""Power as trials define it; scenarios, vectors and options as axes."""

import numpy as np
import pytest
from scipy import stats

import mcflow
from mcflow import InputError
from tests.helpers import assert_same_numbers, assert_within, cli, saved, spec

EVERY = {"power": ["any", "all", "each"], "at_least": [2], "fnr": True, "directional": True}


def any_found(rejected, is_null):
    return np.where(is_null.all(axis=1), np.nan, (rejected & ~is_null).any(axis=1))


def all_found(rejected, is_null):
    return np.where(is_null.all(axis=1), np.nan, (rejected | is_null).all(axis=1))


def two_found(rejected, is_null):
    return np.where(is_null.all(axis=1), np.nan, (rejected & ~is_null).sum(axis=1) >= 2)


def missed(rejected, is_null):
    return (~rejected & ~is_null).sum(axis=1) / np.maximum((~rejected).sum(axis=1), 1)


def last(rejected):
    return rejected[:, -1]


def misled(rejected, is_null, statistics):
    return (rejected & (is_null | (statistics < 0))).sum(axis=1) / np.maximum(rejected.sum(1), 1)


def halved(p, alpha):
    return p <= alpha / 2


@pytest.mark.parametrize("model", [{"m": 4}, {"m": 500, "df": 4}, {"m": 6, "nulls": "random"}])
def test_each_metric_against_the_users_own_of_it(model, client):
    custom = [any_found, all_found, two_found, missed, last, misled]
    keys = spec({"pi0": 0.5, "effect": 0.7, **model}, alpha=0.6, replicates=1501, resamples=19)
    keys["procedures"] = ["holm", "bh", "storey", halved, "maxt_oracle"]
    cube = mcflow.run(keys | {"metrics": EVERY | {"custom": custom}}, None, client)
    ours = {
        "any_found": "power_any",
        "all_found": "power_all",
        "two_found": "power_at_least",
        "missed": "fnr",
        "last": "power_each",
        "misled": "directional_fdr",
    }
    cube = cube.isel(hypothesis=-1, at_least=0)
    assert (cube.directional_fdr > cube.fdr).any()
    for theirs, name in ours.items():
        for end in "", "_se":
            np.testing.assert_allclose(
                cube[name + end], cube[theirs + end], atol=1e-9, err_msg=name
            )


def test_independent_tests_have_closed_forms(client):
    keys = {"procedures": "uncorrected", "replicates": 10**5, "metrics": EVERY}
    cube = mcflow.run(keys | {"model": {"mean": [0, -0.5, 3]}}, None, client).squeeze()
    above, below = stats.norm.sf(1.959964, [0, -0.5, 3]), stats.norm.cdf(-1.959964, [0, -0.5, 3])
    assert_within(cube.power_each, above + below, cube.power_each_se)
    assert_within(cube.power_all, np.prod((above + below)[1:]), cube.power_all_se)
    assert_within(
        cube.directional_fwer, 1 - 0.95 * (1 - above[1]) * (1 - below[2]), cube.directional_fwer_se
    )


def test_new_metrics_and_a_larger_m_extend_a_store(tmp_path, client):
    mcflow.run(spec({"m": 4}, metrics={"power": "each"}), tmp_path, client, replicates=700)
    grown = spec({"m": [4, 8]}, metrics=EVERY)
    cube = mcflow.run(grown, tmp_path, client)
    assert_same_numbers(cube, mcflow.run(grown, None, client))
    assert cube.power_each.sel(m=4).count("hypothesis").max() == 4


def test_a_model_of_ones_own_gives_its_signs(client):
    class Shifted:
        sided, is_null = "two", np.array([False])

        def draw(self, rng, replicates):
            return rng.standard_normal((replicates, 1)) - 0.1

    keys = {"metrics": {"directional": True}, "model": {"kind": Shifted}}
    with pytest.raises(InputError, match="`signs`"):
        mcflow.run(keys, None, client)
    Shifted.signs = (-1,)
    cube = mcflow.run(keys, None, client)
    assert_within(cube.directional_fwer, stats.norm.sf(2.059964), cube.directional_fwer_se)


def ring(m, rho):
    return np.cos(np.subtract.outer(range(m), range(m))) * rho + (1 - rho) * np.eye(m)


SCENARIOS = [
    {"name": "weak", "rho": 0.1},
    {"name": "t", "covariance": "equicorrelated", "df": 5, "pattern": [1, 2]},
    {"name": "own", "covariance": ring, "m": 5},
]


def test_a_scenario_is_the_sweep_with_its_keys(client, tmp_path):
    base = spec({"effect": [1.0, 2.0]})
    mcflow.run(base | {"scenario": SCENARIOS[:1]}, tmp_path, client, replicates=300)
    cube = mcflow.run(base | {"scenario": SCENARIOS}, tmp_path, client)
    for name, *rest in map(dict.items, SCENARIOS):
        alone = mcflow.run(spec({"effect": [1.0, 2.0], **dict(rest)}), None, client)
        assert_same_numbers(cube.sel(scenario=name[1]), alone)
    assert cube["rho"].values.tolist() == [0.4, 0.4, 0.1] and cube["m"].values.tolist() == [
        5,
        12,
        12,
    ]
    assert cube.mcflow.bound("independent").sel(scenario="own").max() == pytest.approx(0.08)
    assert cube.mcflow.replay(3, scenario="t", effect=2.0).sizes["hypothesis"] == 12
    edited = base | {"scenario": [{"name": "weak", "rho": 0.2}, *SCENARIOS[1:]]}
    with pytest.raises(InputError, match="--recompute 'weak'"):
        mcflow.run(edited, tmp_path, client)
    assert_same_numbers(
        mcflow.run(edited, tmp_path, client, recompute="weak"), mcflow.run(edited, None, client)
    )


def test_scenarios_from_a_file_with_a_matrix(tmp_path):
    np.savetxt(tmp_path / "sigma.txt", ring(12, 0.5))
    keys = spec({"covariance": None, "rho": None}) | {
        "scenario": [{"name": "a", "covariance_file": "sigma.txt"}, {"name": "b"}]
    }
    assert (
        cli("run", saved(keys, tmp_path / "s.toml"), "-o", tmp_path / "c", "--workers", 1).exit_code
        == 0
    )
    np.testing.assert_allclose(
        mcflow.open(tmp_path / "c").mcflow.covariance(scenario="a"), ring(12, 0.5), atol=1e-9
    )
    assert cli("report", tmp_path / "c", "-o", tmp_path / "c.html").exit_code == 0


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ({"rho": 0.1}, "with a 'name'"),
        ({"name": "a", "rho": [0.1, 0.2]}, "belongs under"),
        ({"name": "a", "effect": 1.0}, "no scenario can set"),
        ({"name": "a", "roh": 0.1}, "did you mean 'rho'"),
        ({"name": "a", "rho": 2.0}, "scenario 'a': rho"),
    ],
)
def test_a_bad_scenario(scenario, message, client):
    with pytest.raises(InputError, match=message):
        mcflow.run(spec({"effect": [1.0, 2.0]}) | {"scenario": [scenario]}, None, client)


def test_means_and_matrices_as_axes(client):
    means, sigmas = [[0, 0, 3], [0, 1, 2]], [np.eye(3), ring(3, 0.8)]
    cube = mcflow.run({"model": {"mean": means, "covariance": sigmas}}, None, client)
    alone = mcflow.run({"model": {"mean": means[1], "covariance": sigmas[1]}}, None, client)
    assert_same_numbers(cube.sel(mean="0 1 2", covariance="matrix 2"), alone)
    named = mcflow.run(
        {"model": {"mean": {"one": means[0], "two": means[1]}, "covariance": sigmas[1]}},
        None,
        client,
    )
    assert_same_numbers(named.sel(mean="two"), alone)


def scaled(p, alpha, factor, weights=None):
    return p <= alpha * factor * np.asarray(1 if weights is None else weights)


def test_a_list_of_options_is_a_coordinate(client):
    listed = [
        "bh",
        {"name": "storey", "lambda": [0.05, 0.5]},
        {"name": scaled, "factor": [0.1, 0.2], "weights": [1, 0] * 6},
    ]
    cube = mcflow.run(spec(procedures=listed), None, client)
    np.testing.assert_array_equal(cube["lambda"], [np.nan] * 3 + [0.05, 0.5])
    np.testing.assert_array_equal(cube["factor"], [np.nan, 0.1, 0.2, np.nan, np.nan])
    alone = mcflow.run(spec(procedures={"name": "storey", "lambda": 0.5}), None, client)
    assert_same_numbers(cube.isel(procedure=[-1]), alone)
