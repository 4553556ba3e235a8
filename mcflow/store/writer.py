"""The one writer of a store: it holds every cell's sums in memory and flushes whole chunks."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import zarr

from mcflow.arrays import Floats, Ints
from mcflow.metrics import REPLICATES
from mcflow.store import view
from mcflow.store.arrays import ArraySpec, Draft, chunk_shape, is_chunk_of, regions
from mcflow.store.describe import versions
from mcflow.store.lease import Lease
from mcflow.store.ledger import Ledger
from mcflow.store.location import PARTIAL, Location
from mcflow.store.manifest import PRIVATE, ROOT, as_attributes, committed_manifest
from mcflow.store.stored import sums_spec
from mcflow.sweep import Sweep

CHUNK_BYTES = 2**22
WRITES_AT_ONCE = 8
ADVICE = "What was saved is safe: mend that, and run the same command again."


@contextmanager
def writing(location: Location, sweep: Sweep) -> Iterator["Writer"]:
    """Create, resume or extend a store."""
    lease = Lease(location)
    with ExitStack() as stack:
        with location.reporting("write to", ADVICE):
            committed_manifest(location)  # refuse a stranger's folder before putting a lease in it
            stack.enter_context(lease.held())
            writer = Writer(location, sweep, lease)
            writer.commit()
        yield writer


class Writer(Ledger):
    def __init__(self, location: Location, sweep: Sweep, lease: Lease) -> None:
        super().__init__(location, sweep)
        self._lease, old = lease, self.old
        self._shape = tuple(len(axis.labels) for axis in sweep.grid.dimensions)
        row = self.sums["main"].shape[1:]
        chunks = chunk_shape(self._shape, CHUNK_BYTES // (8 * math.prod(row)))
        generation = old["generation"] + 1 if old else 0
        if old and self.has_same_layout:
            chunks, generation = tuple(old["chunks"]), old["generation"]
        seen = old["versions"] if old else []
        self.manifest |= {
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

    def add(self, stage: str, points: Ints, columns: Ints, starts: Ints, sums: Floats) -> None:
        """Add the sums of replicates from `starts` on, to the cells that stand exactly there."""
        cells = np.ix_(points, columns)
        held = self.sums[stage][cells]
        held += np.where((held[..., REPLICATES] == starts)[..., None], sums, 0)
        self.sums[stage][cells] = held
        self._mark(stage, points)

    def restart(self, stage: str, cells: Any) -> None:
        self.sums[stage][cells] = 0
        self._mark(stage, np.flatnonzero(cells.any(axis=1)))

    def flush(self) -> None:
        if changed := sorted(set().union(*self._changed.values())):
            with self.location.reporting("write to", ADVICE):
                self._lease.confirm()
                self._write_chunks(changed)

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

    def _declare(self, public: Draft, private: Draft) -> dict[str, np.ndarray]:
        """Lay out every array, and return the values of those that never change."""
        constants, coordinates = {}, list(view.coordinates(self.sweep))
        variables = list(view.variables(self.sweep, *self._region_sums(0)))
        view.check_names([variable.name for variable in (*coordinates, *variables)])
        for name, dimensions, values, description in coordinates:
            dtype = str if values.dtype.kind == "U" else values.dtype
            spec = ArraySpec(values.shape, values.shape, dtype, dimensions, _named(description))
            self._arrays[name], constants[name] = public.add(name, spec), values
        beside = " ".join(c.name for c in coordinates if c.dimensions != (c.name,))
        names = [axis.name for axis in self.sweep.grid.dimensions]
        for name, dimensions, values, description in variables:
            own = values.shape[len(names) :]
            spec = ArraySpec(
                (*self._shape, *own),
                (*self.manifest["chunks"], *own),
                float if values.dtype.kind == "f" else values.dtype,
                [*names, *dimensions],
                _named(description) | ({"coordinates": beside} if beside else {}),
            )
            self._arrays[name] = public.add(name, spec)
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

    def _in_grid(self, stage: str) -> Floats:
        return self.sums[stage].reshape(self.manifest["shape"])

    def _region_sums(self, chunk: int) -> tuple[Floats, Floats | None]:
        region = self._regions[chunk]
        pilot = self._in_grid("pilot")[region] if "pilot" in self.sums else None
        return self._in_grid("main")[region], pilot

    def _write_chunks(self, chunks: Iterable[int]) -> None:
        with ThreadPoolExecutor(WRITES_AT_ONCE) as pool:  # an object store is slow to answer
            list(pool.map(self._write_chunk, chunks))

    def _write_chunk(self, chunk: int) -> None:
        """The sums, if they changed, and then the variables that follow from them."""
        region = self._regions[chunk]
        for stage, changed in self._changed.items():
            if chunk in changed:
                self._arrays[f"{PRIVATE}/{stage}"][region] = self._in_grid(stage)[region]
        for variable in view.variables(self.sweep, *self._region_sums(chunk)):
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


def _named(description: str) -> dict[str, str]:
    return {"long_name": description} if description else {}
