"""A cluster on this machine. It listens on loopback only, and with TLS, since other users of a
login node can reach loopback too."""

import logging
from contextlib import ExitStack

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from pydantic import Field

from mcflow.clusters.base import LOOPBACK, Deployment
from mcflow.clusters.keys import NO_PAGES, fresh_security
from mcflow.inputs.record import Count

THREADS_A_PROCESS = 4
"""More would queue for Python's lock between kernels."""
FEWER_CHORES = {  # each takes a core, and Python's lock, from the workers many times a second
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
}


class Local(Deployment):
    workers: Count = Field(default=CPU_COUNT, le=4096)
    """Cores to use."""
    processes: bool = False
    """Worker processes, not threads of the driver. A script then needs a `__main__` guard."""

    def start(self, stack: ExitStack) -> Client:
        threads = self.workers
        if self.processes:
            most = THREADS_A_PROCESS if self.workers > THREADS_A_PROCESS else 1
            threads = max(size for size in range(1, most + 1) if self.workers % size == 0)
        stack.enter_context(dask.config.set(FEWER_CHORES | NO_PAGES))
        cluster = LocalCluster(
            n_workers=self.workers // threads,
            threads_per_worker=threads,
            processes=self.processes,
            host=LOOPBACK,
            protocol="tls://",
            security=fresh_security(),
            dashboard_address=f"{LOOPBACK}:0",
            worker_dashboard_address=f"{LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=None,  # a worker holds no results that it could spill
            silence_logs=logging.CRITICAL,
        )
        stack.enter_context(cluster)
        return stack.enter_context(Client(cluster, set_as_default=False))
