"""What a store already holds of a sweep."""

import logging

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.metrics import REPLICATES
from mcflow.store.describe import describe
from mcflow.store.growth import Growth, refusal
from mcflow.store.location import Location
from mcflow.store.manifest import committed_manifest
from mcflow.store.stored import read_sums
from mcflow.sweep import Sweep

log = logging.getLogger(__name__)


class Ledger:
    """A sweep's sums, as far as a store has them: for each stage, (points, columns, slots)."""

    def __init__(self, location: Location, sweep: Sweep) -> None:
        self.location, self.sweep = location, sweep
        self.manifest, self.inputs = describe(sweep)
        self.old = old = committed_manifest(location)
        stages = ("pilot", "main") if sweep.precision else ("main",)
        shape = *sweep.shape, sweep.metrics.slots
        self.sums: dict[str, Floats] = {stage: np.zeros(shape) for stage in stages}
        self.is_whole = False
        """Whether the store already holds these very sums, in this layout."""
        if old is None:
            return
        growth = Growth(old, self.manifest, sweep.grid)
        self.is_whole = self.has_same_layout
        for stage in stages:
            stored, damaged = read_sums(location, old, stage)
            self.sums[stage] = stored if self.has_same_layout else growth.carry(stored)
            if damaged:
                self.is_whole = False
                log.warning(
                    "%s has %d damaged or missing chunks; their cells will be computed again.",
                    location.name,
                    damaged,
                )
        if (most := int(self.done("main").max())) > sweep.replicates:
            raise refusal("replicates", f"{most:,}", f"{sweep.replicates:,}")

    @property
    def has_same_layout(self) -> bool:
        old, keys = self.old, ("model_axes", "method_axes")
        return old is not None and all(old[key] == self.manifest[key] for key in keys)

    def done(self, stage: str) -> Ints:
        return self.sums[stage][..., REPLICATES].astype(np.int64)

    def due(self, stage: str) -> Ints:
        """The replicates that each cell is to reach."""
        sweep = self.sweep
        if sweep.precision is None:
            return np.broadcast_to(sweep.replicates, sweep.shape)
        if stage == "pilot":
            return np.broadcast_to(sweep.precision.pilot_size(sweep.replicates), sweep.shape)
        return sweep.targets(self.sums["pilot"])
