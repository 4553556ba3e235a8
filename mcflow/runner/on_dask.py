"""Tasks on a Dask cluster, with checks of its workers, retries and patience."""

import asyncio
import warnings
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Generic, NamedTuple

import distributed
from distributed import Client, KilledWorker

from mcflow.errors import InputError, McflowError
from mcflow.runner.parcel import Parcel, Result, Task, abandon, run_task, this_build
from mcflow.runner.staff import Staff

SMALL_PARCEL = 2**15
MAX_DEATHS = 5


class _Running(NamedTuple):
    task: Any
    deaths: int
    future: distributed.Future


class OnDask(Generic[Task, Result]):
    def __init__(self, parcel: Parcel[Task, Result], client: Client, patience: float) -> None:
        self._parcel, self._client, self._staff = parcel, client, Staff(client, patience)
        self._sent: Any = None
        self._running: dict[Future[Any], _Running] = {}
        self._finished: SimpleQueue[Future[Any]] = SimpleQueue()
        self._wake_up = client.submit(int, pure=False)  # an adaptive cluster waits for a task

    def count_threads(self) -> int | None:
        self._staff.count()
        if self._staff.threads:
            self._sent = self._sent or self._send_parcel()
        for outcome, running in list(self._running.items()) if self._staff.stuck else ():
            if running.future.key in self._staff.stuck:  # Dask would leave it there
                del self._running[outcome]
                running.future.cancel()
                self.submit(running.task, running.deaths)
        return self._staff.threads if self._sent else None

    def submit(self, task: Task, deaths: int = 0) -> None:
        future = self._client.submit(run_task, self._sent, task, pure=False)
        loop: Any = self._client.loop
        outcome = asyncio.run_coroutine_threadsafe(_fetched(future), loop.asyncio_loop)
        self._running[outcome] = _Running(task, deaths, future)
        outcome.add_done_callback(self._finished.put)

    def collect(self, seconds: float) -> tuple[Task, Result | McflowError] | None:
        try:
            outcome = self._finished.get(timeout=seconds)
        except Empty:
            return None
        if outcome not in self._running:
            return None
        task, deaths, future = self._running.pop(outcome)
        if outcome.cancelled() or future.cancelled():
            raise McflowError("the Dask scheduler dropped a task; it may have gone away")
        if isinstance(result := outcome.result(), KilledWorker) and deaths < MAX_DEATHS:
            self.submit(task, deaths + 1)  # walltimes and pre-emption count against a task, too
            return None
        if isinstance(result, KilledWorker):
            raise McflowError("each worker that takes a task dies, as when it runs out of memory")
        if isinstance(result, Exception) and not isinstance(result, McflowError):
            raise McflowError(f"a task failed on the cluster: {result}") from result
        self._staff.note_progress()
        return task, result

    def cancel(self) -> None:
        with suppress(OSError):
            if self._running and self._parcel.is_detachable:
                self._client.run(abandon, self._parcel.key, on_error="ignore", callback_timeout=1)
            self._client.cancel([running.future for running in self._running.values()])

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


async def _fetched(future: distributed.Future) -> Any:
    """The result or the error. Dask's own executor prints a traceback, and never answers, if a
    finished task is cancelled or lost while its result is on the way."""
    try:
        return await future
    except Exception as error:
        return error


def _unchanged(parcel: Parcel[Task, Result]) -> Parcel[Task, Result]:
    return parcel
