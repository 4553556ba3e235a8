"""Dask Gateway and S3 for real."""

import socket
import threading
from contextlib import suppress

import fsspec
import pytest
import xarray as xr

import mcflow
from mcflow import InputError
from mcflow.store import lease
from mcflow.store.location import Location
from mcflow.store.writer import writing
from tests.helpers import assert_same_numbers, cli, saved, spec, start, wait_until

pytestmark = pytest.mark.cluster


def test_gateway_into_s3(gateway, s3_store, tmp_path, run_sweep):
    keys = spec({"m": 500, "rho": [0.2, 0.7]}, replicates=200_000)
    cluster = saved(
        {"kind": "gateway", "address": gateway, "workers": 2}, tmp_path / "gateway.toml"
    )
    driver = start("run", saved(keys, tmp_path / "spec.toml"), "-o", s3_store, "--cluster", cluster)
    messages = driver.communicate(timeout=600)[1]
    assert driver.returncode == 0, messages
    local = run_sweep(keys)
    assert_same_numbers(mcflow.open(s3_store), local)
    assert_same_numbers(xr.open_zarr(s3_store), local)
    stored = b"".join(
        fsspec.filesystem("s3").cat(s3_store, recursive=True, on_error="omit").values()
    )
    assert b"mcflow_format" in stored
    assert b"the-secret" not in stored + messages.encode()


def test_s3_extends_repairs_and_refuses(s3_store, client, run_sweep):
    mcflow.run(spec(), s3_store, client)
    fsspec.filesystem("s3").rm(f"{s3_store}/_mcflow/main/c.0.0.0")
    larger = spec({"rho": [0.1, 0.4]}, replicates=3000)
    assert_same_numbers(mcflow.run(larger, s3_store, client), run_sweep(larger))
    with (
        writing(Location(s3_store), mcflow.Sweep.load(larger)),
        pytest.raises(InputError, match="being written"),
    ):
        mcflow.run(larger, s3_store, client)
    with pytest.raises(InputError, match="something other"):
        mcflow.run(spec(), s3_store.removesuffix("/cube.zarr"), client)


class Relay:
    """A path to a loopback port that can be cut."""

    def __init__(self, port):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets, self.port = [self._listener], self._listener.getsockname()[1]
        threading.Thread(target=self._accept, args=(port,), daemon=True).start()

    def _accept(self, port):
        with suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                self._sockets += ends
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    @staticmethod
    def _copy(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def cut(self):
        for end in self._sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()


def test_an_s3_outage_gives_a_message_and_loses_nothing_saved(
    s3_server, s3_store, tmp_path, client, run_sweep, monkeypatch
):
    keys, relay, fs = spec({"m": 1000}, procedures="bh"), Relay(s3_server), fsspec.filesystem("s3")

    def saved_replicates():
        fs.invalidate_cache()
        return fs.exists(f"{s3_store}/zarr.json") and mcflow.open(s3_store).replicates.item()

    with monkeypatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{relay.port}")
        patch.setenv("AWS_MAX_ATTEMPTS", "1")
        path = saved(keys, tmp_path / "spec.toml")
        driver = start("run", path, "-o", s3_store, "--replicates", 1e12, "--workers", 1)
    try:
        before = wait_until(saved_replicates)
        relay.cut()
        messages = driver.communicate(timeout=300)[1]
    finally:
        driver.kill()
    assert driver.returncode == 1
    assert f"cannot write to {s3_store}" in messages
    assert "Traceback" not in messages
    assert saved_replicates() >= before
    more = saved_replicates() + 3_000_000
    cube = mcflow.run(keys, s3_store, client, replicates=more)
    assert_same_numbers(cube, run_sweep(keys, replicates=more))


def test_a_replaced_writer_is_fenced_though_nothing_can_be_deleted(s3_store, monkeypatch):
    location = Location(s3_store)
    monkeypatch.setattr(Location, "remove", lambda *_: None)  # as s3fs does when it is denied
    with (first := lease.Lease(location)).held():
        monkeypatch.setattr(lease, "_is_live", lambda *_: False)
        with lease.Lease(location).held(), pytest.raises(InputError, match="taken over"):
            first.confirm()
    assert not lease._leases(location)


def test_a_probe_on_s3(s3_store, client):
    words = "probe", "-o", s3_store, "--leaders", 1, "--m", 4, "--block-m", 50, "--workers", 1
    for candidates in (5, 8):
        assert cli(*words, "--candidates", candidates).exit_code == 0
    local = mcflow.probe(candidates=8, leaders=1, m=4, block_m=50, client=client)
    assert_same_numbers(xr.open_zarr(s3_store), local.cube)
    assert Location(s3_store).read("leader.toml").startswith(b"seed")
