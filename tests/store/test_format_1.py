"""Release 0.1.0 wrote these stores. Never write them again: later ones must take them."""

import errno
import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import mcflow
from mcflow import InputError
from mcflow.cube.opening import status_of
from tests.helpers import assert_same_numbers, assert_within, cli, contents

ARCHIVE = Path(__file__).with_name("release.zip")
with zipfile.ZipFile(ARCHIVE) as _archive:
    STORES = sorted(
        {n.partition(".zarr")[0] for n in _archive.namelist() if ".zarr" in n} - {"object"}
    )
PROBE = (
    "--candidates 20 --leaders 2 --replicates 4096 --m 3 --m 6 --block-m 100 --seed 3 --workers 1"
)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    shutil.unpack_archive(ARCHIVE, folder := tmp_path_factory.mktemp("release"))
    return folder


@pytest.fixture
def take(unpacked, tmp_path, monkeypatch):
    """Copies a store into the working folder, beside the specs and the user's code."""
    monkeypatch.chdir(tmp_path)
    for path in filter(Path.is_file, unpacked.iterdir()):
        shutil.copy(path, tmp_path)
    return lambda name: shutil.copytree(unpacked / name, tmp_path / name)


def assert_kept(cube, old):
    for name, values in old.data_vars.items():
        assert_allclose(cube[name], values, rtol=1e-12, atol=1e-300, err_msg=name)


@pytest.mark.parametrize("name", STORES)
def test_a_store_opens_whole_and_carries_on(take, client, name):
    store, spec = take(f"{name}.zarr"), f"{name}.toml"
    old = xr.open_zarr(store).load()
    assert mcflow.open(store).equals(old)
    assert cli("show", store).exit_code == cli("status", store).exit_code == 0
    if name == "signals":  # no groups have its pairwise differences
        with pytest.raises(InputError, match="no 5 means"):
            mcflow.run(spec, store, client)
        assert mcflow.open(store).equals(old)
        return
    if name == "time_series":  # its test has changed, and the two must not be blended
        with pytest.raises(InputError, match="--recompute 'time_series'"):
            mcflow.run(spec, store, client)
        assert mcflow.open(store).equals(old)
        assert_same_numbers(
            mcflow.run(spec, store, client, recompute=name), mcflow.run(spec, None, client)
        )
        return
    migrated = mcflow.run(spec, store, client)
    assert migrated.attrs["mcflow_format"] == 2
    assert status_of(migrated).is_finished
    finished = {"m": 8} if name == "unfinished" else {}
    assert_kept(migrated.sel(finished), old.sel(finished))
    assert (migrated.inherited == old.replicates).all()
    assert "none" not in set(migrated.mcflow.table("sampler_used").sampler_used)
    if name != "precision":
        more = 4 * int(old.replicates.max())
        cube, fresh = (mcflow.run(spec, where, client, replicates=more) for where in (store, None))
        assert (cube.replicates == more).all()
        assert (cube.sampler_used == fresh.sampler_used).all()
        error = np.hypot(cube.rejections_se, fresh.rejections_se)
        assert_within(cube.rejections, fresh.rejections, error, 5)


def test_the_first_fixture_resumes(tmp_path, client):
    shutil.unpack_archive(ARCHIVE.with_name("format_1.zip"), tmp_path)
    stopped = mcflow.open(tmp_path / "cube.zarr").load()
    assert set(stopped.replicates.values.ravel()) == {0, 1500}
    assert (stopped.fdr.isnull() == (stopped.replicates == 0)).all()
    larger = mcflow.Sweep.load(tmp_path / "spec.toml", alpha=[0.01, 0.05, 0.1])
    cube, fresh = (mcflow.run(larger, store, client) for store in (tmp_path / "cube.zarr", None))
    assert (cube.inherited.sel(alpha=stopped.alpha) == stopped.replicates).all()
    assert_within(cube.fdr, fresh.fdr, np.hypot(cube.fdr_se, fresh.fdr_se))


def test_its_sigma_comes_back_and_its_replicates_are_not_made_up(take, client):
    store = take("families.zarr")
    cell = {"covariance": "lkj", "draw": 1}
    assert mcflow.open(store).mcflow.covariance(**cell)[0, 1] == pytest.approx(
        0.3585655764531026, abs=1e-12
    )
    assert mcflow.open(take("matrix.zarr")).mcflow.covariance()[0, 1] == pytest.approx(0.6)
    for cube in (mcflow.open(store).load(), mcflow.run("families.toml", store, client)):
        with pytest.raises(InputError, match="another version"):
            cube.mcflow.replay(999, **cell)
    assert cube.mcflow.replay(1000, **cell).statistic.size == 8


def test_a_plug_in_that_was_edited_since_is_refused(take, client):
    store, source = take("plug_ins.zarr"), Path("mylab.py")
    source.write_text(source.read_text().replace("SHARE = 1.0", "SHARE = 9.0"))
    old, before = xr.open_zarr(store).load(), contents(store)
    with pytest.raises(InputError, match="--recompute 'mylab:cut'"):
        mcflow.run("plug_ins.toml", store, client)
    assert contents(store) == before
    cube = mcflow.run("plug_ins.toml", store, client, recompute=["mylab:cut"])
    assert_kept(*(one.drop_sel(procedure="mylab:cut") for one in (cube, old)))
    assert (cube.fwer > 3 * old.fwer).sel(procedure="mylab:cut").all()


