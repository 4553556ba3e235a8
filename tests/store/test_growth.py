"""Resuming and extending."""

import shutil

import numpy as np
import pytest
import xarray as xr

import mcflow
from mcflow import InputError, McflowError
from mcflow.cube.opening import manifest_of
from mcflow.metrics.sums import REPLICATES
from mcflow.store import writer
from tests import plug_ins
from tests.helpers import assert_same_numbers, contents, spec

BASE = spec({"effect": [1.0, 2.5]})


def grown(model=None, **keys):
    return spec({**BASE["model"], **(model or {})}, **keys)


@pytest.fixture(scope="module")
def base_store(client, tmp_path_factory):
    mcflow.run(BASE, store := tmp_path_factory.mktemp("base"), client)
    return store


@pytest.fixture
def store(base_store, tmp_path):
    return shutil.copytree(base_store, tmp_path / "cube")


@pytest.fixture
def computed(monkeypatch):
    """The replicates that each merge brings in."""
    counts, add = [], writer.Writer.add

    def counting(self, *arguments):
        counts.append(arguments[-1][..., 0, REPLICATES].sum())
        add(self, *arguments)

    monkeypatch.setattr(writer.Writer, "add", counting)
    return counts


@pytest.mark.parametrize(
    "larger",
    [
        BASE,
        grown(replicates=40_001),
        grown({"effect": [2.5, 0.5, 1, 1.5]}),
        grown({"rho": [0.9, 0.4, 0.1]}),
        grown({"m": [5, 12], "sided": ["one", "two"]}, replicates=2500),
        grown(procedures=["sidak", "Holm", "by", "bh"], alpha=[0.2, 0.1, 0.01]),
        grown(estimators=["storey"]),
    ],
)
def test_only_what_is_missing_is_computed(larger, store, client, run_sweep, computed):
    cube = mcflow.run(larger, store, client)
    total = sum(cube[name].sum() for name in cube if name.endswith("replicates"))
    assert sum(computed) == total - 4 * BASE["replicates"]
    fresh = run_sweep(larger)
    assert_same_numbers(cube, fresh)
    assert_same_numbers(xr.open_zarr(store), fresh)
    assert_same_numbers(xr.open_zarr(store, consolidated=False), fresh)


def test_a_new_family_may_bring_its_own_keys(store, client, run_sweep):
    larger = grown({"covariance": ["ar1", "block", "lkj"], "block_size": [2, 3], "draws": 2})
    assert_same_numbers(mcflow.run(larger, store, client), run_sweep(larger))


def test_repeated_growth_over_many_chunks(tmp_path, client, run_sweep, monkeypatch):
    monkeypatch.setattr(writer, "CHUNK_BYTES", 1200)
    for rho in (0.4, [0.4, 0.6], [0.1, 0.4, 0.6], [0.1, 0.2, 0.4, 0.6]):
        larger = grown({"rho": rho, "effect": [1, 2, 3]})
        cube = mcflow.run(larger, tmp_path, client)
    assert_same_numbers(cube, run_sweep(larger))
    assert len(list((tmp_path / "fdr").iterdir())) == 4 * 2 + 1
    assert cube.sel(rho=slice(0.15, 0.5)).rho.values.tolist() == [0.2, 0.4]


@pytest.mark.parametrize(
    ("changed", "key"),
    [
        (grown(seed=2), "seed"),
        (grown(resamples=99), "resamples"),
        (grown(replicates=1999), "replicates"),
        (grown(alpha=[0.05]), "alpha"),
        (grown(procedures=["bh"]), "procedures"),
        (grown(precision={"se": 0.1}), "precision"),
        (grown({"rho": 0.2}), "rho"),
        (grown({"effect": [1.0]}), "effect"),
        (grown({"sided": "one"}), "sided"),
        (grown({"covariance": "equicorrelated"}), "covariance"),
        ({**BASE, "model": {"kind": plug_ins.Uniforms, "m": 12, "nulls": 9}}, "kind"),
    ],
)
def test_any_other_change_is_refused_and_the_store_untouched(changed, key, store, client):
    before = contents(store)
    with pytest.raises(InputError, match=f"^{key}: the store has"):
        mcflow.run(changed, store, client)
    assert contents(store) == before


@pytest.mark.parametrize(
    ("first", "second", "key"),
    [
        (
            spec({"covariance": "block"}),
            spec({"covariance": "block", "block_size": 3}),
            "block_size",
        ),
        (*(spec({"covariance": plug_ins.decaying(12, n)}) for n in (1, 2)), "covariance"),
        (
            *(spec({"covariance": "toeplitz", "correlations": [r]}) for r in (0.1, 0.2)),
            "correlations",
        ),
        (*(spec(procedures=[plug_ins.Lehmann(k)]) for k in (1, 2)), "procedures"),
    ],
)
def test_a_change_behind_the_same_coordinates_is_refused(first, second, key, tmp_path, client):
    mcflow.run(first, tmp_path, client)
    with pytest.raises(InputError, match=f"^{key}: the store has"):
        mcflow.run(second, tmp_path, client)


def test_an_edited_covariance_file_is_refused(tmp_path, client):
    keys = spec({"covariance": None, "rho": None, "covariance_file": tmp_path / "sigma.csv"})
    np.savetxt(tmp_path / "sigma.csv", plug_ins.decaying(12, 1), delimiter=",")
    mcflow.run(keys, tmp_path / "cube", client)
    np.savetxt(tmp_path / "sigma.csv", plug_ins.decaying(12, 2), delimiter=",")
    with pytest.raises(InputError, match=r"^covariance_file: the store has"):
        mcflow.run(keys, tmp_path / "cube", client)


def test_a_cube_opened_before_an_extension_never_misreads(store, client):
    stale = mcflow.open(store)
    for rho in ([0.4, 0.6], [0.1, 0.4, 0.6]):
        mcflow.run(grown({"rho": rho}), store, client)
        with pytest.raises(McflowError, match="open it again"):
            stale.fdr.load()


def test_a_store_records_its_spec_and_versions(store):
    manifest = manifest_of(cube := mcflow.open(store))
    assert cube.attrs["mcflow_format"] == 2
    assert manifest["spec"]["model"] == BASE["model"]
    assert manifest["versions"][0]["numpy"] == np.__version__
