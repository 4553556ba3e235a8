"""The probe: a sweep over random models, and what it found."""

from collections.abc import Collection, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import pandas as pd
import tomli_w
import xarray as xr
from distributed import Client
from numpy.typing import ArrayLike

from mcflow.clusters import ClusterFile, Deployment, deployment
from mcflow.conjecture.hunt.question import Question, client_of
from mcflow.covariance.dense import check_dense_size
from mcflow.cube.opening import StorePath
from mcflow.cube.queries import probes
from mcflow.inputs import defaults
from mcflow.inputs.record import as_list
from mcflow.inputs.types import ProcedureLike
from mcflow.models.candidates import Candidate
from mcflow.models.within import Kind
from mcflow.runner.driver import carry_out
from mcflow.store.growth import Edits
from mcflow.store.location import Location
from mcflow.sweep.probe import Probe


@dataclass(frozen=True)
class Probed:
    """What `probe` returns."""

    cube: xr.Dataset
    """On the dimension `candidate`; `mcflow.open` gives the same from the store."""
    leader: dict[str, Any]
    """The spec of the confirmed candidate with the highest lower limit."""

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each candidate, with its ratio from the last `stage` that it reached."""
        return probes.candidates(self.cube)

    @property
    def violations(self) -> int:
        """Leaders whose ratio exceeds 1 on fresh random numbers, allowing for their number."""
        return probes.violations(self.cube)

    @property
    def ceiling(self) -> float:
        """No candidate's ratio is above this, allowing for their number."""
        return probes.ceiling(self.cube)

    @property
    def verdict(self) -> str:
        """What was found, and what could have been missed."""
        return probes.verdict(self.cube)

    def save_beside(self, store: StorePath) -> None:
        """Write candidates.csv and leader.toml into the store's folder."""
        with (location := Location(store)).reporting("write to"):
            location.write("candidates.csv", self.table.to_csv(index=False).encode())
            location.write("leader.toml", tomli_w.dumps(self.leader).encode())


def probe(
    store: StorePath | None = None,
    *,
    conjecture: Literal["fdr", "simes"] = "fdr",
    alpha: float = defaults.ALPHA,
    procedure: ProcedureLike = defaults.PROCEDURE,
    sided: Literal["two", "one"] = "two",
    rate: Literal["fdr", "fwer"] = "fdr",
    df: float | None = None,
    signals: bool | None = None,
    within: Kind | None = None,
    max_correlation: float | None = None,
    sigma: ArrayLike | None = None,
    seed: int = defaults.SEED,
    candidates: int = defaults.CANDIDATES,
    replicates: int = defaults.SCREEN_REPLICATES,
    leaders: int = defaults.LEADERS,
    families: str | Sequence[str] | None = None,
    m: int | Sequence[int] | None = None,
    block_m: int | Sequence[int] | None = None,
    recompute: Collection[str] = (),
    client: Client | Deployment | None = None,
    workers: int | None = None,
    cluster: ClusterFile | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    wait: float | None = None,
    progress: bool | None = None,
) -> Probed:
    """Try many random models, for one in which a procedure's error rate exceeds alpha.

    The question is put as for `search`, by `procedure`, `alpha`, `rate`, `sided`, `df`, `signals`,
    `conjecture`, `within`, `max_correlation` and `sigma`.
    `client`, `workers`, `cluster`, `scheduler`, `wait` and `progress` are as for `run`.

    Args:
        store: A folder or URL. The same call resumes there; more `candidates`, `leaders` or
            `replicates` extend it.
        seed: Fixes the models and the noise.
        candidates: How many models to draw.
        replicates: For each of them, in the first of four stages.
        leaders: How many of them reach the last stage.
        families: The random families to draw from. The default is all.
        m: The sizes of dense models.
        block_m: The sizes of block models.
        recompute: The procedure's label, to start again after an edit.
        executor: `client.get_executor()` stands for its client, and any other for this machine.

    Example:
        >>> mcflow.probe(procedure="by", candidates=4, leaders=1, m=3, families="lkj").violations
        0
    """
    held = {"df": df, "within": within, "max_correlation": max_correlation}
    asked = {"conjecture": conjecture, "alpha": alpha, "procedure": procedure, "sided": sided}
    question = Question(**asked, **held, rate=rate, signals=signals, sigma=sigma, seed=seed)
    model = _candidates(question, {"families": families, "m": m, "block_m": block_m})
    spec = question.spec(model | {"kind": "candidate", "candidates": candidates})
    sweep = Probe.load(spec, replicates=replicates, leaders=leaders, rate=rate)
    client = client or client_of(executor)
    where = deployment(None if executor and client else workers, cluster, scheduler, client, wait)
    cube = carry_out(sweep, store, where, Edits(as_list(recompute)), progress)
    leader = sweep.grid.model(probes.leader(cube))
    assert isinstance(leader, Candidate)
    return Probed(cube, question.spec(leader.table(not question.steps_up)))


def _candidates(question: Question, given: dict[str, Any]) -> dict[str, Any]:
    """The keys of the model. Only z tests by a step-up procedure can have blocks of any size."""
    keys = {name: getattr(question, name) for name in ("conjecture", "sided", "df", "within")}
    keys |= {"level": question.alpha, "max_correlation": question.max_correlation}
    is_first_conjecture = question.steps_up and question.rate == "fdr" and not question.held_to
    keys["null_share"] = 0.25 if question.has_signals is None and not is_first_conjecture else None
    sizes: dict[str, Any] = {} if question.steps_up else {"block_m": (20, 100)}
    if question.sigma is not None:
        keys["covariance"], sizes["m"] = question.sigma, len(question.sigma)
    elif question.within == "all_pairs":
        sizes["m"] = 3, 6, 10, 21, 45
    keys = {key: value for key, value in keys.items() if value is not None}
    first = Candidate(**keys, **sizes | {key: x for key, x in given.items() if x is not None})
    has_blocks = "random_blocks" in first.families and first.outline_of(0).family in first.families
    for size in (*first.m, *first.block_m * has_blocks):
        question.check_size(size)
        if not question.steps_up:
            check_dense_size(size)
    return keys | {key: list(getattr(first, key)) for key in given}
