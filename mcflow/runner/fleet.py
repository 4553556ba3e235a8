"""The one way to run a job's tasks: as many at a time as there are threads, until a signal."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Generic, Protocol

from threadpoolctl import threadpool_limits

from mcflow.clusters import Deployment, Local
from mcflow.errors import McflowError
from mcflow.runner.interrupts import deferred_signals
from mcflow.runner.on_dask import OnDask
from mcflow.runner.on_threads import OnThreads
from mcflow.runner.parcel import Job, Parcel, Result, Result_co, Task

SECONDS_A_THREAD = 0.008
"""Tasks lengthen with the cluster, so that the scheduler and the driver see about 125 a second."""
_LOOK_UP_SECONDS = 0.2


class Crew(Protocol[Task, Result_co]):
    """Those who do the tasks."""

    def count_threads(self) -> int | None:
        """None until there has been one."""

    def submit(self, task: Task) -> None: ...

    def collect(self, seconds: float) -> tuple[Task, Result_co | McflowError] | None:
        """A task that finishes within this time."""

    def cancel(self) -> None: ...


@contextmanager
def launched(job: Job[Task, Result], where: Deployment) -> Iterator["Fleet[Task, Result]"]:
    with threadpool_limits(1), ExitStack() as stack:
        crew: Crew[Task, Result]
        if isinstance(where, Local) and not where.processes:
            crew = OnThreads(Parcel.of(job), where.workers)
        else:
            parcel = Parcel.of(job, is_detachable=isinstance(where, Local))
            crew = OnDask[Task, Result](parcel, stack.enter_context(where.connect()), where.wait)
        raise_if_signalled = stack.enter_context(deferred_signals())
        stack.callback(crew.cancel)
        yield Fleet(crew, raise_if_signalled)


class Fleet(Generic[Task, Result]):
    def __init__(self, crew: Crew[Task, Result], raise_if_signalled: Callable[[], None]) -> None:
        self._crew, self._raise_if_signalled = crew, raise_if_signalled
        self._running = self.threads = 0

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
            if (threads := self._crew.count_threads()) is not None:
                self.threads = threads
                while self._running < max(depth * threads, 1) and (task := next_task()) is not None:
                    self._crew.submit(task)
                    self._running += 1
                if not self._running:
                    return
            if finished := self._crew.collect(_LOOK_UP_SECONDS):
                self._running -= 1
                if isinstance(result := finished[1], McflowError):
                    raise result
                yield finished[0], result
