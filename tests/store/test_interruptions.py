"""Processes that are really killed."""

import os
import signal
import threading
import time

import psutil
import pytest

import mcflow
from mcflow.clusters import Local
from tests.helpers import assert_same_numbers, progress, saved, spec, start, wait_until
from tests.store.kills import survive_kills


@pytest.mark.slow
def test_the_driver_may_be_killed_at_any_moment(tmp_path):
    assert survive_kills(9, tmp_path)[0] == {"run or extension": 3, "migration": 3, "probe": 3}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_a_signal_saves_the_work_and_exits_cleanly(number, tmp_path, run_sweep, client):
    store, keys = tmp_path / "cube", spec({"m": 1000}, procedures="bh")
    path = saved(keys, tmp_path / "spec.toml")
    driver = start("run", path, "-o", store, "--replicates", 1e12, "--workers", 1)
    try:
        flushed = wait_until(lambda: progress(store))
        listening = [
            c for c in psutil.Process(driver.pid).net_connections() if c.status == "LISTEN"
        ]
        time.sleep(1.5)
        driver.send_signal(number)
        messages = driver.communicate(timeout=60)[1]
    finally:
        driver.kill()
    assert not listening
    assert driver.returncode == 128 + number
    assert "the same command resumes" in messages
    assert "Traceback" not in messages
    assert progress(store) >= flushed
    assert not list((store / "_mcflow/leases").iterdir())
    if number == signal.SIGTERM:
        more = progress(store) + 777
        assert_same_numbers(
            mcflow.run(keys, store, client, replicates=more), run_sweep(keys, replicates=more)
        )


@pytest.mark.slow
def test_workers_may_be_killed(tmp_path, run_sweep):
    keys, victims = spec({"m": 1000}, replicates=8_000_000), []

    def kill_twice(client):
        while len(victims) < 2:
            busy = wait_until(lambda: [w for w, tasks in client.processing().items() if tasks])
            pid = client.run(os.getpid, workers=busy[:1], on_error="ignore").get(busy[0])
            if pid and pid not in victims:
                os.kill(pid, signal.SIGKILL)
                victims.append(pid)
                time.sleep(1)

    with Local(workers=2, processes=True).connect() as client:
        threading.Thread(target=kill_twice, args=(client,), daemon=True).start()
        cube = mcflow.run(keys, tmp_path, client)
    assert len(victims) == 2
    assert_same_numbers(cube, run_sweep(keys))
