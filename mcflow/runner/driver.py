"""The driver: it hands out tasks, merges their sums, and is the store's only writer."""

import os
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
import xarray as xr
from distributed import Client
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from mcflow import cube
from mcflow.clusters import Deployment, deployment
from mcflow.errors import InputError
from mcflow.metrics import REPLICATES
from mcflow.runner.fleet import Fleet
from mcflow.runner.plan import Plan
from mcflow.runner.signals import deferred_signals
from mcflow.store.location import Location
from mcflow.store.writer import Writer, writing
from mcflow.sweep import Sweep

FLUSH_SECONDS = 5.0


def run(
    spec: Sweep | Mapping[str, Any] | str | os.PathLike[str],
    store: cube.StorePath,
    client: Client | Deployment | None = None,
    *,
    workers: int | None = None,
    replicates: int | None = None,
    progress: bool | None = None,
    wait: float | None = None,
) -> xr.Dataset:
    """Run a sweep into a store, or resume or extend it there, and return the cube in memory.

    Without a `client` it runs on `workers` threads of this process, by default one for each
    core. `replicates` overrides the spec's. A progress bar shows in terminals and notebooks.
    `wait` is how many seconds a cluster may be without workers before the run gives up.
    """
    if client is not None and workers is not None:
        raise InputError("give `client` or `workers`, not both")
    cluster = client if isinstance(client, Deployment) else deployment(workers, client=client)
    sweep = Sweep.load(spec, replicates=replicates)
    if progress is None:
        progress = _is_watched()
    sweep.check()
    with writing(Location(store), sweep) as writer, ExitStack() as stack:
        fleet = None
        for stage in writer.sums:
            if (overrun := writer.done(stage) > writer.due(stage)).any():
                writer.restart(stage, overrun)  # a longer pilot asks for fewer replicates
            if (writer.done(stage) == writer.due(stage)).all():
                continue
            if fleet is None:
                stack.enter_context(threadpool_limits(1))
                connected = stack.enter_context(cluster.connect())
                raise_if_signalled = stack.enter_context(deferred_signals())
                fleet = Fleet(connected, sweep, cluster.wait if wait is None else wait)
                stack.callback(writer.flush)
                stack.callback(fleet.cancel)
            _run_stage(stage, writer, fleet, progress, raise_if_signalled)
    return cube.open(store).load()


def _run_stage(
    stage: str, writer: Writer, fleet: Fleet, progress: bool, raise_if_signalled: Callable[[], None]
) -> None:
    done, due = writer.done(stage), writer.due(stage)
    plan, flushed = Plan(writer.sweep, done, due), time.monotonic()
    with _progress_bar(stage, done, due, progress) as bar:
        while True:
            raise_if_signalled()
            fleet.count_threads()
            while fleet.has_room and (task := plan.next_task(fleet.task_seconds, fleet.threads)):
                fleet.submit(stage, task)
            if fleet.is_idle and plan.is_handed_out:
                return
            match fleet.next_finished():
                case task, None:
                    plan.retry(task)
                case task, result:
                    for work, sums in plan.finish(
                        task, result.sums, result.reached, result.seconds
                    ):
                        writer.add(stage, work.points, work.columns, work.starts, sums)
                        bar.update(sums[..., REPLICATES].sum())
            if time.monotonic() - flushed > FLUSH_SECONDS:
                flushed = time.monotonic()
                writer.flush()


def _is_watched() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


def _progress_bar(stage: str, done: np.ndarray, due: np.ndarray, is_shown: bool) -> tqdm:
    return tqdm(
        desc="Pilot" if stage == "pilot" else "Sweep",
        initial=done.sum(dtype=float),
        total=due.sum(dtype=float),
        unit=" replicates",
        unit_scale=True,
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}, {rate_noinv_fmt}",
        mininterval=0.2 if _is_watched() else 60,  # a week's log stays short
        maxinterval=600,
        disable=not is_shown,
    )
