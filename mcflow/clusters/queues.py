"""Workers as jobs of Slurm, PBS, SGE or LSF, through dask-jobqueue."""

import asyncio
import logging
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, ClassVar

import platformdirs
from distributed import Client, Status
from pydantic import ConfigDict, Field

from mcflow.clusters.base import LOOPBACK, Deployment, Seconds, optional
from mcflow.errors import InputError
from mcflow.inputs.record import Count

log = logging.getLogger(__name__)

ABSENCE_SECONDS = 10
"""A job is lost once its workers have been gone for longer than a restart takes."""


class JobQueue(Deployment):
    """Other keys go to dask-jobqueue: `cores`, `memory`, `walltime`, `queue`, `interface`, ..."""

    model_config = ConfigDict(extra="allow")
    class_name: ClassVar[str]

    wait: Seconds = 24 * 3600
    workers: Count = Field(default=1, le=10**5)
    """Jobs to keep running."""
    cores: Count | None = Field(default=None, le=4096)
    processes: Count | None = Field(default=None, le=4096)
    scheduler_options: dict[str, Any] = Field(default_factory=dict)
    worker_extra_args: tuple[str, ...] = ()

    def start(self, stack: ExitStack) -> Client:
        cluster = stack.enter_context(self._cluster())
        cluster.sync(_keep_jobs, cluster, self.workers)  # a refused submission raises here
        keeper = asyncio.run_coroutine_threadsafe(
            _replace_lost_jobs(cluster, self.workers), cluster.loop.asyncio_loop
        )
        stack.callback(keeper.cancel)
        return stack.enter_context(Client(cluster, set_as_default=False))

    def job_script(self) -> str:
        with self._cluster() as cluster:
            return cluster.job_script()

    def _cluster(self) -> Any:
        sizes = {"cores": self.cores, "processes": self.processes}
        options = {key: size for key, size in sizes.items() if size} | (self.model_extra or {})
        for key in options.keys() & {"security", "protocol", "n_workers"}:
            raise InputError(f"'{key}' cannot be set: mcflow runs `workers` jobs, always with TLS")
        if "shared_temp_directory" not in options:  # where the jobs find their keys
            folder = Path(platformdirs.user_state_dir("mcflow"), "keys")
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            options["shared_temp_directory"] = str(folder)
        # TLS does not cover the HTTP ports.
        options["scheduler_options"] = {
            "dashboard_address": f"{LOOPBACK}:0",
            **self.scheduler_options,
        }
        options["worker_extra_args"] = [
            *("--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"),
            *self.worker_extra_args,
        ]
        make = getattr(optional("dask_jobqueue", "jobqueue"), self.class_name)
        try:
            return make(security=True, **options)
        except Exception as error:  # it checks few of its options
            cause = str(error).partition(". Very likely")[0]  # the rest lists every value
            raise InputError(f"the cluster file: {cause}") from None


async def _keep_jobs(cluster: Any, jobs: int) -> None:
    """Submit jobs until there are this many. One that the queue refuses is forgotten."""
    while len(cluster.worker_spec) < jobs:
        cluster.worker_spec.update(cluster.new_worker_spec())
    try:
        await cluster
    finally:
        for name in [name for name, job in cluster.workers.items() if job.job_id is None]:
            cluster.workers.pop(name).status = Status.closed
            del cluster.worker_spec[name]


async def _replace_lost_jobs(cluster: Any, jobs: int) -> None:
    """Dask's `scale` replaces no job, and its `adapt` none that runs several processes."""
    last_seen: dict[str, float] = {}
    while True:
        await asyncio.sleep(1)
        now, present = time.monotonic(), {w.name for w in cluster.scheduler.workers.values()}
        for job, spec in cluster.worker_spec.items():
            if any(job + suffix in present for suffix in spec.get("group", [""])):
                last_seen[job] = now
        lost = [job for job, seen in last_seen.items() if now - seen > ABSENCE_SECONDS]
        last_seen = {job: seen for job, seen in last_seen.items() if job not in lost}
        try:
            if lost:
                log.info("Replacing %d lost job(s).", len(lost))
                await cluster.scale_down(lost)
            await _keep_jobs(cluster, jobs)
        except Exception as error:
            log.warning("Could not submit a job; trying again in a minute. %s", error)
            await asyncio.sleep(60)


class Slurm(JobQueue):
    class_name = "SLURMCluster"


class Pbs(JobQueue):
    class_name = "PBSCluster"


class Sge(JobQueue):
    class_name = "SGECluster"


class Lsf(JobQueue):
    class_name = "LSFCluster"
