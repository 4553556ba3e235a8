"""The one way onto Dask: a job's tasks, run with checks, retries, patience and signals."""

import uuid
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, Generic, NamedTuple

from distributed import Client, KilledWorker
from threadpoolctl import threadpool_limits

from mcflow.clusters import Deployment, Local
from mcflow.errors import InputError, McflowError
from mcflow.runner.interrupts import deferred_signals
from mcflow.runner.parcel import Job, Parcel, Result, Task, abandon, run_task, this_build
from mcflow.runner.staff import Staff

SECONDS_A_THREAD = 0.008
"""Tasks lengthen with the cluster, so that the scheduler and the driver see about 125 a second."""
SMALL_PARCEL = 2**15
MAX_DEATHS = 5


@contextmanager
def launched(job: Job[Task, Result], where: Deployment) -> Iterator["Fleet[Task, Result]"]:
    with threadpool_limits(1), where.connect() as client, deferred_signals() as raise_if_signalled:
        fleet = Fleet(client, job, where, raise_if_signalled)
        try:
            yield fleet
        finally:
            fleet.cancel()


class _Running(NamedTuple):
    task: Any
    deaths: int
    key: str


class Fleet(Generic[Task, Result]):
    def __init__(
        self,
        client: Client,
        job: Job[Task, Result],
        where: Deployment,
        raise_if_signalled: Callable[[], None],
    ) -> None:
        self._client, self._staff = client, Staff(client, where.wait)
        self._raise_if_signalled = raise_if_signalled
        self._executor = client.get_executor(pure=False)
        self._parcel: Parcel[Task, Result] = Parcel.of(job, isinstance(where, Local))
        self._sent: Any = None
        self._running: dict[Future[Any], _Running] = {}
        self._finished: SimpleQueue[Future[Any]] = SimpleQueue()
        self._wake_up = client.submit(int, pure=False)  # an adaptive cluster waits for a task

    @property
    def threads(self) -> int:
        return self._staff.threads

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
        key = f"run_task-{uuid.uuid4().hex}"
        future = self._executor.submit(run_task, self._sent, task, key=key)
        self._running[future] = _Running(task, deaths, key)
        future.add_done_callback(self._finished.put)

    def _collect(self) -> Iterator[tuple[Task, Result]]:
        """What finishes within a short wait."""
        try:
            future = self._finished.get(timeout=0.2)
        except Empty:
            return
        if future not in self._running:
            return
        task, deaths, _ = self._running.pop(future)
        if future.cancelled():
            raise McflowError("the Dask scheduler dropped a task; it may have gone away")
        if isinstance(future.exception(), KilledWorker) and deaths < MAX_DEATHS:
            self._submit(task, deaths + 1)  # walltimes and pre-emption count against a task, too
        elif isinstance(future.exception(), KilledWorker):
            raise McflowError("each worker that takes a task dies, as when it runs out of memory")
        elif error := future.exception():
            raise McflowError(f"a task failed on the cluster: {error}") from error
        elif isinstance(result := future.result(), McflowError):
            raise result
        else:
            self._staff.note_progress()
            yield task, result

    def _count_threads(self) -> None:
        self._staff.count()
        if self.threads:
            self._sent = self._sent or self._send_parcel()
        for future, running in list(self._running.items()) if self._staff.stuck else ():
            if running.key in self._staff.stuck:  # Dask would leave it there
                del self._running[future]
                future.cancel()
                self._submit(running.task, running.deaths)

    def cancel(self) -> None:
        if self._running and self._parcel.is_detachable:
            with suppress(OSError):
                self._client.run(abandon, self._parcel.key, on_error="ignore", callback_timeout=1)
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
