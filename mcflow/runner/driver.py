"""The driver of a sweep: it hands out tasks, merges their sums, and is the store's only writer."""

import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import NamedTuple, cast

import xarray as xr
from distributed import Client

from mcflow.clusters import ClusterFile, Deployment, deployment
from mcflow.cube import opening
from mcflow.cube.typed import Cube
from mcflow.inputs.record import as_list
from mcflow.metrics.sums import REPLICATES
from mcflow.runner.fleet import Fleet, launched
from mcflow.runner.plan import Plan, Task
from mcflow.runner.progress import progress_bar
from mcflow.store.growth import Edits
from mcflow.store.location import Location
from mcflow.store.writer import Writer, writing
from mcflow.sweep.identity import Identities, check_alike, identify, try_out
from mcflow.sweep.simulate import Result, Work, simulate
from mcflow.sweep.spec import Spec, Sweep

FLUSH_SECONDS = 5.0


def run(
    spec: Spec,
    store: opening.StorePath | None = None,
    client: Client | Deployment | None = None,
    *,
    workers: int | None = None,
    cluster: ClusterFile | None = None,
    scheduler: str | None = None,
    wait: float | None = None,
    progress: bool | None = None,
    replicates: int | None = None,
    recompute: Collection[str] = (),
    drop: Collection[str] = (),
) -> Cube:
    """Run a sweep, or resume or extend it, and return its cube.

    Args:
        spec: What to simulate: the path of a TOML file, or a dict of the same shape.
        store: A folder or URL for the cube. Without it, nothing is kept on disk.
        client: A Dask client to run on. The default is threads of this process.
        workers: How many cores to use here, or jobs on a `cluster`. The default is every core.
        cluster: A TOML file that describes a cluster to start.
        scheduler: The address of a Dask scheduler that is running.
        wait: How many seconds a cluster may be without workers before the run gives up.
        progress: Whether to show a bar. By default, terminals and notebooks get one.
        replicates: For each cell, in place of the spec's.
        recompute: The labels of procedures or plug-ins whose cells are to be computed again.
        drop: The labels of those that have left the spec, and may be deleted from the store.

    Returns:
        An `xarray.Dataset` of `fdr`, `fwer`, `power` and so on, each with its standard error.

    Example:
        >>> spec = {"procedures": ["bh", "holm"], "model": {"m": 50, "pi0": 0.8, "effect": 3}}
        >>> cube = mcflow.run(spec, replicates=1_000_000)
        >>> round(cube.fdr.sel(procedure="bh").item(), 2)  # alpha times the share of nulls
        0.04
    """
    where = deployment(workers, cluster, scheduler, client, wait)
    edits = Edits(as_list(recompute), as_list(drop))
    sweep = Sweep.load(spec, replicates=replicates)
    return cast(Cube, carry_out(sweep, store, where, edits, progress))


def carry_out(
    sweep: Sweep,
    store: opening.StorePath | None,
    where: Deployment,
    edits: Edits,
    progress: bool | None,
) -> xr.Dataset:
    job = Simulation.checked(sweep)
    with _location(store) as location:
        with writing(location, sweep, job.identities, edits) as writer, ExitStack() as stack:
            fleet = None
            for stage in sweep.stages:
                while not (plan := Plan(sweep, *writer.next_span(stage))).is_handed_out:
                    if fleet is None:
                        fleet = stack.enter_context(launched(job, where))
                        stack.callback(writer.flush)
                    _follow(plan, stage, writer, fleet, progress)
                    writer.flush()
            writer.finish()
        return opening.remembering(opening.open(location.name).load(), sweep)


class Order(NamedTuple):
    stage: str
    work: Work
    seconds: float


@dataclass(frozen=True)
class Simulation:
    sweep: Sweep
    identities: Identities

    @classmethod
    def checked(cls, sweep: Sweep) -> "Simulation":
        sweep.check()
        try_out(sweep)
        return cls(sweep, identify(sweep))

    def check_alike(self) -> None:
        check_alike(self.sweep, self.identities)

    def __call__(self, order: Order) -> Result:
        return simulate(self.sweep, *order)


@contextmanager
def _location(store: opening.StorePath | None) -> Iterator[Location]:
    location = Location(f"memory://{uuid.uuid4().hex}" if store is None else store)
    try:
        yield location
    finally:
        if store is None and location.names():
            location.fs.rm(location.root, recursive=True)


def _follow(
    plan: Plan, stage: str, writer: Writer, fleet: Fleet[Order, Result], progress: bool | None
) -> None:
    tasks: dict[int, Task] = {}
    flushed = time.monotonic()

    def next_order() -> Order | None:
        if (task := plan.next_task(fleet.task_seconds, max(fleet.threads, 1))) is None:
            return None
        order = Order(stage, task.work, 3 * fleet.task_seconds)
        tasks[id(order)] = task
        return order

    def flush_now_and_then() -> None:
        nonlocal flushed
        if time.monotonic() - flushed > FLUSH_SECONDS:
            flushed = time.monotonic()
            writer.flush()

    title = "Sweep" if stage == "main" else stage.capitalize()
    with progress_bar(title, "replicates", *plan.extent, progress) as bar:
        for order, result in fleet.results(next_order, flush_now_and_then):
            for work, sums in plan.finish(tasks.pop(id(order)), *result):
                writer.add(stage, work.points, work.columns, work.starts, sums)
                bar.update(sums[..., 0, REPLICATES].sum())
