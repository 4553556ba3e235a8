"""Keeping a queue's jobs running, and knowing why they are not.

Dask's `scale` replaces no job, and its `adapt` none that runs several processes. Neither looks at
the queue, so neither sees a job that dies before it connects.
"""

import asyncio
import getpass
import logging
import re
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Status

from mcflow.errors import McflowError

log = logging.getLogger(__name__)

ABSENCE_SECONDS = 10
"""A job is lost once it has been gone for longer than a restart takes."""
ASKING_SECONDS = 10
"""Between two questions to the queue, which only a job with no workers prompts."""
MOST_FAILED_STARTS = 3
"""For each job that is wanted, in a row, while no worker is connected."""
_LOG_LINES = 12


class Listing(NamedTuple):
    """How a queue lists a user's jobs: on each line the job's number first, and its state."""

    command: str
    state: slice
    """Of a line's words."""
    waiting: str
    ended: str


@dataclass
class _Job:
    number: str
    heard: float
    """When it last had a worker, or before that when it was last in the queue."""
    state: str = "submitted"
    has_connected: bool = False
    is_connected: bool = False


class Keeper:
    def __init__(self, cluster: Any, wanted: int, listing: Listing, logs: Path) -> None:
        self._cluster, self._wanted, self._listing, self._logs = cluster, wanted, listing, logs
        self._jobs: dict[str, _Job] = {}
        self._asked = time.monotonic()
        self._failed_starts, self._last_failure = 0, ""

    def news(self) -> str:
        jobs = list(self._jobs.values())
        is_hopeless = self._failed_starts >= MOST_FAILED_STARTS * self._wanted
        if is_hopeless and not any(job.is_connected for job in jobs):
            raise McflowError(f"the cluster's jobs keep ending as they start. {self._last_failure}")
        absent = [job for job in jobs if not job.has_connected]
        counts = Counter(job.state for job in absent)
        news = "; ".join(f"{count} job(s) {state}" for state, count in counts.items())
        for job in absent:
            if job.state != "submitted" and not re.match(self._listing.waiting, job.state):
                return f"{news}, but not connected. {self._end_of_log(job.number)}"
        return news

    async def submit(self) -> None:
        """Until there are enough. A job that the queue refuses is forgotten, and raises."""
        cluster = self._cluster
        while len(cluster.worker_spec) < self._wanted:
            cluster.worker_spec.update(cluster.new_worker_spec())
        try:
            await cluster
        finally:
            for name, job in list(cluster.workers.items()):
                if job.job_id is None:
                    cluster.workers.pop(name).status = Status.closed
                    del cluster.worker_spec[name]
                elif name not in self._jobs or self._jobs[name].number != job.job_id:
                    self._jobs[name] = _Job(job.job_id, time.monotonic())

    async def keep(self) -> None:
        while True:
            await asyncio.sleep(1)
            try:
                lost = self._lost() + await self._failed()
                for name in lost:
                    del self._jobs[name]
                if lost:
                    await self._cluster.scale_down(lost)
                # A faulty node would otherwise eat jobs as fast as the queue can start them.
                await asyncio.sleep(60 * bool(lost) * (self._failed_starts > 10 * self._wanted))
                await self.submit()
            except Exception as error:
                log.warning("Could not submit a job; trying again in a minute. %s", error)
                await asyncio.sleep(60)

    def _lost(self) -> list[str]:
        # A job of several processes numbers them after its name.
        names = {str(worker.name) for worker in self._cluster.scheduler.workers.values()}
        now, present = time.monotonic(), names | {name.rpartition("-")[0] for name in names}
        for name, job in self._jobs.items():
            job.is_connected = name in present
            if job.is_connected:
                self._failed_starts *= job.has_connected
                job.heard, job.has_connected = now, True
        lost = [
            name
            for name, job in self._jobs.items()
            if job.has_connected and now - job.heard > ABSENCE_SECONDS
        ]
        if lost:
            log.info("Replacing %d lost job(s).", len(lost))
        return lost

    async def _failed(self) -> list[str]:
        absent = {name: job for name, job in self._jobs.items() if not job.has_connected}
        if not absent or time.monotonic() - self._asked < ASKING_SECONDS:
            return []
        states, now, failed = await self._states(), time.monotonic(), []
        self._asked = now
        for name, job in absent.items() if states is not None else ():
            state = (states or {}).get(job.number)
            if state and not re.fullmatch(self._listing.ended, state):
                job.state, job.heard = state, now
            elif now - job.heard >= ABSENCE_SECONDS / 2:
                failed.append(name)
        if failed:
            self._failed_starts += len(failed)
            self._last_failure = self._end_of_log(absent[failed[-1]].number)
            log.warning(
                "%d job(s) ended before they connected. %s", len(failed), self._last_failure
            )
        return failed

    async def _states(self) -> dict[str, str] | None:
        """None if the queue does not answer, which says nothing of the jobs."""
        command = self._listing.command.format(user=getpass.getuser()).split()
        try:
            text = await asyncio.wait_for(self._cluster.job_cls._call(command), 30)
        except (OSError, RuntimeError, TimeoutError) as error:
            return {} if "No unfinished job" in str(error) else None  # LSF counts that as a failure
        rows = [line.split() for line in text.splitlines()]
        numbers = [re.match(r"\d+", row[0]) if row else None for row in rows]
        return {
            n[0]: " ".join(row[self._listing.state]).removesuffix(" None")
            for n, row in zip(numbers, rows, strict=True)
            if n
        }

    def _end_of_log(self, number: str) -> str:
        paths = [
            path
            for path in self._logs.glob(f"*{number}*")
            if number in re.findall(r"\d+", path.name)
        ]
        lines = []
        for path in sorted(paths, reverse=True):  # errors last
            with path.open("rb") as file:
                file.seek(max(path.stat().st_size - 2**13, 0))
                lines += file.read().decode(errors="replace").splitlines()
        if not lines:
            return f"Job {number} has written no log in {self._logs}."
        return "\n  ".join(
            [f"The log of job {number}, in {self._logs}, ends:", *lines[-_LOG_LINES:]]
        )
