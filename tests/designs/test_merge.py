import numpy as np
import pytest

import mcflow
from mcflow import InputError
from tests.helpers import assert_same_numbers, cli, spec


@pytest.fixture
def stored(tmp_path, client):
    def stored(name, model=None, **keys):
        mcflow.run(spec(model, **keys), tmp_path / name, client)
        return tmp_path / name

    return stored


def test_parts_join_into_the_whole(stored, client, tmp_path):
    metrics = {"k": [2], "power": "each"}
    parts = [
        stored("a", {"rho": 0.1}, metrics=metrics, estimators="storey"),
        stored("b", {"rho": [0.4, 0.7]}, metrics=metrics, procedures="bh", estimators="storey"),
        stored("c", {"rho": [0.1, 0.4, 0.7]}, metrics=metrics, procedures="holm", replicates=2000),
    ]
    whole = spec({"rho": [0.1, 0.4, 0.7]}, metrics=metrics, estimators="storey")
    merged = mcflow.merge(parts, tmp_path / "all")
    assert_same_numbers(merged, mcflow.run(whole, None, client).drop_vars("fingerprint"))
    gaps = mcflow.merge(parts[:2]).sel(rho=0.7, procedure="holm")
    assert gaps.fdr.isnull().all() and (gaps.replicates == 0).all()
    assert cli("show", tmp_path / "all").exit_code == 0
    assert cli("report", tmp_path / "all", "-o", tmp_path / "all.html").exit_code == 0


def test_seeds_are_pooled_and_never_counted_twice(stored, tmp_path):
    one, other = stored("a"), stored("b", seed=2, replicates=6000)
    assert cli("merge", one, other, "-o", tmp_path / "ab").exit_code == 0
    pooled, a, b = map(mcflow.open, (tmp_path / "ab", one, other))
    assert (pooled.replicates == 8000).all()
    np.testing.assert_allclose(pooled.fdr, (a.fdr + 3 * b.fdr) / 4)
    np.testing.assert_allclose(pooled.fwer_se, np.sqrt(pooled.fwer * (1 - pooled.fwer) / 7999))
    assert_same_numbers(
        mcflow.merge([tmp_path / "ab", one, b, stored("short", replicates=5)]), pooled
    )
    assert (mcflow.merge([pooled, stored("long", replicates=3000)]).replicates == 9000).all()


def test_scenarios_keep_their_coordinates(stored):
    parts = [
        stored(name, scenario=[{"name": name, "rho": rho}])
        for name, rho in (("b", 0.1), ("a", 0.2))
    ]
    assert mcflow.merge(parts)["rho"].values.tolist() == [0.2, 0.1]


RANDOM = {"covariance": "lkj", "rho": None}


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"model": RANDOM}, {"model": RANDOM, "seed": 2}, "same `seed` under"),
        ({}, {"model": {"df": 5}}, "'df' is set in some"),
        ({"model": {"pattern": [1]}}, {"model": {"pattern": [2]}}, "pattern"),
        ({}, {"procedures": {"name": "by", "label": "bh"}}, "procedure 'bh'"),
        ({}, {"model": {"kind": "design", "design": "one_sample", "n": 5}}, "the kind"),
        ({"metrics": {"baseline": "bh"}}, {"metrics": {"baseline": "holm"}}, "baseline"),
    ],
)
def test_a_conflict_is_refused(stored, tmp_path, first, second, message):
    with pytest.raises(InputError, match=message):
        mcflow.merge([stored("a", **first), stored("b", **second)], tmp_path / "c")
    assert not (tmp_path / "c").exists()


def test_one_random_sigma_on_two_seeds_is_pooled(stored):
    parts = [stored(name, RANDOM | {"seed": 9}, seed=seed) for seed, name in enumerate("ab")]
    assert (mcflow.merge(parts).replicates == 4000).all()
    with pytest.raises(InputError, match="exists already"):
        mcflow.merge(parts, parts[0])
