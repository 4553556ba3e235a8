"""What a store already holds of a sweep."""

import logging
import os
from pathlib import Path

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.metrics.sums import INHERITED, REPLICATES
from mcflow.plugins.plugin import is_plugin_name, plugins_in
from mcflow.store import format_1
from mcflow.store.describe import describe
from mcflow.store.growth import Edits, Growth, check_edits, refusal
from mcflow.store.location import Location
from mcflow.store.manifest import JOURNAL, Manifest, committed_manifest
from mcflow.store.stored import read_sums
from mcflow.sweep import Sweep
from mcflow.sweep.identity import Identities

log = logging.getLogger(__name__)

_LAYOUT = ("format", "model_axes", "method_axes", "metrics", "stages", "noise")


class Ledger:
    """A sweep's sums, as far as a store has them: by stage, (points, columns, metrics, slots)."""

    def __init__(
        self, location: Location, sweep: Sweep, identities: Identities, edits: Edits
    ) -> None:
        self.location, self.sweep = location, sweep
        self.manifest, self.inputs = describe(sweep, identities)
        check_edits(self.manifest, edits)
        self.manifest |= {"folder": self._spec_folder(), "recomputing": list(edits.recompute)}
        self.old = committed_manifest(location)
        self.sums: dict[str, Floats] = {}
        self.has_same_layout = self.is_whole = False
        """Whether the store already holds these very sums, in this layout."""
        if self.old:
            self._take_over(*self._read(self.old), edits)
        elif JOURNAL in location.names():
            self._take_over(*format_1.read_probe(location, sweep, self.manifest), edits)
        for stage in sweep.stages:
            self.sums.setdefault(stage, np.zeros((*sweep.shape, *sweep.row_shape)))
        if (most := int(self.sums[sweep.main_stage][..., REPLICATES].max())) > sweep.replicates:
            raise refusal("replicates", f"{most:,}", f"{sweep.replicates:,}")
        self.due = self.dues()

    def _read(self, old: Manifest) -> tuple[Manifest, dict[str, Floats]]:
        is_current, sums = old["format"] > 1, {}
        if not is_current:
            old = format_1.upgraded(old, self.sweep, self.manifest["identities"])
        self.is_whole = True
        for stage in old["stages"]:
            stored, damaged = read_sums(self.location, old, stage)
            sums[stage] = stored if is_current else format_1.upgraded_sums(stored, old)
            if damaged:
                self.is_whole = False
                log.warning(
                    "%s has %d damaged or missing chunks; their cells will be computed again.",
                    self.location.name,
                    damaged,
                )
        return old, sums

    def _take_over(self, old: Manifest, sums: dict[str, Floats], edits: Edits) -> None:
        begun = np.logical_or.reduce([held[..., REPLICATES] > 0 for held in sums.values()])
        growth = Growth(old, self.manifest, self.sweep.grid, begun, edits)
        is_alike = all(old[key] == self.manifest[key] for key in _LAYOUT)
        self.has_same_layout = is_alike and not growth.stale.any()
        self.is_whole &= self.has_same_layout
        shape = *self.sweep.shape, *self.sweep.row_shape
        for stage in sums.keys() & self.sweep.stages:
            held = sums.pop(stage)
            self.sums[stage] = held = held if self.has_same_layout else growth.carry(held, shape)
            if old["noise"] != self.manifest["noise"]:
                held[..., INHERITED] = held[..., REPLICATES]
            if old["format"] == 1:
                format_1.carry_on(held, self.sweep)

    def _spec_folder(self) -> str | None:
        """Where named plug-ins and files were found, as seen from the store."""
        named = [p for p in plugins_in(dict(self.sweep)) if is_plugin_name(p.origin)]
        folder = named[0].folder if named else self.sweep.files and self.sweep.folder
        if folder and self.location.is_local:
            return Path(os.path.relpath(folder, self.location.root)).as_posix()
        return None

    def dues(self) -> dict[str, Ints]:
        """For each stage, the replicates that each cell is to reach."""
        due: dict[str, Ints] = {}
        for stage in self.sweep.stages:
            due[stage] = self.sweep.due(stage, self.sums, due)
        return due

    def next_span(self, stage: str) -> tuple[Ints, Ints]:
        """The replicates that each cell has, and where it is to stop next. A metric that was added
        later catches up with the others first."""
        done, stop = np.empty((2, *self.sweep.shape), np.int64)
        for table in self.sweep.tables:
            counts = self.sums[stage][:, table.columns, : len(table.metrics), REPLICATES]
            done[:, table.columns] = least = counts.min(axis=-1)
            ahead = counts.min(axis=-1, where=counts > least[..., None], initial=np.inf)
            stop[:, table.columns] = np.minimum(ahead, self.due[stage][:, table.columns])
        return done, np.maximum(stop, done)
