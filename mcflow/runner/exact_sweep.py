"""A sweep's cells by the exact engine, in place of simulation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from distributed import Client

from mcflow.clusters import ClusterFile, Deployment, deployment
from mcflow.conjecture import exact
from mcflow.conjecture.bounds import BOUNDS
from mcflow.conjecture.exact.limit import limit_fdr
from mcflow.contracts import Rule
from mcflow.errors import InputError
from mcflow.inputs import defaults
from mcflow.models.groups import Groups
from mcflow.plugins.fingerprint import fingerprint
from mcflow.runner.driver import Simulation
from mcflow.runner.kept import run_all
from mcflow.sweep.identity import identify
from mcflow.sweep.spec import Spec, Sweep


def exact_table(
    spec: Spec,
    *,
    tolerance: float = defaults.TOLERANCE,
    limit: bool = False,
    bounds: bool = False,
    client: Client | Deployment | None = None,
    workers: int | None = None,
    cluster: ClusterFile | None = None,
    scheduler: str | None = None,
    wait: float | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """The FDR, FWER and power of each cell of a spec, computed and not simulated.

    An interrupted call resumes.
    `client`, `workers`, `cluster`, `scheduler`, `wait` and `progress` are as for `run`.

    Args:
        spec: As for `run`. Its models must be ones that `exact_fdr` takes.
        tolerance: The error allowed, relative to alpha m0 / m.
        limit: Add BH's FDR in the limit of large m.
        bounds: Add every proved bound on BH's FDR.

    Example:
        >>> table = mcflow.exact_table({"model": {"m": 10, "m0": [5, 8], "effect": 2}})
        >>> table["fdr"].round(8).tolist()
        [0.025, 0.04]
    """
    if (sweep := Sweep.load(spec)).estimators:
        sweep = Sweep.load(spec, estimators=())
    if not sweep.procedures:
        raise InputError("procedures: the exact engine needs one")
    where = deployment(workers, cluster, scheduler, client, wait)
    job = _Exact(Simulation(sweep, identify(sweep)), tolerance, limit)
    cells, keys = [], []
    for place in range(np.prod(sweep.shape)):  # a cell too large is refused before any work
        groups, rule = job.problem(place)
        cutoffs = exact.planned(groups, rule, tolerance).cutoffs
        point, column = divmod(place, len(sweep.columns))
        places = np.unravel_index(point, [len(axis.labels) for axis in sweep.grid.dimensions] or 1)
        cell = {a.name: a.labels[i] for a, i in zip(sweep.grid.dimensions, places, strict=False)}
        label, alpha = sweep.columns[column]
        cell |= {"m": groups.m, "m0": groups.m0, "procedure": label, "alpha": alpha}
        is_bh = rule.procedure.name == "bh" and groups.law.df == np.inf
        values = {
            name: b.value(alpha, groups.m, groups.m0) if is_bh else np.nan
            for name, b in BOUNDS.items()
        }
        cells.append((cell, values if bounds else {}))
        keys.append(
            fingerprint(
                [groups.model_table(), groups.is_null, cutoffs, alpha, is_bh, tolerance, limit]
            )
        )
    rows: list[dict[str, float]] = run_all(job, keys, where, progress, "cells")
    return pd.DataFrame([cell | row | more for (cell, more), row in zip(cells, rows, strict=True)])


@dataclass(frozen=True)
class _Exact:
    simulation: Simulation
    tolerance: float
    limit: bool

    def check_alike(self) -> None:
        self.simulation.check_alike()

    def problem(self, place: int) -> tuple[Groups, Rule]:
        sweep = self.simulation.sweep
        point, column = divmod(place, len(sweep.columns))
        procedure, alpha = sweep.methods[column].rules[0]
        exact.Settings(alpha=alpha, tolerance=self.tolerance)
        return exact.one_factor_groups(sweep.grid.model(point), alpha), Rule(procedure, alpha)

    def __call__(self, place: int) -> dict[str, Any]:
        groups, rule = self.problem(place)
        rates = vars(exact.evaluate(exact.integral_for(groups, rule, self.tolerance))).copy()
        fdr, error = rates.pop("value"), rates.pop("error")
        row = {"fdr": fdr, "fdr_error": error, "ratio": fdr / rule.alpha, **rates}
        if self.limit:
            is_bh = rule.procedure.name == "bh" and groups.law.df == np.inf
            found = limit_fdr(groups, rule.alpha) if is_bh else (np.nan, np.nan)
            row["fdr_limit"], row["fdr_limit_error"] = found
        return row
