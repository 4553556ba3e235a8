"""What goes wrong on ordinary sites, as far as it needs no cluster software."""

import ast
import errno
import os
import re
import signal
import stat
import subprocess
import sys
import tomllib
import urllib.error
import urllib.request
from datetime import UTC, datetime, timedelta
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np
import pytest
from cryptography import x509
from distributed import Client, LocalCluster, Status

import mcflow
from mcflow.clusters.base import NEWS
from mcflow.clusters.keys import fresh_security
from mcflow.kernels import cache, kernel
from mcflow.procedures import rules
from mcflow.runner import on_dask, staff
from mcflow.samplers import counts
from tests.clusters.test_deployments import LOOPBACK
from tests.helpers import ROOT, assert_same_numbers, progress, saved, spec, start, wait_until

KERNEL = """
import numpy as np
from mcflow.kernels import kernel

@kernel
def doubled(x):
    return 2 * x

print(doubled(np.ones(1))[0], len(doubled.stats.cache_hits))
"""


def python(*words, **environment):
    return subprocess.check_output(
        [sys.executable, *map(str, words)], text=True, env=os.environ | environment
    ).split()


@pytest.mark.slow
def test_each_processor_finds_its_own_code(tmp_path):
    (script := tmp_path / "script.py").write_text(KERNEL)
    hosts = [
        {"NUMBA_CACHE_DIR": str(tmp_path)} | name for name in ({}, {"NUMBA_CPU_NAME": "generic"})
    ]
    assert [python(script, **host)[1] for host in hosts] == ["0", "0"]
    first, second = tmp_path.rglob("*.nbc")
    assert not list(tmp_path.rglob("*.nbi")), "an index is what two hosts would race for"
    assert python(script, **hosts[0]) == ["2.0", "1"]
    theirs = second.read_bytes()
    second.write_bytes(first.read_bytes())
    first.write_bytes(theirs)
    assert python(script, **hosts[1]) == ["2.0", "0"]


def test_a_full_cache_costs_only_the_compilation(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    monkeypatch.setattr(cache._Entries, "load", lambda *_: None)
    assert kernel(lambda x: x + 1)(1) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="it is about glibc")
def test_a_nannys_setting_costs_no_page_faults():
    code = """
import resource, numpy as np, {}
def faults(): return resource.getrusage(resource.RUSAGE_SELF).ru_minflt
before = faults()
for _ in range(300): np.ones(2**17) + np.ones(2**17)
print(faults() - before)
"""
    ours, plain = (
        int(*python("-c", code.format(name), MALLOC_TRIM_THRESHOLD_="65536"))
        for name in ("mcflow.kernels", "os")
    )
    assert ours < plain / 20


def test_the_certificate_suits_a_clock_that_lags():
    certificate = x509.load_pem_x509_certificate(fresh_security().tls_ca_file.encode())
    assert certificate.not_valid_before_utc < datetime.now(UTC) - timedelta(days=1)


@pytest.mark.parametrize("page", ["info/main/logs.html", "json/identity.json", "metrics"])
def test_the_local_scheduler_serves_no_page(client, page):
    port = client.cluster.scheduler.http_server.port
    with pytest.raises(urllib.error.HTTPError, match="404"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://127.0.0.1:{port}/{page}"
        )


def test_a_folder_that_cannot_be_synced(tmp_path, client, monkeypatch):
    def fsync(handle):
        if stat.S_ISDIR(os.fstat(handle).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", fsync)
    assert mcflow.run(spec(), tmp_path, client).replicates.min() == 2000


def test_an_adaptive_cluster_wakes(run_sweep):
    with LocalCluster(n_workers=0, threads_per_worker=1, processes=False, **LOOPBACK) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="0.1s")
        with Client(cluster, set_as_default=False) as client:
            assert_same_numbers(mcflow.run(spec(), None, client, wait=30), run_sweep(spec()))


def test_a_task_that_is_cancelled_while_its_result_is_fetched_gives_one_message(
    client, monkeypatch, caplog
):
    gather = Client._gather

    async def cancel_first(self, futures, *rest, **options):
        await self._cancel(futures)
        return await gather(self, futures, *rest, **options)

    monkeypatch.setattr(Client, "_gather", cancel_first)
    with pytest.raises(mcflow.McflowError, match="dropped a task"):
        mcflow.run(spec(), None, client)
    assert "Traceback" not in caplog.text


def pause(dask_worker):
    dask_worker.memory_manager.memory_pause_fraction = False
    dask_worker.status = Status.paused