def test_a_python_object_carries_on(take, client):
    store, mylab = take("object.zarr"), {"__name__": "mylab"}
    exec(compile(Path("mylab.py").read_text(), str(Path("mylab.py").resolve()), "exec"), mylab)
    old, model = xr.open_zarr(store).load(), {"m": 8, "m0": 6, "effect": 2.5}
    keys = {"seed": 3, "replicates": 1000, "procedures": ["bh", mylab["cut"]], "model": model}
    assert_kept(mcflow.run(keys, store, client), old)


@pytest.mark.parametrize("name", ["metrics.zarr", "probe"])
@pytest.mark.slow
def test_a_migration_may_die_at_any_write(take, client, monkeypatch, name):
    store, fsync, room, deaths = take(name), os.fsync, [0], 0
    old, variable = mcflow.open(store).load(), "ratio" if name == "probe" else "fdx"

    def dying(handle):
        room[0] -= 1
        if room[0] < 0:
            raise OSError(errno.EIO, "dead")
        fsync(handle)

    monkeypatch.setattr(os, "fsync", dying)
    words = ("probe", *PROBE.split()) if name == "probe" else ("run", "metrics.toml")
    for room[0] in range(0, 1000, 7):
        if (result := cli(*words, "-o", store)).exit_code == 0:
            break
        assert "dead" in result.stderr
        deaths += 1
        assert_allclose(mcflow.open(store)[variable], old[variable], rtol=1e-12)
    assert deaths > 7
    assert mcflow.open(store).attrs["mcflow_format"] == 2
    assert_allclose(mcflow.open(store)[variable], old[variable], rtol=1e-12)


def test_a_probes_folder_becomes_a_cube_with_the_same_table(take):
    old = pd.read_csv(take("probe") / "candidates.csv")
    assert_allclose(mcflow.open("probe").ratio_se, old.se)
    assert (
        "seed: the store has 3" in cli("probe", "-o", "probe", *PROBE.split(), "--seed", 4).stderr
    )
    assert "0.87608 +- 0.00010 (candidate 9" in cli("probe", "-o", "probe", *PROBE.split()).stdout
    pd.testing.assert_frame_equal(pd.read_csv("probe/candidates.csv"), old, rtol=1e-7)
    assert (mcflow.open("probe").mcflow.mean(candidate=7) == 0).sum() == old.m0[7]


def test_an_unfinished_probe_keeps_what_it_had(take):
    old, whole = mcflow.open(take("probe_unfinished")), mcflow.open(take("probe"))
    assert 0 < old.candidate.size < 20
    assert cli("probe", "-o", "probe_unfinished", *PROBE.split()).exit_code == 0
    cube = mcflow.open("probe_unfinished")
    screened = [number for number in old.candidate.values if cube.stage[number] == 1]
    assert_allclose(cube.ratio[screened], old.ratio[screened], rtol=1e-12)
    assert (cube.m0 == whole.m0).all()
    assert_within(cube.ratio, whole.ratio, np.hypot(cube.ratio_se, whole.ratio_se))


def test_a_searchs_journal_carries_on(take):
    words = "search", "--m", 20, "--seed", 3, "-o", "found.toml", "--workers", 1, "--json"
    same, longer = (json.loads(cli(*words, "--seconds", s).stdout) for s in (3, 3.3))
    assert (same["starts"], same["ratio"]) == (2, 0.9567589864045418)
    assert longer["starts"] > 2
    assert longer["ratio"] >= same["ratio"]


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("one_sided", "gaussian"),
        ("scaled", "gaussian"),
        ("lowest_slope", "lsl"),
        ("oracle", "maxt_oracle"),
    ],
)
def test_a_cell_whose_meaning_has_changed_opens_and_is_not_continued(tmp_path, client, name, label):
    shutil.unpack_archive(ARCHIVE.with_name("release_meanings.zip"), tmp_path)
    spec, store = tmp_path / f"{name}.toml", tmp_path / f"{name}.zarr"
    old, before = mcflow.open(store).load(), contents(store)
    with pytest.raises(InputError, match=f"--recompute '{label}'"):
        mcflow.run(spec, store, client, replicates=4000)
    assert contents(store) == before
    cube = mcflow.run(spec, store, client, recompute=[label])
    assert cube.fdr.equals(mcflow.run(spec, None, client).fdr)
    assert (cube.replicates == old.replicates).all()


def test_a_float_that_arithmetic_made_carries_on_as_typed(tmp_path, client):
    shutil.unpack_archive(ARCHIVE.with_name("release_meanings.zip"), tmp_path)
    old = mcflow.open(store := tmp_path / "arange.zarr").load()
    assert old.mcflow.covariance(rho=0.3)[0, 1] == pytest.approx(0.3)
    cube = mcflow.run(tmp_path / "arange.toml", store, client)
    assert cube.fdr.sel(rho=0.3).item() == old.fdr.sel(rho=0.1 + 0.2).item()
