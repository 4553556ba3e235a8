"""Running jobs here, or on any executor, such as that of a Dask client."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import TypeVar

T = TypeVar("T")


def results_of(
    jobs: Iterable[Callable[[], T]], executor: Executor | None, window: int
) -> Iterator[T]:
    """Results as they finish. A job is taken only when fewer than `window` are running, and
    after the results so far were handed over, so it may depend on them."""
    if executor is None:
        yield from (job() for job in jobs)
        return
    running: set[Future[T]] = set()
    try:
        for job in jobs:
            running.add(executor.submit(job))
            if len(running) >= window:
                finished, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in finished)
        while running:
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in finished)
    finally:
        for future in running:
            future.cancel()
