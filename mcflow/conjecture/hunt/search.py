"""The search for the worst model: many starts, run in parallel and recorded as they end."""

import itertools
import logging
import math
import time
from collections.abc import Collection
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Client

from mcflow.clusters import ClusterFile, Deployment, deployment
from mcflow.conjecture.exact import exact_fdr
from mcflow.conjecture.hunt.climb import MARGIN, Peak, Problem, break_even, climb
from mcflow.conjecture.hunt.estimates import estimate_ratio
from mcflow.conjecture.hunt.question import client_of
from mcflow.errors import InputError, unknown
from mcflow.inputs import defaults
from mcflow.inputs.record import as_list
from mcflow.models.factor_blocks import FactorBlocks
from mcflow.models.groups import Groups
from mcflow.randomness import stream
from mcflow.runner.fleet import launched
from mcflow.runner.progress import progress_bar
from mcflow.store.growth import refusal
from mcflow.store.journal import Journal, open_journal
from mcflow.sweep.identity import is_same
from mcflow.sweep.lone import LoneProcedure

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
    alpha: float = defaults.ALPHA,
    *,
    seconds: float = defaults.SEARCH_SECONDS,
    journal: str | Path | None = None,
    recompute: Collection[str] = (),
    client: Client | Deployment | None = None,
    workers: int | None = None,
    cluster: ClusterFile | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    wait: float | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Found:
    """The model of greatest FDR / alpha that `seconds` of search find; `options` are the fields
    of `Problem`. It runs where `mcflow.run` would.

    The seconds that the `journal` already holds for the same problem count, so the same call
    resumes, and more seconds extend. `recompute` names the procedure, to start again after an edit.
    """
    asked = Problem(m=m, alpha=alpha, **options)
    procedure = LoneProcedure.of(asked.procedure, (asked.m, asked.law, asked.alpha))
    problem = Problem(**dict(asked) | {"procedure": procedure.entry})
    if not 0 < seconds < math.inf:
        raise InputError(f"seconds = {seconds}: should be a positive number")
    client = client or client_of(executor)
    where = deployment(None if executor and client else workers, cluster, scheduler, client, wait)
    with open_journal(journal) as record:
        climbs = _Climbs(problem, procedure)
        history = _History(climbs, record, seconds, as_list(recompute))
        if history.spent < seconds:
            with (
                launched(climbs, where) as fleet,
                progress_bar("Search", "s", history.spent, seconds, progress) as bar,
            ):
                for start, peak in fleet.results(history.next_start, depth=1):
                    history.add(start, peak)
                    bar.update(min(history.spent, seconds) - bar.n)
    assert history.best is not None
    return _report(problem, history.best, history.starts, history.spent)


class _Start(NamedTuple):
    number: int
    parent: Groups | None
    seconds: float
    effort: float


@dataclass(frozen=True)
class _Climbs:
    problem: Problem
    procedure: LoneProcedure

    def check_alike(self) -> None:
        self.procedure.check_alike()

    def __call__(self, start: _Start) -> Peak:
        return climb(self.problem, *start)


class _History:
    """The starts of one problem, in this sitting and in those that the journal holds."""

    def __init__(
        self, climbs: _Climbs, journal: Journal, seconds: float, recompute: list[str]
    ) -> None:
        self._problem, self._journal, self._seconds = climbs.problem, journal, seconds
        self._heading: dict[str, Any] = {
            "search": self._problem.settings,
            "procedure": climbs.procedure.identity,
        }
        earlier = self._earlier(recompute)
        peaks = (_peak_of(entry, self._problem) for entry in earlier)
        self.best = max(peaks, key=partial(_merit, self._problem), default=None)
        self.starts, self.spent = len(earlier), max((e["seconds"] for e in earlier), default=0.0)
        self._numbers = itertools.count(max((entry["start"] for entry in earlier), default=-1) + 1)
        self._began: float | None = None

    def _earlier(self, recompute: list[str]) -> list[dict[str, Any]]:
        label = self._problem.settings["procedure"]
        entries: list[dict[str, Any]] = []
        for name in set(recompute) - {label}:
            raise unknown("label to recompute", name, [label])
        for entry in self._journal.entries:
            if entry.get("search") == self._problem.settings:
                entries = [*entries, entry] if "start" in entry else []
        if not entries:
            return entries
        is_changed = not self._is_of_this_procedure(entries[-1])
        if recompute and (is_changed or entries[-1]["seconds"] >= self._seconds):
            self._journal.append(self._heading)  # with no start, it sets the earlier ones aside
            return []
        if is_changed:
            raise refusal("procedure", f"its own code for '{label}'", "another", "recompute", label)
        return entries

    def _is_of_this_procedure(self, entry: dict[str, Any]) -> bool:
        problem, identity = self._problem, self._heading["procedure"]
        if "procedure" in entry:
            return is_same(entry["procedure"], identity)
        if "code" not in identity:
            return True
        # Format 1 has only the name, so a value is found again.
        groups, ratio, error = _peak_of(entry, problem)
        if problem.factors:
            again, se = estimate_ratio(groups, problem.rule, 2**16, problem.seed)
            return abs(again - ratio) < 6 * math.hypot(se, error)
        rates = exact_fdr(groups, problem.alpha, procedure=problem.rule.procedure, tolerance=1e-7)
        return abs(rates.value / problem.alpha - ratio) < 1e-5

    def next_start(self) -> _Start | None:
        """The clock starts with the first worker, and not in the queue."""
        is_first = self._began is None
        self._began = self._began or time.monotonic() - self.spent
        left = self._began + self._seconds - time.monotonic()
        if left <= 0 and not is_first:
            return None
        number = next(self._numbers)
        parent = self.best.groups if self.best and number > 2 and number % 3 else None
        effort = max(1.5 * self._problem.m**0.3, self._seconds / 8)  # no one start may use it all
        return _Start(number, parent, left, effort)

    def add(self, start: _Start, peak: Peak) -> None:
        assert self._began is not None
        self.starts, self.spent = self.starts + 1, time.monotonic() - self._began
        found = {"blocks": peak.groups.tables(), "ratio": peak.ratio, "error": peak.error}
        self._journal.append(
            self._heading | {"start": start.number, "seconds": self.spent, **found}
        )
        if self.best is None or _merit(self._problem, peak) > _merit(self._problem, self.best):
            self.best = peak
            log.info("%.0f s: FDR / alpha = %.6f at m = %d", self.spent, peak.ratio, peak.groups.m)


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
        seed = int(stream(problem.seed, "confirm", starts).integers(2**62))
        replicates = 2**24 // max(problem.blocks or 0, 4) ** 2
        ratio, error = estimate_ratio(groups, problem.rule, replicates, seed)
    violates = ratio - 1 > error * (1 if is_exact else _STANDARD_ERRORS)
    spec = problem.spec(groups.model_table())
    return Found(groups.m, ratio, error, is_exact, violates, groups.tables(), spec, starts, seconds)
