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
from typing import Any, Literal, NamedTuple

from distributed import Client
from numpy.typing import ArrayLike

from mcflow.clusters import ClusterFile, Deployment, deployment
from mcflow.conjecture.exact import exact_fdr
from mcflow.conjecture.hunt.audit import AuditClimber, points_for
from mcflow.conjecture.hunt.climb import ExactClimber, GeneralClimber, break_even
from mcflow.conjecture.hunt.dense import smaller
from mcflow.conjecture.hunt.estimates import estimate_ratio, even_ratio
from mcflow.conjecture.hunt.found import Found
from mcflow.conjecture.hunt.problem import MARGIN, MOST_AUDITED, Peak, Problem
from mcflow.conjecture.hunt.question import client_of
from mcflow.errors import InputError, unknown
from mcflow.inputs import defaults
from mcflow.inputs.record import as_list
from mcflow.inputs.types import ProcedureLike
from mcflow.models.factor_blocks import FactorBlocks
from mcflow.models.groups import Groups
from mcflow.models.within import Kind
from mcflow.randomness import stream
from mcflow.runner.fleet import launched
from mcflow.runner.progress import progress_bar
from mcflow.store.growth import refusal
from mcflow.store.journal import Journal, open_journal
from mcflow.sweep.identity import is_same
from mcflow.sweep.lone import LoneProcedure

log = logging.getLogger(__name__)

_FEW = 12


def search(
    m: int | None = None,
    alpha: float = defaults.ALPHA,
    *,
    procedure: ProcedureLike = defaults.PROCEDURE,
    rate: Literal["fdr", "fwer"] = "fdr",
    df: float | None = None,
    sided: Literal["two", "one"] = "two",
    signals: bool | None = None,
    conjecture: Literal["fdr", "simes"] = "fdr",
    within: Kind | None = None,
    max_correlation: float | None = None,
    sigma: ArrayLike | None = None,
    smallest: bool = False,
    dense: bool = False,
    factors: int | None = None,
    blocks: int | None = None,
    seed: int = defaults.SEED,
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
) -> Found:
    """The model in which a procedure's error rate is highest, as far as `seconds` of search find.

    `client`, `workers`, `cluster`, `scheduler`, `wait` and `progress` are as for `run`.

    Args:
        m: The number of tests. `sigma` implies it.
        alpha: The level.
        procedure: A name, a table of a `name` and its options, or your own.
        rate: What is held against alpha.
        df: Gives t tests that share one estimate of the variance.
        sided: Of the tests.
        signals: True for models with at least one, False for none. By default, either.
        conjecture: "simes" is `signals=False`.
        within: Holds Sigma to "nonnegative" correlations, to a balanced "many_to_one" design, or
            to "all_pairs".
        max_correlation: Holds the size of every correlation to this.
        sigma: Holds Sigma to this matrix, so that only the means are searched.
        smallest: Find the least m, up to `m`, that violates.
        dense: With `smallest`, go on to signals that follow the mean of the nulls.
        factors: Search every loading on this many factors.
        blocks: With `factors`, the number of blocks. By default, m.
        seed: Fixes the starts.
        seconds: In all. Those that the `journal` holds for the same problem count, so the same
            call resumes, and more seconds extend.
        journal: A file for the finished starts.
        recompute: The procedure's label, to start again after an edit.
        executor: `client.get_executor()` stands for its client, and any other for this machine.

    Example:
        >>> mcflow.search(2, procedure="holm", rate="fwer", seconds=0.2, workers=1).violates
        False
    """
    keys = {"rate": rate, "df": df, "sided": sided, "signals": signals, "conjecture": conjecture}
    shape = {"smallest": smallest, "factors": factors, "blocks": blocks, "seed": seed}
    held = {"within": within, "max_correlation": max_correlation, "sigma": sigma}
    asked = Problem(m=m, alpha=alpha, procedure=procedure, **keys, **shape, **held)
    lone = LoneProcedure.of(asked.procedure, (asked.m, asked.law, asked.alpha))
    problem = Problem(**dict(asked) | {"procedure": lone.entry})
    if dense and not (smallest and problem.has_ladder):
        raise InputError("dense needs smallest, and the FDR of a step-up procedure on z tests")
    if not 0 < seconds < math.inf:
        raise InputError(f"seconds = {seconds}: should be a positive number")
    client = client or client_of(executor)
    where = deployment(None if executor and client else workers, cluster, scheduler, client, wait)
    with open_journal(journal) as record:
        climbs = _Climbs(problem, lone)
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
    best = _confirmed(problem, history.best, history.starts)
    best = smaller(problem, best) if dense and best.violates else best
    return Found.of(problem, best, history.starts, history.spent)


class Start(NamedTuple):
    number: int
    parent: Groups | None
    seconds: float
    effort: float = math.inf
    bar: float = 0.0


