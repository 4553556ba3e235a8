"""What needs no cluster software."""

import dataclasses
import subprocess
import sys

import dask
import pytest
from distributed import Client, LocalCluster

import mcflow
from mcflow import InputError, McflowError
from mcflow.clusters import connect, deployment
from mcflow.runner.driver import Simulation
from mcflow.runner.parcel import Parcel, run_task
from tests.helpers import ROOT, assert_same_numbers, cli, saved, spec

LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}


@pytest.mark.parametrize("path", sorted((ROOT / "cluster").glob("*.toml")), ids=lambda p: p.stem)
def test_every_cluster_file_is_valid(path):
    assert type(where := deployment(3, path)).__name__.lower() == path.stem
    assert where.workers == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("workers = 2", "'kind' is missing"),
        ("kind = 'slrum'", "did you mean 'slurm'"),
        ("kind = 'local'\nworker = 2", "did you mean 'workers'"),
        ("kind = 'local'\nworkers = 0", "workers = 0"),
        ("kind = 'slurm'\nsecurity = false", "always with TLS"),
    ],
)
def test_a_bad_cluster_file_is_refused(text, message, tmp_path):
    (tmp_path / "cluster.toml").write_text(text)
    with pytest.raises(InputError, match=message), connect(cluster=tmp_path / "cluster.toml"):
        pass


def test_the_embedded_cluster_lets_no_stranger_in(client):
    assert client.scheduler.address.startswith("tls://127.0.0.1:")
    with pytest.raises(OSError, match=r"reset|closed|Timed out"):
        Client(client.scheduler.address.replace("tls", "tcp"), timeout=0.5)


def test_the_embedded_cluster_looks_at_no_other_address(tmp_path):
    code = f"""
import sys
def watch(event, arguments):
    if event in ("socket.connect", "socket.bind"):
        print(arguments[1][0])
        if arguments[1][0] not in ("127.0.0.1", "::1"):
            raise SystemExit
sys.addaudithook(watch)
import mcflow
with mcflow.clusters.connect() as client:
    mcflow.run({{"model": {{"m": 2}}}}, r"{tmp_path}", client)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=200)
    assert {"127.0.0.1"} <= set(done.stdout.split()) <= {"127.0.0.1", "::1"}


def test_a_running_scheduler_is_joined_and_an_empty_one_does_not_hang(tmp_path, run_sweep):
    words = "run", saved(spec(), tmp_path / "spec.toml"), "-o", tmp_path / "cube", "--wait", 0.5
    with LocalCluster(n_workers=0, threads_per_worker=1, processes=False, **LOOPBACK) as cluster:
        result = cli(*words, "--scheduler", cluster.scheduler_address)
        assert result.exit_code == 1
        assert "no workers for 0.5 s" in result.stderr
        cluster.scale(1)
        cluster.wait_for_workers(1)
        assert cli(*words, "--scheduler", cluster.scheduler_address).exit_code == 0
    assert_same_numbers(mcflow.open(tmp_path / "cube"), run_sweep(spec()))


def test_a_worker_without_mcflow_is_named_and_left_alive(tmp_path):
    code = "import sys; sys.modules['mcflow'] = None; import dask.__main__ as dask; dask.main()"
    options = "--no-nanny", "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"
    with (
        LocalCluster(n_workers=0, processes=False, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        command = [sys.executable, "-c", code, "worker", cluster.scheduler_address, *options]
        worker = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        try:
            with pytest.raises(InputError, match="a worker does not have this mcflow"):
                mcflow.run(spec(), tmp_path, client)
            assert worker.poll() is None
        finally:
            worker.kill()


def test_an_absent_scheduler_gives_one_message():
    with (
        dask.config.set({"distributed.comm.timeouts.connect": 0.3}),
        pytest.raises(McflowError, match="cannot start or reach the cluster"),
        connect(scheduler="tcp://127.0.0.1:1"),
    ):
        pass


def test_a_worker_checks_its_mcflow():
    parcel = Parcel.of(Simulation.checked(mcflow.Sweep.load(spec())))
    assert "the driver has 0.0.1" in str(run_task(dataclasses.replace(parcel, build="0.0.1"), None))
