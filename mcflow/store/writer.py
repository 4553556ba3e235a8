"""The one writer of a store: it holds every cell's sums in memory and flushes whole chunks."""

import math
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import zarr

from mcflow.arrays import Floats, Ints
from mcflow.errors import InputError
from mcflow.inputs.own import remember
from mcflow.metrics.sums import INHERITED, REPLICATES, merge
from mcflow.plugins.plugin import plugins_in
from mcflow.store.describe import versions
from mcflow.store.draft import ArraySpec, Draft, chunk_shape, is_chunk_of, regions
from mcflow.store.growth import Edits
from mcflow.store.lease import Lease
from mcflow.store.ledger import Ledger
from mcflow.store.location import PARTIAL, Location
from mcflow.store.manifest import (
    PRIVATE,
    ROOT,
    as_attributes,
    code_of,
    committed_manifest,
    fingerprints,
)
from mcflow.store.stored import sums_spec
from mcflow.sweep import Sweep
from mcflow.sweep.identity import Identities, identify
from mcflow.sweep.view import Variable

CHUNK_BYTES = 2**22
WRITES_AT_ONCE = 8
NO_EDITS = Edits()
ADVICE = "What was saved is safe: mend that, and run the same command again."


@contextmanager
def writing(
    location: Location, sweep: Sweep, identities: Identities | None = None, edits: Edits = NO_EDITS
) -> Iterator["Writer"]:
    """Create, resume or extend a store."""
    lease = Lease(location)
    with ExitStack() as stack:
        with location.reporting("write to", ADVICE):
            committed_manifest(location)  # refuse a stranger's folder before putting a lease in it
            stack.enter_context(lease.held())
            writer = Writer(location, sweep, identities or identify(sweep), edits, lease)
            writer.commit()
        yield writer


