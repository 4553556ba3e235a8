"""Damage, a full disk and a second writer: a clear message, and never a wrong number."""

import errno
import json
import os
import time

import numpy as np
import pytest
import xarray as xr

import mcflow
from mcflow import InputError, McflowError
from mcflow.cube.opening import status_of
from mcflow.store import lease, location, writer
from mcflow.store.location import Location
from tests.helpers import assert_same_numbers, spec

SPEC = spec({"effect": [1, 2, 3, 4]})
GROWN = spec({"effect": [0.5, 1, 2, 3, 4], "rho": [0.1, 0.4]})


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(writer, "CHUNK_BYTES", 1200)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


DAMAGE = {
    "flipped": flip_a_bit,
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:20]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_sums_are_computed_again(damage, tmp_path, client, caplog):
    clean = mcflow.run(SPEC, tmp_path, client)
    DAMAGE[damage](tmp_path / "_mcflow/main/c.1.0.0.0")
    assert_same_numbers(mcflow.run(SPEC, tmp_path, client), clean)
    assert "1 damaged or missing chunks" in caplog.text


@pytest.mark.parametrize("key", ["fdr/c.1.0.0", "effect/c.0", "zarr.json"])
@pytest.mark.parametrize("damage", ["flipped", "missing"])
def test_a_damaged_view_says_so_and_is_repaired(key, damage, tmp_path, client):
    clean = mcflow.run(SPEC, tmp_path, client)
    if (key, damage) == ("zarr.json", "flipped"):
        (tmp_path / key).write_text((tmp_path / key).read_text().replace("2000", "2001", 1))
    else:
        DAMAGE[damage](tmp_path / key)
    with pytest.raises(McflowError, match=r"run (the|its) sweep again"):
        mcflow.open(tmp_path).load()
    assert_same_numbers(mcflow.run(SPEC, tmp_path, client), clean)


@pytest.mark.slow
def test_the_disk_may_fill_at_any_write_of_an_extension(tmp_path, client, run_sweep, monkeypatch):
    """Each try gets a little further, so this also crashes at every stage of the commit."""
    before, after = mcflow.run(SPEC, tmp_path, client), run_sweep(GROWN)
    fsync, room, failures = os.fsync, [0], 0

    def filling(handle):
        room[0] -= 1
        if room[0] < 0:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(handle)

    monkeypatch.setattr(location.os, "fsync", filling)
    for room[0] in range(0, 1000, 13):
        try:
            cube = mcflow.run(GROWN, tmp_path, client)
            break
        except McflowError as error:
            assert "No space left on device" in str(error)
            failures += 1
        seen = xr.open_zarr(tmp_path).load()
        kept = seen.sel(effect=[1, 2, 3, 4], rho=0.4) if "rho" in seen.dims else seen
        assert_same_numbers(kept, before)
    assert failures > 7
    assert_same_numbers(cube, after)
    assert not list(tmp_path.rglob("*.partial"))


def test_a_second_writer_is_refused_and_a_reader_is_not(tmp_path, client):
    with writer.writing(Location(tmp_path), mcflow.Sweep.load(SPEC)):
        with pytest.raises(InputError, match=f"being written by process {os.getpid()}"):
            mcflow.run(SPEC, tmp_path, client)
        cube = mcflow.open(tmp_path)
        assert cube.fdr.isnull().all()
        assert (cube.replicates == 0).all()
        assert status_of(cube).writer["pid"] == os.getpid()
    assert status_of(mcflow.run(SPEC, tmp_path, client)).writer is None


def test_another_hosts_lease_holds_until_it_expires(tmp_path, client):
    def leave(age):
        holder = {"host": "elsewhere", "pid": 7, "renewed": time.time() - age}
        Location(tmp_path).write(f"{lease.FOLDER}/theirs.json", json.dumps(holder).encode())

    leave(lease.EXPIRY_SECONDS - 30)
    with pytest.raises(InputError, match="process 7 on elsewhere"):
        mcflow.run(SPEC, tmp_path, client)
    leave(lease.EXPIRY_SECONDS + 1)
    assert status_of(mcflow.run(SPEC, tmp_path, client)).is_finished


def test_a_replaced_writer_writes_no_more(tmp_path):
    with writer.writing(Location(tmp_path), mcflow.Sweep.load(SPEC)) as sleeper:
        next((tmp_path / lease.FOLDER).iterdir()).unlink()
        first, zero = np.arange(1), np.zeros((1, 1), int)
        sleeper.add("main", first, first, zero, np.ones((1, 1, *sleeper.sweep.row_shape)))
        with pytest.raises(InputError, match="taken over"):
            sleeper.flush()


def test_a_store_from_a_later_format_is_refused(tmp_path, client):
    mcflow.run(SPEC, tmp_path, client)
    root = tmp_path / "zarr.json"
    root.write_text(root.read_text().replace('"mcflow_format": 2', '"mcflow_format": 3'))
    with pytest.raises(InputError, match="format 3"):
        mcflow.run(SPEC, tmp_path, client)
