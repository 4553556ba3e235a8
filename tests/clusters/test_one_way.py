"""`run`, `probe`, `search`, `exact` and `graph` reach Dask in one way, and fail in one way."""

import signal
import subprocess
import sys
import threading
import time

import dask
import numpy as np
import pytest
from distributed import LocalCluster

import mcflow
from mcflow import InputError
from mcflow.conjecture import exact
from mcflow.runner import subjects
from tests.clusters.test_deployments import LOOPBACK
from tests.helpers import MCFLOW, cli, saved, spec, wait_until

pytestmark = pytest.mark.slow

EXACT = spec(
    {"covariance": "equicorrelated", "effect": np.linspace(1, 3, 20).tolist()}, procedures="bh"
)
COMMANDS = {
    "run": "run spec.toml -o cube --replicates 1e12",
    "probe": "probe -o probe --candidates 5000",
    "search": "search --m 100 --seconds 600 -o found.toml",
    "exact": "exact spec.toml",
    "graph": "graph a.csv b.csv",
}
every_command = pytest.mark.parametrize("command", COMMANDS)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    saved(EXACT, tmp_path / "spec.toml")
    for name in "ab":
        mcflow.example_recording().to_csv(f"{name}.csv", index=False)


@every_command
@pytest.mark.parametrize("lost", ["workers", "scheduler"])
def test_a_lost_cluster_gives_one_message(command, lost):
    """The worker's one thread is kept busy, so that the command's tasks are still waiting."""
    with (
        dask.config.set({"distributed.comm.timeouts.connect": 1}),
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **LOOPBACK) as cluster,
    ):
        (worker,), release = cluster.workers.values(), threading.Event()
        worker.executor.submit(release.wait, 60)

        def lose():
            wait_until(lambda: any("run_task" in str(key) for key in list(cluster.scheduler.tasks)))
            if lost == "workers":
                cluster.sync(worker.close, executor_wait=False)
            else:
                cluster.sync(cluster.scheduler.close)

        threading.Thread(target=lose, daemon=True).start()
        words = *COMMANDS[command].split(), "--scheduler", cluster.scheduler_address, "--wait", 1
        result = cli(*words)
        release.set()
    assert result.exit_code == 1
    assert {"workers": "no workers for 1 s", "scheduler": "scheduler"}[lost] in result.stderr


@pytest.mark.parametrize("command", ["probe", "search"])
def test_a_signal_stops_them_in_good_order(command, tmp_path):
    words = *COMMANDS[command].split(), "--workers", "1"
    words += ("--seconds", "8") * (command == "search")
    driver = subprocess.Popen([*MCFLOW, *words], stderr=subprocess.PIPE, text=True)
    try:
        wait_until(
            lambda: any(tmp_path.glob("*.journal")) or (tmp_path / "probe/zarr.json").exists()
        )
        time.sleep(1)
        driver.send_signal(signal.SIGTERM)
        messages = driver.communicate(timeout=60)[1]
    finally:
        driver.kill()
    assert (driver.returncode, "Traceback" in messages) == (143, False)
    assert "the same command resumes" in messages


def test_exact_keeps_its_work_when_it_is_interrupted(client, monkeypatch, tmp_path):
    evaluate, calls = exact.evaluate, []
    whole = mcflow.exact_table(EXACT, client=client)

    def counting(integral):
        calls.append(1)
        if len(calls) == 15:
            signal.raise_signal(signal.SIGINT)
        return evaluate(integral)

    monkeypatch.setattr(exact, "evaluate", counting)
    with pytest.raises(KeyboardInterrupt):
        mcflow.exact_table(EXACT, workers=1)
    calls[:] = [0] * 100
    assert mcflow.exact_table(EXACT, client=client).equals(whole)
    assert 0 < sum(calls) < 10
    assert not list((tmp_path / "cache/mcflow/unfinished").iterdir())


def test_every_bad_file_is_named_and_the_good_ones_are_kept(client, monkeypatch, tmp_path):
    files, analyse, read = ["a.csv", "x.csv", "b.csv", "y.csv"], subjects.graph_of, []
    for name in "xy":
        (tmp_path / f"{name}.csv").write_text("not,a\nrecording,at all\n")
    with pytest.raises(InputError, match=r"(?s)2 of 4 recordings.*x\.csv.*y\.csv"):
        mcflow.infer_graphs(files, client=client)
    for name in "xy":
        mcflow.example_recording().to_csv(f"{name}.csv", index=False)
    monkeypatch.setattr(subjects, "graph_of", lambda *a: read.append(a[0].name) or analyse(*a))
    assert np.ptp(mcflow.infer_graphs(files, client=client).edges.values) == 0
    assert sorted(read) == ["x", "y"]


def test_exact_knows_bh_under_any_label(client):
    keys = spec(
        {"covariance": "equicorrelated"}, procedures=[{"name": "bh", "label": "mine"}, "by"]
    )
    table = mcflow.exact_table(keys, bounds=True, client=client).set_index("procedure")
    assert table.independent["mine"] == pytest.approx(0.075)
    assert np.isnan(table.independent["by"])


@pytest.mark.parametrize("imports", ["mcflow, xarray", "xarray, mcflow"])
def test_the_accessor_and_the_plots_need_no_other_import(imports):
    code = f"import {imports}; xarray.Dataset().mcflow.table; mcflow.plots.rate"
    subprocess.run([sys.executable, "-c", code], check=True)
