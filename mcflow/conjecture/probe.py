"""The probe: screen many random models, race the contenders, confirm the leaders afresh."""

import logging
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import special

from mcflow.conjecture.candidates import Population
from mcflow.conjecture.estimates import estimate_ratio, model_table
from mcflow.conjecture.journal import Journal, open_journal
from mcflow.conjecture.tasks import results_of
from mcflow.errors import InputError
from mcflow.randomness import stream
from mcflow.record import Count

log = logging.getLogger(__name__)

RISK = 0.001
"""The chance that a verdict's violation is false; also that its ceiling is."""
STAGES = {"screen": 1, "race": 4, "final": 16, "confirm": 128}
"""Each stage's multiple of `replicates`. Every stage has its own random numbers."""
_KEPT = 10
"""One in this many goes on to the next stage."""
_REPLICATES_PER_TASK = 2**21


class Design(Population):
    replicates: Annotated[Count, Field(ge=4096, le=2**20)] = 8192
    """For each candidate in the screen."""
    candidates: Annotated[Count, Field(le=10**7)] = 1000
    leaders: Count = 10


@dataclass(frozen=True)
class Probed:
    table: pd.DataFrame
    """A row for each candidate, with FDR / alpha from the last `stage` that it reached."""
    violations: int
    """Leaders whose ratio exceeds 1 on fresh random numbers, allowing for their number."""
    ceiling: float
    """No candidate's ratio is above this, allowing for their number."""
    leader: dict[str, Any]
    """The spec of the confirmed candidate with the highest lower limit."""

    @property
    def verdict(self) -> str:
        top = self.table.nlargest(1, "lower").iloc[0]
        leaders = self.table["lower"].count()
        leader = (
            f"FDR / alpha = {top['ratio']:.5f} +- {top['se']:.5f}"
            f" (candidate {top['candidate']}, {top['family']}, m = {top['m']})"
        )
        if self.violations:
            found = f"{self.violations} of {leaders} leaders violate. The clearest has {leader}."
        else:
            found = f"No violation confirmed. The leader has {leader}."
        return (
            f"{found} None of the {len(self.table):,} candidates has a ratio above"
            f" {self.ceiling:.5f}; a smaller excess could have been missed, and so could any model"
            f" that was not drawn. Each claim has {1 - RISK:.1%} confidence."
        )


def probe(
    store: str | Path | None = None,
    *,
    executor: Executor | None = None,
    workers: int = 1,
    **options: Any,
) -> Probed:
    """Look for FDR > alpha among random models; `options` are the fields of `Design`.

    The same call on the same `store`, a folder, resumes; more `candidates` or `leaders` extend.
    """
    design = Design(**options)
    if store is not None:
        Path(store).mkdir(parents=True, exist_ok=True)
    with open_journal(store and Path(store) / "journal.jsonl") as journal:
        _check_same_design(journal, design)
        run = partial(_stage, design, journal, executor, 2 * workers)
        table = run("screen", range(design.candidates))
        entrants = design.candidates
        for stage in ("race", "final"):
            entrants = max(entrants // _KEPT, design.leaders)
            contenders = table[table["upper"] > 1].nlargest(entrants, "upper")
            table = _updated(table, run(stage, contenders.index.tolist()))
        leaders = table["ratio"].nlargest(design.leaders)
        confirmed = run("confirm", leaders.index.tolist())
    # The leaders were chosen before these numbers were drawn, so only they need allowing for.
    confirmed["lower"] = confirmed["ratio"] - _margin(confirmed, len(confirmed))
    table = _updated(table.assign(lower=np.nan), confirmed)
    leader = design.candidate(int(confirmed["lower"].nlargest(1).index[0])).model
    return Probed(
        table.drop(columns="observations").reset_index(),
        int((confirmed["lower"] > 1).sum()),
        float(table["upper"].max()),
        design.spec(model_table(leader)),
    )


def _check_same_design(journal: Journal, design: Design) -> None:
    settings = {k: v for k, v in design.settings.items() if k not in ("candidates", "leaders")}
    if not journal.entries:
        journal.append(settings)
    for key, value in settings.items():
        if (held := journal.entries[0].get(key)) != value:
            raise InputError(f"the store holds a probe with {key} = {held}, not {value}")


def _margin(table: pd.DataFrame, claims: int) -> "pd.Series[float]":
    return -special.stdtrit(table["observations"] - 1, RISK / claims) * table["se"]


def _updated(table: pd.DataFrame, later: pd.DataFrame) -> pd.DataFrame:
    if later.empty:
        return table
    merged = pd.concat([table.drop(later.index), later]).sort_index()
    return merged.assign(upper=np.minimum(merged["upper"], table["upper"]))


def _stage(
    design: Design,
    journal: Journal,
    executor: Executor | None,
    window: int,
    stage: str,
    numbers: Sequence[int],
) -> pd.DataFrame:
    def recorded() -> dict[int, dict[str, Any]]:
        entries = (entry for entry in journal.entries[1:] if entry["stage"] == stage)
        return {row["candidate"]: row for entry in entries for row in entry["rows"]}

    due = sorted(set(numbers) - recorded().keys())
    replicates = design.replicates * STAGES[stage]
    log.info("%s: %d candidates, %d replicates each", stage, len(numbers), replicates)
    size = max(min(_REPLICATES_PER_TASK // replicates, len(due) // window), 1)
    jobs = (partial(_rows, design, stage, due[i : i + size]) for i in range(0, len(due), size))
    for rows in results_of(jobs, executor, window):
        journal.append({"stage": stage, "rows": rows})
    if len(numbers) == 0:
        return pd.DataFrame()
    known = recorded()
    table = pd.DataFrame([known[n] for n in numbers]).set_index("candidate").assign(stage=stage)
    return table.assign(upper=table["ratio"] + _margin(table, design.candidates * len(STAGES)))


def _rows(design: Design, stage: str, numbers: list[int]) -> list[dict[str, Any]]:
    rows = []
    for number in numbers:
        family, shape, model = design.candidate(number)
        rng = stream(design.seed, f"probe/{stage}", number)
        found = estimate_ratio(model, design.rule, design.replicates * STAGES[stage], rng)
        ((key, value),) = shape.items()
        described = {"family": family, "shape": f"{key}={value}", "m": model.m, "m0": model.m0}
        rows.append({"candidate": number, **described, **found._asdict()})
    return rows
