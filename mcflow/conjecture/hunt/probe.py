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

from mcflow.clusters import ClusterFile, Deployment, deployment
from mcflow.conjecture.hunt.question import Question, client_of
from mcflow.cube.opening import StorePath
from mcflow.cube.queries import probes
from mcflow.inputs import defaults
from mcflow.inputs.record import as_list
from mcflow.models.candidates import Candidate
from mcflow.runner.driver import carry_out
from mcflow.store.growth import Edits
from mcflow.store.location import Location
from mcflow.sweep.probe import Probe


@dataclass(frozen=True)
class Probed:
    cube: xr.Dataset
    """On the dimension `candidate`; `mcflow.open` gives the same from the store."""
    leader: dict[str, Any]
    """The spec of the confirmed candidate with the highest lower limit."""

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each candidate, with FDR / alpha from the last `stage` that it reached."""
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
    procedure: object = defaults.PROCEDURE,
    sided: Literal["two", "one"] = "two",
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
    """Look for FDR > alpha among random models. It runs where `mcflow.run` would.

    The same call on the same `store` resumes; more `candidates`, `leaders` or `replicates` extend.
    """
    question = Question(
        conjecture=conjecture, alpha=alpha, procedure=procedure, sided=sided, seed=seed
    )
    given = {"families": families, "m": m, "block_m": block_m}
    keys = {"conjecture": conjecture, "level": question.alpha, "sided": sided}
    first = Candidate(**keys, **{key: value for key, value in given.items() if value is not None})
    model = {"kind": "candidate", "candidates": candidates, **keys}
    spec = question.spec(model | {key: list(getattr(first, key)) for key in given})
    sweep = Probe.load(spec, replicates=replicates, leaders=leaders)
    client = client or client_of(executor)
    where = deployment(None if executor and client else workers, cluster, scheduler, client, wait)
    cube = carry_out(sweep, store, where, Edits(as_list(recompute)), progress)
    leader = sweep.grid.model(probes.leader(cube))
    assert isinstance(leader, Candidate)
    return Probed(cube, question.spec(leader.table()))
