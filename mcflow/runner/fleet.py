"""The one way onto Dask: a job's tasks, run with checks, retries, patience and signals."""

import logging
import math
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import Any, Generic

from distributed import Client, KilledWorker
from threadpoolctl import threadpool_limits

from mcflow.clusters import Deployment
from mcflow.errors import InputError, McflowError
from mcflow.runner.interrupts import deferred_signals
from mcflow.runner.parcel import Job, Parcel, Result, Task, run_task, this_build

log = logging.getLogger(__name__)

SECONDS_A_THREAD = 0.008
"""Tasks lengthen with the cluster, so that the scheduler and the driver see about 125 a second."""
SMALL_PARCEL = 2**15
MAX_DEATHS = 5


@contextmanager
def launched(job: Job[Task, Result], where: Deployment) -> Iterator["Fleet[Task, Result]"]:
    with threadpool_limits(1), where.connect() as client, deferred_signals() as raise_if_signalled:
        fleet = Fleet(client, job, where.wait, raise_if_signalled)
        try:
            yield fleet
        finally:
            fleet.cancel()


class Fleet(Generic[Task, Result]):
    def __init__(
        self,
        client: Client,
        job: Job[Task, Result],
        patience: float,
        raise_if_signalled: Callable[[], None],
    ) -> None:
        self._client, self._patience = client, patience
        self._raise_if_signalled = raise_if_signalled
        self._executor = client.get_executor(pure=False)
        self._parcel: Parcel[Task, Result] = Parcel.of(job)
        self._sent: Any = None
        self._running: dict[Future[Any], tuple[Task, int]] = {}
        self._finished: SimpleQueue[Future[Any]] = SimpleQueue()
        self._counted = self._warned = -math.inf
        self._staffed = time.monotonic()
        self._wake_up = client.submit(int, pure=False)  # an adaptive cluster waits for a task
        self.threads = 0

    @property
    def task_seconds(self) -> float:
        return max(1.0, SECONDS_A_THREAD * self.threads)

    def results(
        self,
        next_task: Callable[[], Task | None],
        meanwhile: Callable[[], None] = lambda: None,
        depth: int = 2,
    ) -> Iterator[tuple[Task, Result]]:
        """Each task with its result, as they finish, until none is running and there is no next.

        A task is asked for only when a thread has fewer than `depth`, and after the results so
        far were handed over, so it may depend on them.
        """
        while True:
            self._raise_if_signalled()
            meanwhile()
            self._count_threads()
            while self._sent and len(self._running) < max(depth * self.threads, 1):
                if (task := next_task()) is None:
                    break
                self._submit(task, 0)
            if self._sent and not self._running:
                return
            yield from self._collect()

    def _submit(self, task: Task, deaths: int) -> None:
        future = self._executor.submit(run_task, self._sent, task)
        self._running[future] = task, deaths
        future.add_done_callback(self._finished.put)

    def _collect(self) -> Iterator[tuple[Task, Result]]:
        """What finishes within a short wait."""
        try:
            future = self._finished.get(timeout=0.2)
        except Empty:
            return
        task, deaths = self._running.pop(future)
        if future.cancelled():
            raise McflowError("the Dask scheduler dropped a task; it may have gone away")
        if isinstance(future.exception(), KilledWorker) and deaths < MAX_DEATHS:
            self._submit(task, deaths + 1)  # walltimes and pre-emption count against a task, too
        elif error := future.exception():
            raise McflowError(f"a task failed on the cluster: {error}") from error
        elif isinstance(result := future.result(), McflowError):
            raise result
        else:
            yield task, result

    def _count_threads(self) -> None:
        now = time.monotonic()
        if self.threads and now - self._counted < 1:
            return
        try:
            self.threads, self._counted = self._client.scheduler_info(0)["total_threads"], now
            is_connected = self._client.status == "running"
        except (OSError, KeyError):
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
            self._client.run(this_build)
        except OSError:  # one has just gone
            return
        except Exception as error:  # a worker's arrives as a bare Exception
            raise InputError(f"{who} does not have this mcflow: {error}") from None

    def _send_parcel(self) -> Any:
        self._check_installations()
        if len(self._parcel.content) < SMALL_PARCEL:
            return self._parcel
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # Unlike scattered data, a task's result is made again if its workers are lost.
            return self._client.submit(_unchanged, self._parcel, pure=False)


def _unchanged(parcel: Parcel[Task, Result]) -> Parcel[Task, Result]:
    return parcel
