"""What every benchmark shares."""

import sys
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


def run_sections(*sections: Callable[[], None]) -> None:
    """Run those named on the command line, or all."""
    for section in sections:
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            section()
