"""Tasks on threads of this process, which need no scheduler and open no port."""

import threading
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Generic

from mcflow.errors import McflowError
from mcflow.runner.parcel import TASK_THREAD, Parcel, Result, Task, run_task


class OnThreads(Generic[Task, Result]):
    """A thread cannot be stopped, and an executor waits for its own. These may be left behind."""

    def __init__(self, parcel: Parcel[Task, Result], count: int) -> None:
        self._parcel, self._count, self._unfinished = parcel, count, 0
        self._threads: list[threading.Thread] = []
        self._waiting: SimpleQueue[Task | None] = SimpleQueue()
        self._finished: SimpleQueue[tuple[Task, Result | McflowError]] = SimpleQueue()
        self._is_cancelled = False

    def count_threads(self) -> int:
        return self._count

    def submit(self, task: Task) -> None:
        self._unfinished += 1
        self._waiting.put(task)
        if len(self._threads) < min(self._unfinished, self._count):
            self._threads.append(threading.Thread(target=self._work, name=TASK_THREAD, daemon=True))
            self._threads[-1].start()

    def collect(self, seconds: float) -> tuple[Task, Result | McflowError] | None:
        with suppress(Empty):
            finished = self._finished.get(timeout=seconds)
            self._unfinished -= 1
            return finished
        return None

    def cancel(self) -> None:
        self._is_cancelled = True
        for _ in self._threads:
            self._waiting.put(None)
        for thread in () if self._unfinished else self._threads:
            thread.join()

    def _work(self) -> None:
        while (task := self._waiting.get()) is not None and not self._is_cancelled:
            self._finished.put((task, run_task(self._parcel, task)))
