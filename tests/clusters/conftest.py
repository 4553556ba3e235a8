"""Real services. `make test-cluster` runs these tests in a network namespace that leads nowhere
else, since Slurm and Dask Gateway also listen on the wildcard address."""

import os
import re
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import fsspec
import psutil
import pytest

from tests.clusters.site import site
from tests.helpers import ROOT, running, wait_until

BIN = Path(sys.executable).parent


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="session")
def isolated():
    up = [name for name, state in psutil.net_if_stats().items() if state.isup]
    assert up == ["lo"], "run these tests with `make test-cluster`"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
        yield patch


@pytest.fixture(scope="session")
def slurm(isolated):
    with site(isolated) as nodes:
        yield nodes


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
def gateway(isolated, tmp_path, monkeypatch):
    """With its default commands, which the image's own step provides."""
    (step,) = re.findall(r"RUN (sh .*)", (ROOT / "cluster/Dockerfile").read_text())
    words = step.replace("/source", str(ROOT)).replace("/usr/local/bin", str(tmp_path)).split()
    subprocess.run(words, check=True)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    port = free_port()
    (tmp_path / "gateway.py").write_text(f"""
c.DaskGateway.backend_class = "dask_gateway_server.backends.local.UnsafeLocalBackend"
c.DaskGateway.address = "127.0.0.1:{free_port()}"
c.Proxy.address = "127.0.0.1:{port}"
c.UnsafeLocalBackend.clusters_directory = "{tmp_path}/clusters"
""")
    with running(BIN / "dask-gateway-server", "-f", "gateway.py", log=tmp_path / "gateway.log"):
        wait_until(lambda: "Dask-Gateway server started" in (tmp_path / "gateway.log").read_text())
        yield f"http://127.0.0.1:{port}"