@dataclass(frozen=True)
class _Climbs:
    problem: Problem
    procedure: LoneProcedure

    def check_alike(self) -> None:
        self.procedure.check_alike()

    def __call__(self, start: Start) -> Peak:
        return climb(self.problem, start)


def climb(problem: Problem, start: Start) -> Peak:
    """It ends early after `seconds` on the clock, or `effort` seconds of the processor."""
    deadline, spent = time.monotonic() + start.seconds, time.thread_time() + start.effort

    def has_time() -> bool:
        return time.monotonic() < deadline and time.thread_time() < spent

    rng = stream(problem.seed, "search", start.number)
    return _climber(problem, start)(problem, rng, has_time, start.bar).run(start.parent)


def _climber(problem: Problem, start: Start) -> type[ExactClimber | GeneralClimber | AuditClimber]:
    if problem.is_classic and problem.factors and problem.m > _FEW:
        return GeneralClimber
    if not problem.has_ladder:
        return AuditClimber
    if parent := start.parent:
        signals = parent.spreads[~parent.is_null]
        return (
            ExactClimber if signals.size and not signals.any() and parent.m > _FEW else AuditClimber
        )
    # With few tests, or one-sided ones, noisy signals or none may be worse than any ladder.
    is_open = problem.m <= _FEW or (problem.sided == "one" and problem.m <= MOST_AUDITED)
    return AuditClimber if is_open and (start.number % 2 or problem.m <= 3) else ExactClimber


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
        groups, ratio, error, _ = _peak_of(entry, problem)
        if problem.factors:
            again, se = estimate_ratio(groups, problem.rule, 2**16, problem.seed)
            return abs(again - ratio) < 6 * math.hypot(se, error)
        rates = exact_fdr(groups, problem.alpha, procedure=problem.rule.procedure, tolerance=1e-7)
        return abs(rates.value / problem.alpha - ratio) < 1e-5

    def next_start(self) -> Start | None:
        """The clock starts with the first worker, and not in the queue."""
        is_first = self._began is None
        self._began = self._began or time.monotonic() - self.spent
        left = self._began + self._seconds - time.monotonic()
        if left <= 0 and not is_first:
            return None
        number = next(self._numbers)
        # The surfaces of other procedures have many peaks, so more of their starts are fresh.
        is_fresh = (
            number % 3 == 0
            if self._problem.is_classic and self._problem.m > _FEW
            else number % 4 < 3
        )
        parent = self.best.groups if self.best and number > 2 and not is_fresh else None
        effort = max(1.5 * self._problem.m**0.3, self._seconds / 8)  # no one start may use it all
        bar = self.best.ratio if self.best else 0.0
        return Start(number, parent, left, effort, min(bar, 1) if self._problem.smallest else bar)

    def add(self, start: Start, peak: Peak) -> None:
        assert self._began is not None
        self.starts, self.spent = self.starts + 1, time.monotonic() - self._began
        found = {
            "blocks": peak.groups.tables(),
            "ratio": peak.ratio,
            "error": peak.error,
            "exact": peak.is_exact,
        }
        self._journal.append(
            self._heading | {"start": start.number, "seconds": self.spent, **found}
        )
        if self.best is None or _merit(self._problem, peak) > _merit(self._problem, self.best):
            self.best = peak
            log.info("%.0f s: ratio = %.6f at m = %d", self.spent, peak.ratio, peak.groups.m)


def _peak_of(entry: dict[str, Any], problem: Problem) -> Peak:
    groups = FactorBlocks(blocks=entry["blocks"], sided=problem.sided, df=problem.df).groups
    return Peak(groups, entry["ratio"], entry["error"], entry.get("exact", problem.factors is None))


def _merit(problem: Problem, peak: Peak) -> tuple[float, ...]:
    if not problem.smallest:
        return (
            peak.ratio
            - peak.error
            - problem.penalty(peak.groups)
            - MARGIN / 10 * len(peak.groups.sizes),
        )
    if peak.ratio > 1 + MARGIN and peak.violates:
        return 1, -peak.groups.m, -len(peak.groups.sizes), peak.ratio
    has_gain = problem.has_ladder and peak.groups.m0 < peak.groups.m
    return 0, -break_even(peak.groups, peak.ratio) if has_gain else -math.inf, peak.ratio


def _confirmed(problem: Problem, best: Peak, starts: int) -> Peak:
    """The best of many estimates is biased upwards, so it is measured again."""
    if best.is_exact:
        return best
    groups, seed = best.groups, int(stream(problem.seed, "confirm", starts).integers(2**62))
    if problem.is_classic and problem.m > _FEW:
        replicates = 2**24 // max(problem.blocks or 0, 4) ** 2
        return Peak(groups, *estimate_ratio(groups, problem.rule, replicates, seed), False)
    points = points_for(groups.m, 2**19)
    return Peak(groups, *even_ratio(groups, problem.rule, problem.rate, points, 32, seed), False)
