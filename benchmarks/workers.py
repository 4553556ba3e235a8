"""How busy the driver keeps many workers: real Dask workers on loopback, with their heartbeats,
whose tasks sleep for as long as they would compute.

python -m benchmarks.workers [WORKERS...]
"""

import asyncio
import logging
import multiprocessing
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import ClassVar
from unittest.mock import patch

import dask
import numpy as np
import psutil
from distributed import Client, Worker

import mcflow
from mcflow.clusters.local import FEWER_CHORES
from mcflow.evidence import Evidence
from mcflow.models.base import Model, Sample
from mcflow.runner.plan import Plan

WORKERS_A_PROCESS = 50
BLOCKS_A_SECOND = 800
"""Over all workers. A block costs some real time too, on the few cores that they share."""
SWEEP_SECONDS = 120


class Sleeping(Model):
    effect: int
    seconds: float
    block_size: ClassVar[int] = 1

    def sample(self, block):
        time.sleep(self.seconds)
        return Sample(Evidence.from_p_values(np.full((block.replicates, 1), 0.5)), np.ones(1, bool))


def host(address, count):
    async def serve():
        where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": None}
        workers = [await Worker(address, nthreads=1, **where) for _ in range(count)]
        await workers[0].finished()

    logging.disable(logging.CRITICAL)
    # Heartbeats stay as they are. The rest would be each node's own cost, not the scheduler's.
    with dask.config.set(FEWER_CHORES):
        asyncio.run(serve())


def measure(workers, stack, folder):
    options = (
        "--host",
        "127.0.0.1",
        "--port",
        "0",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    )
    command = [sys.executable, "-m", "dask", "scheduler", f"--scheduler-file={folder}/s", *options]
    stack.callback((scheduler := psutil.Popen(command, stderr=subprocess.DEVNULL)).kill)
    client = stack.enter_context(Client(scheduler_file=f"{folder}/s"))
    for first in range(0, workers, WORKERS_A_PROCESS):
        count = min(WORKERS_A_PROCESS, workers - first)
        process = multiprocessing.get_context("spawn").Process(
            target=host, args=(client.scheduler.address, count)
        )
        process.start()
        stack.callback(process.kill)
    client.wait_for_workers(workers)
    model = {
        "kind": "benchmarks.workers:Sleeping",
        "effect": [1],
        "seconds": workers / BLOCKS_A_SECOND,
    }
    spec = {"procedures": ["bh", "by", "holm"], "alpha": [0.05, 0.1], "model": model}
    mcflow.run(spec, None, client, replicates=2 * workers)  # every process loads its kernels
    replicates, finish, tasks = SWEEP_SECONDS * BLOCKS_A_SECOND, Plan.finish, []
    stack.enter_context(patch.object(Plan, "finish", lambda *a: tasks.append(1) or finish(*a)))

    def clocks():
        return np.array([time.monotonic(), sum(scheduler.cpu_times()[:2]), time.process_time()])

    before = clocks()
    mcflow.run(spec, Path(folder, "cube"), client, replicates=replicates)
    wall, *cpu = clocks() - before
    print(
        f"{workers} workers: {SWEEP_SECONDS / wall:.1%} busy over the whole call of {wall:.0f} s;"
        f" {len(tasks) / wall:.0f} tasks a second; the scheduler takes {cpu[0] / wall:.0%} of a"
        f" core and the driver {cpu[1] / wall:.0%}",
        flush=True,
    )


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or [200]):
        with tempfile.TemporaryDirectory() as scratch, ExitStack() as exits:
            measure(size, exits, scratch)
