"""The question turned round: at what n, effect or level does a metric meet its target?"""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from distributed import Client
from threadpoolctl import threadpool_limits

from mcflow.arrays import Floats
from mcflow.clusters import ClusterFile, Deployment, Local, deployment
from mcflow.errors import explained
from mcflow.plugins.fingerprint import fingerprint
from mcflow.runner.driver import Simulation
from mcflow.runner.kept import run_all
from mcflow.store.describe import describe
from mcflow.sweep.solving import RESULTS, Problem
from mcflow.sweep.spec import Spec

log = logging.getLogger(__name__)

_MOST_NAMED = 5


def solve(
    spec: Spec,
    unknown: str = "n",
    *,
    power: float | None = None,
    power_any: float | None = None,
    power_all: float | None = None,
    se: float | None = None,
    replicates: int | None = None,
    client: Client | Deployment | None = None,
    workers: int | None = None,
    cluster: ClusterFile | None = None,
    scheduler: str | None = None,
    wait: float | None = None,
    progress: bool | None = None,
    **metric: float,
) -> xr.Dataset:
    """Find the n, effect or level at which a metric meets its target, for every cell of a spec.

    Give one target. An interrupted call resumes.
    `client`, `workers`, `cluster`, `scheduler`, `wait` and `progress` are as for `run`.

    Args:
        spec: As for `run`. It need not have the unknown.
        unknown: "n", "effect", "alpha", or another positive key of the model.
        power: The target for the share of non-nulls that is rejected.
        power_any: The target for the chance of rejecting at least one non-null.
        power_all: The target for the chance of rejecting all of them.
        se: The standard error that the metric is to have at the answer.
        replicates: For each point of the search, in place of the spec's.
        **metric: The target for any other metric, by its name. It may be your own.

    Returns:
        `value`, its 95% interval from `lower` to `upper`, and `achieved`, the metric there on
        fresh random numbers. Where the target is out of reach, `value` is NaN, and `achieved` is
        the closest that the metric came, at `nearest_at`.

    Example:
        >>> trial = {"model": {"kind": "design", "design": "two_sample", "mean": [1.0]}}
        >>> mcflow.solve(trial, "n", power=0.79, se=0.001)["value"].item()  # for each group
        17.0
    """
    powers = {"power": power, "power_any": power_any, "power_all": power_all}
    target = {name: value for name, value in powers.items() if value is not None} | metric
    problem = Problem.of(spec, unknown, target, se, replicates)
    where, sweep = deployment(workers, cluster, scheduler, client, wait), problem.sweep
    job = _Solving(Simulation.checked(sweep), problem)
    if sweep.grid.size == 1 and isinstance(where, Local):  # a cluster would cost more than the work
        try:
            with threadpool_limits(1):
                found = [job(0)]
        except Exception as error:
            raise explained(error) from None
    else:
        asked = fingerprint(
            [describe(sweep, job.simulation.identities)[0], unknown, target, problem.se]
        )
        found = run_all(
            job, [(asked, k) for k in range(sweep.grid.size)], where, progress, "models"
        )
    solved = _as_dataset(problem, np.array(found))
    _say_what_is_unmet(solved, problem)
    return solved


@dataclass(frozen=True)
class _Solving:
    simulation: Simulation
    problem: Problem

    def check_alike(self) -> None:
        self.simulation.check_alike()

    def __call__(self, point: int) -> Floats:
        return self.problem.solve(point)


def _as_dataset(problem: Problem, found: Floats) -> xr.Dataset:
    sweep, at = problem.sweep, problem.table.metrics[problem.places[0]].at
    axes = [*sweep.grid.dimensions, *(sweep.method_axes[name] for name in problem.table.dimensions)]
    dimensions = [axis.name for axis in axes] + ([at[0]] if at else [])
    found = found.reshape(*(len(axis.labels) for axis in axes), *[-1] * bool(at), len(RESULTS))
    coordinates: dict[str, Any] = {
        one.name: (one.dimensions, one.values)
        for one in sweep.coordinates()
        if set(one.dimensions) <= set(dimensions)
    }
    attributes = {"unknown": problem.unknown, "metric": problem.metric, "target": problem.target}
    solved = xr.Dataset(
        {name: (dimensions, found[..., k]) for k, name in enumerate(RESULTS)},
        coordinates,
        attributes,
    )
    solved["replicates"] = solved["replicates"].astype(int)
    if problem.unknown in solved.dims:
        return solved.squeeze(problem.unknown, drop=True)
    return solved.drop_vars(problem.unknown, errors="ignore")


def _say_what_is_unmet(solved: xr.Dataset, problem: Problem) -> None:
    wanted = f"{problem.metric} = {problem.target:g}"
    unmet = solved.to_dataframe().query("value.isna() and achieved.notna()")
    for cell, row in unmet[:_MOST_NAMED].iterrows():
        labels = zip(unmet.index.names, cell if isinstance(cell, tuple) else [cell], strict=True)
        log.warning(
            "%s is out of reach for %s: the closest is %.3g, at %s = %.4g.",
            *(wanted, ", ".join(f"{key} = {label}" for key, label in labels)),
            *(row["achieved"], problem.unknown, row["nearest_at"]),
        )
    if len(unmet) > _MOST_NAMED:
        log.warning("It is out of reach for %d more cells.", len(unmet) - _MOST_NAMED)