@pytest.fixture
def pausing(monkeypatch):
    """Pauses the first worker as the third task is sent."""
    monkeypatch.setattr(staff, "PAUSED_SECONDS", 0.5)
    submit, sent = on_dask.OnDask.submit, []

    def counting(self, *task):
        if len(sent) == 2:
            self._client.run(pause, workers=[min(self._client.nthreads())])
        sent.append(submit(self, *task))

    monkeypatch.setattr(on_dask.OnDask, "submit", counting)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_paused_worker_holds_nothing_up_in_silence(workers, pausing, run_sweep, caplog):
    keys = spec({"m": 1000}, replicates=600_000)
    with (
        LocalCluster(
            n_workers=workers, threads_per_worker=1, processes=False, **LOOPBACK
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        if workers == 2:
            assert_same_numbers(mcflow.run(keys, None, client), run_sweep(keys))
            return
        with pytest.raises(mcflow.McflowError, match="no workers but paused ones"):
            mcflow.run(keys, None, client, wait=2)
    assert "near their memory limit" in caplog.text


@pytest.mark.slow
def test_a_paused_worker_of_our_own_is_restarted(pausing, caplog):
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        NEWS[client] = str
        assert (
            mcflow.run(spec({"m": 1000}, replicates=600_000), None, client).replicates.min()
            == 600_000
        )
    assert "restarting them" in caplog.text


STUCK = """
import os, pathlib, time

def stuck(p, alpha):
    if pathlib.Path(os.environ["SIGN"]).exists():
        pathlib.Path(os.environ["SIGN"]).write_text("stuck")
        time.sleep(600)
    return p <= alpha
"""


@pytest.mark.parametrize("processes", [False, True])
@pytest.mark.slow
def test_ctrl_c_does_not_wait_for_a_long_task(processes, tmp_path):
    (tmp_path / "lab.py").write_text(STUCK)
    path = saved(spec(procedures=["lab:stuck"], replicates=10**12), tmp_path / "spec.toml")
    cluster = saved(
        {"kind": "local", "workers": 1, "processes": processes}, tmp_path / "local.toml"
    )
    sign, store = tmp_path / "sign", tmp_path / "cube"
    driver = start(
        "run", path, "-o", store, "--cluster", cluster, env=os.environ | {"SIGN": str(sign)}
    )
    try:
        before = wait_until(lambda: progress(store))
        sign.touch()
        wait_until(sign.read_text)
        driver.send_signal(signal.SIGINT)
        messages = driver.communicate(timeout=20)[1]
    finally:
        driver.kill()
    assert driver.returncode == 130 and "Traceback" not in messages
    assert progress(store) >= before and not list((store / "_mcflow/leases").iterdir())


@pytest.mark.parametrize("sampler", ["statistics", "counts"])
@pytest.mark.parametrize("placement", ["last", "random"])
def test_rules_with_no_room_for_their_tables_count_the_same(
    sampler, placement, client, monkeypatch
):
    model = {"m": 300, "covariance": "equicorrelated", "sampler": sampler, "placement": placement}
    names = ["bh", "by", "holm", "hochberg", "sidak", "uncorrected", "storey"]
    keys = spec(model, procedures=names, alpha=[0.001, 0.1, 0.99])
    tabled = mcflow.run(keys, None, client)
    for module in rules, counts:
        monkeypatch.setattr(module, "MOST_TABLED", 0)
    assert_same_numbers(mcflow.run(keys, None, client), tabled)


def peak_bytes(tmp_path, keys, *words):
    code = """
import sys
from mcflow.cli import main
main(sys.argv[1:], standalone_mode=False)
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""
    words = (
        "run",
        saved(keys, tmp_path / "spec.toml"),
        "-o",
        tmp_path / "cube",
        "--workers",
        1,
        *words,
    )
    return 1024 * int(python("-c", code, *words)[-1])


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(
    ("m", "levels", "replicates", "most"), [(10, 5000, 70_000, 10**9), (10**7, 50, 1, 2 * 10**9)]
)
@pytest.mark.slow
def test_memory_is_bounded_whatever_the_rules(m, levels, replicates, most, tmp_path):
    keys = spec({"m": m}, alpha=np.linspace(0.01, 0.2, levels).tolist(), replicates=replicates)
    assert peak_bytes(tmp_path, keys) < most


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.slow
def test_the_check_does_not_keep_every_matrix(tmp_path):
    (tmp_path / "lab.py").write_text(
        "import numpy\ndef mine(m, rho): return rho + (1 - rho) * numpy.eye(m)"
    )
    model = {"m": 700, "covariance": "lab:mine", "rho": np.linspace(0.1, 0.9, 200).tolist()}
    assert peak_bytes(tmp_path, spec(model), "--dry-run") < 8 * 700**2 * 200


def test_all_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {re.split("[>=]", name)[0].lower() for name in project["dependencies"]}
    nodes = [
        node
        for path in (ROOT / "mcflow").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
    ]
    names = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    names |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    packages = {name.partition(".")[0] for name in names} - {*sys.stdlib_module_names, "mcflow"}
    homes = packages_distributions()
    assert not [
        name
        for name in packages
        if not declared & {home.lower().replace("_", "-") for home in homes[name]}
    ]
