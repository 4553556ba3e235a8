"""The driver's view of a Dask cluster: how many threads it has, and tasks sent to them."""

import logging
import math
import time
import warnings
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, KilledWorker

from mcflow.errors import InputError, McflowError
from mcflow.runner.plan import Task
from mcflow.runner.tasks import Parcel, Result, check_worker, run_task, this_build
from mcflow.sweep import Sweep

log = logging.getLogger(__name__)

SECONDS_A_THREAD = 0.008
"""Tasks lengthen with the cluster, so that the scheduler and the driver see about 125 a second."""
SMALL_PARCEL = 2**15
MAX_DEATHS = 5


class Fleet:
    def __init__(self, client: Client, sweep: Sweep, patience: float) -> None:
        self._client, self._patience = client, patience
        self._executor = client.get_executor(pure=False)
        self._parcel = Parcel.of(sweep)
        self._sent: Any = None
        self._running: dict[Future[Any], Task] = {}
        self._finished: SimpleQueue[Future[Any]] = SimpleQueue()
        self._counted = self._warned = -math.inf
        self._staffed = time.monotonic()
        self.threads = 0

    @property
    def is_idle(self) -> bool:
        return not self._running

    @property
    def has_room(self) -> bool:
        """Each thread has one task to run and one in hand."""
        return len(self._running) < 2 * self.threads

    @property
    def task_seconds(self) -> float:
        return max(1.0, SECONDS_A_THREAD * self.threads)

    def submit(self, stage: str, task: Task) -> None:
        limit = 3 * self.task_seconds
        future = self._executor.submit(run_task, self._sent, stage, task.work, limit)
        self._running[future] = task
        future.add_done_callback(self._finished.put)

    def next_finished(self) -> tuple[Task, Result | None] | None:
        """A task and its result, which is None if its workers died; or None after a short wait."""
        try:
            future = self._finished.get(timeout=0.2)
        except Empty:
            return None
        task = self._running.pop(future)
        if future.cancelled():
            raise McflowError("the Dask scheduler dropped a task; it may have gone away")
        if isinstance(future.exception(), KilledWorker) and task.deaths < MAX_DEATHS:
            return task, None  # walltimes and pre-emption count against a task, too
        if error := future.exception():
            raise McflowError(f"a task failed on the cluster: {error}") from error
        if isinstance(result := future.result(), McflowError):
            raise result
        return task, result

    def count_threads(self) -> None:
        now = time.monotonic()
        if self.threads and now - self._counted < 1:
            return
        try:
            self.threads, self._counted = self._client.scheduler_info(0)["total_threads"], now
            is_connected = self._client.status == "running"
        except OSError:
            is_connected = False
        if not is_connected:
            raise McflowError("lost the connection to the Dask scheduler")
        if self.threads:
            self._staffed = now
            self._sent = self._sent or self._send_parcel()
        elif now - self._staffed > self._patience:
            raise McflowError(f"the cluster has had no workers for {self._patience:g} s")
        elif now - self._staffed > 2 and now - self._warned > 60:
            self._warned = now
            log.warning("The cluster has no workers; waiting up to %g s.", self._patience)

    def cancel(self) -> None:
        self._executor.shutdown(wait=False)

    def _check_installations(self) -> None:
        """A worker without mcflow would die on its first task, and never say why."""
        who = "the scheduler"
        try:
            self._client.run_on_scheduler(this_build)
            who = "a worker"
            replies = self._client.run(check_worker, self._parcel)
        except OSError:  # one has just gone; the others check again with their first task
            return
        except Exception as error:  # a worker's arrives as a bare Exception
            raise InputError(f"{who} does not have this mcflow: {error}") from None
        for refusal in filter(None, replies.values()):
            raise refusal

    def _send_parcel(self) -> Any:
        self._check_installations()
        if len(self._parcel.content) < SMALL_PARCEL:
            return self._parcel
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # Unlike scattered data, a task's result is made again if its workers are lost.
            return self._client.submit(_unchanged, self._parcel, pure=False)


def _unchanged(parcel: Parcel) -> Parcel:
    return parcel