class Writer(Ledger):
    def __init__(
        self, location: Location, sweep: Sweep, identities: Identities, edits: Edits, lease: Lease
    ) -> None:
        super().__init__(location, sweep, identities, edits)
        self._lease, old = lease, self.old or {}
        self._shape = tuple(len(axis.labels) for axis in sweep.grid.dimensions)
        row = sweep.shape[1], *sweep.row_shape
        chunks = chunk_shape(self._shape, CHUNK_BYTES // (8 * math.prod(row)))
        generation = old.get("generation", -1) + 1
        if self.has_same_layout:
            chunks, generation = tuple(old["chunks"]), old["generation"]
        seen = old.get("versions", [])
        self.manifest |= {
            "id": old.get("id", uuid.uuid4().hex),
            "generation": generation,
            "shape": [*self._shape, *row],
            "chunks": chunks,
            "versions": seen if versions() in seen else [*seen, versions()],
        }
        self._regions = list(regions(self._shape, chunks))
        corners = [[part.start for part in region] for region in self._regions]
        self._first_points = [np.ravel_multi_index(c, self._shape) if c else 0 for c in corners]
        self._changed: dict[str, set[int]] = {stage: set() for stage in self.sums}
        self._arrays: dict[str, zarr.Array] = {}
        self._has_inherited = any(sums[..., INHERITED].any() for sums in self.sums.values())

    def add(self, stage: str, points: Ints, columns: Ints, starts: Ints, sums: Floats) -> None:
        """Add the sums of replicates from `starts` on, to the rows that stand exactly there."""
        cells = np.ix_(points, columns)
        held = self.sums[stage][cells]
        is_next = held[..., REPLICATES] == starts[..., None]
        self.sums[stage][cells] = merge(held, np.where(is_next[..., None], sums, 0))
        self._mark(stage, points)

    def flush(self) -> None:
        """What is due in later stages follows from the earlier ones, and is saved with them."""
        if any(self._changed[stage] for stage in self.sweep.stages[:-1]):
            before, self.due = self.due, self.dues()
            for stage, due in self.due.items():
                self._mark(stage, np.flatnonzero((due != before[stage]).any(axis=1)))
        if changed := sorted(set().union(*self._changed.values())):
            with self.location.reporting("write to", ADVICE):
                self._lease.confirm()
                self._write_chunks(changed)

    def finish(self) -> None:
        """From now on, the same `recompute` starts again and does not resume."""
        if self.manifest["recomputing"]:
            self.manifest["recomputing"], self.is_whole = [], True
            with self.location.reporting("write to", ADVICE):
                self.commit()

    def commit(self) -> None:
        """Write the whole layout, switch the root over to it, then clear away the old one."""
        generation = self.manifest["generation"]
        public, private = (Draft(self.location, path, generation) for path in ("", PRIVATE))
        constants = self._declare(public, private)
        self._lease.confirm()
        for path, values in constants.items():
            self._arrays[path][...] = values
        for stage in () if self.is_whole else self.sums:
            self._changed[stage] = set(range(len(self._regions)))
        self._write_chunks(range(len(self._regions)))
        self.manifest["arrays"] = list(self._arrays)
        attributes = as_attributes(self.manifest)
        documents = public.documents(attributes) | private.documents(attributes)
        self.location.sync_folders([*self._arrays, PRIVATE, ""])
        self._lease.confirm()
        self.location.write(ROOT, documents.pop(ROOT))
        self.location.sync_folders([""])
        for key, content in documents.items():
            self.location.write(key, content)
        self._clear_away(generation)
        if self.sweep.files or any(plugins_in(dict(self.sweep))):
            remember(self.location.url, code_of(self.manifest))

    def _declare(self, public: Draft, private: Draft) -> dict[str, np.ndarray]:
        """Lay out every array, and return the values of those that never change."""
        constants, coordinates = {}, list(self.sweep.coordinates())
        variables, names = list(self._variables(0)), [a.name for a in self.sweep.grid.dimensions]
        axes = self.manifest["model_axes"] | self.manifest["method_axes"]
        own = variables[0].dimensions
        stamps = fingerprints(self.manifest, {key: axes[key]["labels"] for key in (*names, *own)})
        variables.append(
            Variable("fingerprint", own, stamps, "checksum of seed, matrices and code")
        )
        constants["fingerprint"] = stamps
        _check_names([variable.name for variable in (*coordinates, *variables)])
        for variable in coordinates:
            values = constants[variable.name] = variable.values
            dtype = str if values.dtype.kind == "U" else values.dtype
            spec = ArraySpec(
                values.shape, values.shape, dtype, variable.dimensions, _named(variable)
            )
            self._arrays[variable.name] = public.add(variable.name, spec)
        beside = " ".join(c.name for c in coordinates if c.dimensions != (c.name,))
        for variable in variables:
            sizes, dtype = variable.values.shape[len(names) :], variable.values.dtype
            spec = ArraySpec(
                (*self._shape, *sizes),
                (*self.manifest["chunks"], *sizes),
                float if dtype.kind == "f" else dtype,
                [*names, *variable.dimensions],
                _named(variable) | ({"coordinates": beside} if beside else {}),
            )
            self._arrays[variable.name] = public.add(variable.name, spec)
        for stage in self.sums:
            self._arrays[f"{PRIVATE}/{stage}"] = private.add(stage, sums_spec(self.manifest))
        for digest, values in self.inputs.items():
            path = f"{PRIVATE}/{digest}"
            self._arrays[path] = private.add(digest, ArraySpec(values.shape, values.shape, float))
            constants[path] = values
        return constants

    def _mark(self, stage: str, points: Ints) -> None:
        chunks = np.searchsorted(self._first_points, points, side="right") - 1
        self._changed[stage].update(chunks.tolist())

    def _in_grid(self, by_point: np.ndarray) -> np.ndarray:
        return by_point.reshape((*self._shape, *by_point.shape[1:]))

    def _variables(self, chunk: int) -> Iterator[Variable]:
        """A chunk is a run of consecutive points."""
        cuts = zip(self._shape, self._regions[chunk], strict=True)
        shape = [len(range(size)[cut]) for size, cut in cuts]
        run = slice(first := int(self._first_points[chunk]), first + math.prod(shape))
        sums = {stage: held[run] for stage, held in self.sums.items()}
        due = {stage: held[run] for stage, held in self.due.items()}
        for variable in self.sweep.variables(np.arange(run.start, run.stop), sums, due):
            if self._has_inherited or not variable.name.endswith("inherited"):
                values = variable.values
                yield variable._replace(values=values.reshape((*shape, *values.shape[1:])))

    def _write_chunks(self, chunks: Iterable[int]) -> None:
        with ThreadPoolExecutor(WRITES_AT_ONCE) as pool:  # an object store is slow to answer
            list(pool.map(self._write_chunk, chunks))

    def _write_chunk(self, chunk: int) -> None:
        """The sums, if they changed, and then the variables that follow from them."""
        region = self._regions[chunk]
        for stage, changed in self._changed.items():
            if chunk in changed:
                self._arrays[f"{PRIVATE}/{stage}"][region] = self._in_grid(self.sums[stage])[region]
        for variable in self._variables(chunk):
            self._arrays[variable.name][region] = variable.values
        for changed in self._changed.values():
            changed.discard(chunk)

    def _clear_away(self, generation: int) -> None:
        stale = [name for name in self.location.names() if name.endswith(PARTIAL)]
        for path in {*self._arrays, *(self.old["arrays"] if self.old else ())}:
            for name in self.location.names(path):
                is_wanted = path in self._arrays and (name == ROOT or is_chunk_of(generation, name))
                if not is_wanted and (name == ROOT or name.endswith(PARTIAL) or _is_chunk(name)):
                    stale.append(f"{path}/{name}")
        self.location.remove(stale)


def _is_chunk(name: str) -> bool:
    return is_chunk_of(0, name) or is_chunk_of(1, name)


def _check_names(names: list[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise InputError(
                f"the cube would have two of '{name}'; rename the model's key or metric"
            )


def _named(variable: Variable) -> dict[str, Any]:
    return ({"long_name": variable.description} if variable.description else {}) | {
        **variable.attributes
    }
