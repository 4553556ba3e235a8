"""The search for the worst model: many starts, run in parallel and recorded as they end."""

import itertools
import logging
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mcflow.conjecture.climb import MARGIN, Peak, Problem, break_even, climb
from mcflow.conjecture.estimates import estimate_ratio, model_table
from mcflow.conjecture.journal import open_journal
from mcflow.conjecture.tasks import results_of
from mcflow.errors import InputError
from mcflow.models.factor_blocks import FactorBlocks
from mcflow.randomness import stream

log = logging.getLogger(__name__)

_STANDARD_ERRORS = 4


@dataclass(frozen=True)
class Found:
    m: int
    ratio: float
    """FDR / alpha."""
    error: float
    """Of the ratio: a bound if `exact`, else the standard error on fresh random numbers."""
    exact: bool
    violates: bool
    """Whether the ratio exceeds 1 by more than its error, or by four standard errors."""
    blocks: list[dict[str, Any]]
    spec: dict[str, Any]
    starts: int
    seconds: float


def search(
    m: int,
    alpha: float = 0.05,
    *,
    seconds: float = 60.0,
    journal: str | Path | None = None,
    executor: Executor | None = None,
    workers: int = 1,
    **options: Any,
) -> Found:
    """The model of greatest FDR / alpha that `seconds` of search find; `options` are the fields
    of `Problem`.

    The seconds that the `journal` already holds for the same problem count, so the same call
    resumes, and more seconds extend. `workers` starts run at once on the `executor`.
    """
    problem = Problem(m=m, alpha=alpha, **options)
    if not 0 < seconds < math.inf:
        raise InputError(f"seconds = {seconds}: should be a positive number")
    with open_journal(journal) as record:
        earlier = [entry for entry in record.entries if entry.get("search") == problem.settings]
        peaks = [_peak_of(entry, problem) for entry in earlier]
        spent = max((entry["seconds"] for entry in earlier), default=0.0)
        began = time.monotonic() - spent
        best = max(peaks, key=partial(_merit, problem), default=None)

        def jobs() -> Iterator[Callable[[], tuple[int, Peak]]]:
            first = max((entry["start"] for entry in earlier), default=-1) + 1
            for start in itertools.count(first):
                left = began + seconds - time.monotonic()
                if left <= 0 and (start > first or earlier):
                    return
                parent = best.groups if best and start > 2 and start % 3 else None
                effort = max(1.5 * m**0.3, seconds / 8)  # no one start may use it all
                yield partial(_numbered_climb, problem, start, parent, left, effort)

        for start, peak in results_of(jobs(), executor, workers):
            spent = time.monotonic() - began
            peaks.append(peak)
            found = {"blocks": peak.groups.tables(), "ratio": peak.ratio, "error": peak.error}
            record.append({"search": problem.settings, "start": start, "seconds": spent, **found})
            if best is None or _merit(problem, peak) > _merit(problem, best):
                best = peak
                log.info("%.0f s: FDR / alpha = %.6f at m = %d", spent, peak.ratio, peak.groups.m)
    assert best is not None
    return _report(problem, best, len(peaks), spent)


def _numbered_climb(problem: Problem, start: int, *rest: Any) -> tuple[int, Peak]:
    return start, climb(problem, start, *rest)


def _peak_of(entry: dict[str, Any], problem: Problem) -> Peak:
    groups = FactorBlocks(blocks=entry["blocks"], sided=problem.sided).groups
    return Peak(groups, entry["ratio"], entry["error"])


def _merit(problem: Problem, peak: Peak) -> tuple[float, ...]:
    if not problem.smallest:
        return (peak.ratio - peak.error - MARGIN / 10 * len(peak.groups.sizes),)
    if peak.ratio > 1 + MARGIN:
        return 1, -peak.groups.m, -len(peak.groups.sizes), peak.ratio
    return 0, -break_even(peak.groups, peak.ratio), peak.ratio


def _report(problem: Problem, best: Peak, starts: int, seconds: float) -> Found:
    groups, ratio, error = best
    is_exact = problem.factors is None
    if not is_exact:  # the best of many estimates is biased upwards
        rng = stream(problem.seed, "confirm", starts)
        replicates = 2**24 // max(problem.blocks or 0, 4) ** 2
        ratio, error, _ = estimate_ratio(groups, problem.rule, replicates, rng)
    violates = ratio - 1 > error * (1 if is_exact else _STANDARD_ERRORS)
    spec = problem.spec(model_table(groups))
    return Found(groups.m, ratio, error, is_exact, violates, groups.tables(), spec, starts, seconds)
