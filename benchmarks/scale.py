"""Large cubes, memory, and what a task costs the driver and the scheduler.

python -m benchmarks.scale [cube] [memory] [tasks]    (on Linux)
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import ClassVar
from unittest.mock import patch

import numpy as np
import psutil
import tomli_w
from distributed import Client

import mcflow
from benchmarks.timing import best_time, run_sections
from mcflow.evidence import Evidence
from mcflow.models.base import Model, Sample
from mcflow.runner.fleet import SECONDS_A_THREAD, Fleet
from mcflow.runner.plan import SHARING_POINTS, Plan
from mcflow.store.location import Location
from mcflow.store.writer import writing

# Reports the seconds from the start of the process to its first merged result, then stops.
FIRST_RESULT = """
import re, sys, time, mcflow
from mcflow.store.writer import Writer
add, merged = Writer.add, []
def timed(*arguments):
    add(*arguments)
    merged.append(time.time() - float(sys.argv[4]))
    if merged[-1] > merged[0] + float(sys.argv[3]):
        raise KeyboardInterrupt
Writer.add = timed
try:
    mcflow.run(sys.argv[1], sys.argv[2], workers=1)
except KeyboardInterrupt:
    pass
peak = re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]
print([merged[0], int(peak) / 1024])
"""


def first_result(spec, folder, then_seconds):
    """Seconds until the first result, and the peak MB of the driver with its embedded worker."""
    Path(folder, "spec.toml").write_text(tomli_w.dumps(spec))
    words = [f"{folder}/spec.toml", f"{folder}/cube", str(then_seconds), str(time.time())]
    return json.loads(subprocess.check_output([sys.executable, "-c", FIRST_RESULT, *words]))


def fill(store):
    """Give half the cells incompressible sums, as a long run would."""
    with writing(Location(f"{store}/cube"), mcflow.Sweep.load(f"{store}/spec.toml")) as writer:
        half = np.arange(writer.sweep.shape[0] // 2)
        sums = np.random.default_rng(1).random(writer.sums["main"][half].shape)
        sums[..., :2], sums[..., -2:] = 1, 0
        columns = np.arange(sums.shape[1])
        writer.add("main", half, columns, np.zeros(sums.shape[:2]), sums)
        writer.flush()


def cube():
    effects, rhos = np.linspace(0.1, 5, 100).tolist(), np.linspace(0, 0.99, 100).tolist()
    model = {"m": 20, "pi0": 0.8, "effect": effects, "rho": rhos, "covariance": "ar1"}
    methods = {
        "procedures": ["bh", "by", "holm", "sidak"],
        "alpha": [k / 200 for k in range(1, 26)],
    }
    draws = {"m": 20, "pi0": 0.8, "effect": effects, "covariance": "lkj", "draws": 10_000}
    for name, spec in {
        "10^4 models x 100 rules": {**methods, "model": model},
        "10^6 models x 1 rule": {"model": draws},
    }.items():
        with tempfile.TemporaryDirectory() as folder:
            print(name, "start: {:.1f} s, {:.0f} MB".format(*first_result(spec, folder, 0)))
            fill(folder)
            print(name, "resume: {:.1f} s, {:.0f} MB".format(*first_result(spec, folder, 0)))
            for axis, label in (("effect", 5.0), ("procedure", "bh")):

                def select(store=f"{folder}/cube", where=((axis, label),)):
                    return mcflow.open(store).sel(dict(where))[["fdr", "fdr_se"]].load()

                print(name, f"open and select one {axis}: {best_time(select):.2f} s")
            status = [sys.executable, "-m", "mcflow", "status", f"{folder}/cube"]
            seconds = best_time(lambda status=status: subprocess.check_output(status), 1)
            print(name, f"mcflow status: {seconds:.2f} s")


def memory():
    """The embedded worker shares the driver's process, so each figure bounds both."""
    all_kinds = ["bh", "holm", "hommel", "bky", "storey", "maxt_oracle_stepdown"]
    for m, replicates, procedures in [
        (2, 10**6, ["bh"]),
        (2, 10**9, ["bh"]),
        (100_000, 2000, all_kinds[:2]),
        (100_000, 32, all_kinds),
    ]:
        model = {"m": m, "pi0": 0.5, "effect": 3.0, "covariance": "ar1", "rho": 0.5}
        spec = {"replicates": replicates, "procedures": procedures, "model": model}
        with tempfile.TemporaryDirectory() as folder:
            peak = first_result(spec, folder, 1e9)[1]
        print(
            f"m = {m:<7} {replicates:>13,} replicates, {len(procedures)} procedures: {peak:.0f} MB"
        )


def tasks():
    """CPU time a task, from one-block tasks on 1,000 worker threads in a process of their own."""
    with ExitStack() as stack, tempfile.TemporaryDirectory() as folder:

        def start(*words):
            options = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
            command = [sys.executable, "-m", "dask", *words, *options]
            process = psutil.Popen(
                [*command, f"--scheduler-file={folder}/s"], stderr=subprocess.DEVNULL
            )
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0")
        start("worker", "--nthreads", "1000", "--no-nanny", "--memory-limit", "0")
        client = stack.enter_context(Client(scheduler_file=f"{folder}/s"))
        client.wait_for_workers(1)
        model = {"kind": "benchmarks.scale:Idle", "effect": list(range(SHARING_POINTS))}
        spec = {"procedures": ["bh", "by", "holm"], "alpha": [0.05, 0.1], "model": model}
        count, submit, sent = 4000, Fleet._submit, []
        stack.enter_context(patch.object(Fleet, "_submit", lambda *a: sent.append(submit(*a))))
        stack.enter_context(patch.object(Plan, "_next_stop", lambda _, task, *a: task.start + 1))
        mcflow.run(spec, f"{folder}/warm", client, replicates=1)
        before = np.array([sum(scheduler.cpu_times()[:2]), time.process_time()])
        mcflow.run(spec, f"{folder}/cube", client, replicates=count)
        costs = (np.array([sum(scheduler.cpu_times()[:2]), time.process_time()]) - before) / len(
            sent
        )
    for name, cost in zip(("scheduler", "driver"), costs, strict=True):
        print(f"{name}: {1e3 * cost:.2f} ms a task, so {cost / SECONDS_A_THREAD:.0%} of one core")


class Idle(Model):
    """Tasks of the usual size in cells, with next to no work in them."""

    effect: int
    block_size: ClassVar[int] = 1

    def sample(self, block):
        return Sample(Evidence.from_p_values(np.full((block.replicates, 1), 0.5)), np.ones(1, bool))


if __name__ == "__main__":
    run_sections(cube, memory, tasks)
