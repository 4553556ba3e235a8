"""What every benchmark shares."""

import time
from collections.abc import Callable


def best_time(job: Callable[[], object], repeats: int = 3) -> float:
    """The least wall time, in seconds, of several runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)
