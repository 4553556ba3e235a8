"""What a run would cost, from timing a sample of its cells. Nothing is written."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from mcflow.runner.driver import Simulation
from mcflow.runner.plan import SHARING_POINTS, Plan, Task
from mcflow.store.growth import Edits
from mcflow.store.ledger import Ledger
from mcflow.store.location import Location
from mcflow.sweep import Sweep
from mcflow.sweep.simulate import simulate

SAMPLED_RUNS = 12
SECONDS_A_LANE = 0.2


@dataclass(frozen=True)
class Forecast:
    cells: int
    replicates_left: int
    """Summed over the cells; until its pilot is done, a cell counts at the cap."""
    store_bytes: int
    """Before compression."""
    core_hours: float


def forecast(sweep: Sweep, location: Location, edits: Edits) -> Forecast:
    identities = Simulation.checked(sweep).identities
    with location.reporting("read"):
        ledger = Ledger(location, sweep, identities, edits)
    done, due = ledger.next_span("main")[0], ledger.due["main"]
    pending = np.flatnonzero((done < due).any(axis=1))
    # Neighbours are timed together, since they share their noise.
    runs = np.arange(pending.size) // SHARING_POINTS
    chosen = np.isin(runs, np.linspace(0, runs.max(initial=0), SAMPLED_RUNS).round())
    sampled_due = done.copy()
    sampled_due[pending[chosen]] = due[pending[chosen]]
    with threadpool_limits(1):
        seconds = sum(_seconds(sweep, task) for task in Plan(sweep, done, sampled_due).lanes())
    metrics, slots = sweep.row_shape
    numbers = (len(ledger.sums) * slots + 2) * metrics + 3
    return Forecast(
        cells=done.size,
        replicates_left=int(np.maximum(due - done, 0).sum(dtype=float)),
        store_bytes=8 * done.size * numbers + sum(array.nbytes for array in ledger.inputs.values()),
        core_hours=seconds * pending.size / max(chosen.sum(), 1) / 3600,
    )


def _seconds(sweep: Sweep, task: Task) -> float:
    simulate(sweep, "main", task.lane.work(task.start, task.start + 1), 0)  # compile and factor
    result = simulate(sweep, "main", task.work, SECONDS_A_LANE)
    return result.seconds * (task.stop - task.start) / (result.reached - task.start)
