"""Real services on loopback. `make test-cluster` runs these tests in a network namespace that has
nothing else, since Slurm and Dask Gateway also listen on the wildcard address."""

import os
import socket
import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import fsspec
import psutil
import pytest

from tests.helpers import wait_until

BIN = Path(sys.executable).parent


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(*command, log):
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, cwd=log.parent
        )
    try:
        yield process
    finally:
        children = (
            psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
        )
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        for left in (process, *children):
            with suppress(psutil.NoSuchProcess):
                left.kill()


@pytest.fixture(scope="session")
def isolated():
    up = [name for name, state in psutil.net_if_stats().items() if state.isup]
    assert up == ["lo"], "run these tests with `make test-cluster`"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
        yield patch


def slurm_says(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


@pytest.fixture(scope="session")
def slurm(isolated):
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        home.chmod(0o755)  # munge insists that its socket can be reached
        host = socket.gethostname().partition(".")[0]
        settings = {
            "ClusterName": "mcflow",
            "SlurmctldHost": f"{host}(127.0.0.1)",
            "SlurmUser": "root",
            "AuthInfo": f"socket={home}/munge.socket,cred_expire=10",
            "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
            "StateSaveLocation": home,
            "SlurmdSpoolDir": home / "spool",
            "SlurmctldPidFile": home / "controller.pid",
            "SlurmdPidFile": home / "node.pid",
            "ProctrackType": "proctrack/linuxproc",
            "MailProg": "/bin/true",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU",
            "SchedulerParameters": "batch_sched_delay=0,sched_interval=2",
            "SlurmdParameters": "config_overrides",
            "KillWait": 5,
            "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000",
            "PartitionName": "all Nodes=ALL Default=YES State=UP",
        }
        (home / "slurm.conf").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        isolated.setenv("SLURM_CONF", str(home / "slurm.conf"))
        subprocess.run(["mungekey", f"--keyfile={home}/munge.key"], check=True)
        files = {"key-file": "key", "socket": "socket", "pid-file": "pid", "seed-file": "seed"}
        flags = [f"--{flag}={home}/munge.{ending}" for flag, ending in files.items()]
        stack.enter_context(running("munged", "--foreground", *flags, log=home / "munge.log"))
        wait_until((home / "munge.socket").exists)
        for daemon in ("slurmctld", "slurmd"):
            stack.enter_context(running(daemon, "-D", log=home / f"{daemon}.log"))
        wait_until(lambda: slurm_says("sinfo", "-h", "-o", "%t") == ["idle"])
        yield
        slurm_says("scancel", "--me")
        wait_until(lambda: not slurm_says("squeue", "-h"))


@pytest.fixture(scope="session")
def s3_server(isolated, tmp_path_factory):
    port, log = free_port(), tmp_path_factory.mktemp("s3") / "log"
    for name, value in {
        "AWS_ACCESS_KEY_ID": "the-key",
        "AWS_SECRET_ACCESS_KEY": "the-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
    }.items():
        isolated.setenv(name, value)
    with running(BIN / "moto_server", "-H", "127.0.0.1", "-p", port, log=log):
        wait_until(lambda: is_open(port))
        yield port


@pytest.fixture
def s3_store(s3_server):
    fsspec.filesystem("s3").mkdir(bucket := uuid.uuid4().hex)
    return f"s3://{bucket}/cube.zarr"


@pytest.fixture
def gateway(isolated, tmp_path):
    port, python = free_port(), [sys.executable, "-m", "dask"]
    (tmp_path / "gateway.py").write_text(f"""
c.DaskGateway.backend_class = "dask_gateway_server.backends.local.UnsafeLocalBackend"
c.DaskGateway.address = "127.0.0.1:{free_port()}"
c.Proxy.address = "127.0.0.1:{port}"
c.ClusterConfig.scheduler_cmd = {[*python, "scheduler"]}
c.ClusterConfig.worker_cmd = {[*python, "worker"]}
c.UnsafeLocalBackend.clusters_directory = "{tmp_path}/clusters"
""")
    with running(BIN / "dask-gateway-server", "-f", "gateway.py", log=tmp_path / "gateway.log"):
        wait_until(lambda: "Dask-Gateway server started" in (tmp_path / "gateway.log").read_text())
        yield f"http://127.0.0.1:{port}"
