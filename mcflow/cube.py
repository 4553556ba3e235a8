"""Opening a store. This needs neither Dask nor numba, and imports nothing that the store names."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import xarray as xr

from mcflow.errors import InputError
from mcflow.store.lease import writer
from mcflow.store.location import Location, StoreError
from mcflow.store.manifest import PRIVATE, from_attributes, read_manifest
from mcflow.store.reader import CheckedStore

if TYPE_CHECKING:
    from mcflow.sweep import Sweep

StorePath = str | os.PathLike[str]


def open(store: StorePath, chunks: Any = None) -> xr.Dataset:
    """The cube of a sweep, finished or not. Values are read when they are first used.

    With `chunks={}` the variables are Dask arrays.
    """
    location = Location(store)
    with location.reporting("read"):
        manifest = read_manifest(location)
        if PRIVATE not in location.names():
            hint = ", but a copy of a cube; open it with xarray" if manifest else ""
            raise InputError(f"{location.name} is not an mcflow store{hint}")
        if manifest is None:
            raise StoreError(f"{location.name} has no readable manifest; run its sweep again")
        checked = CheckedStore(location.zarr.with_read_only(True), location, manifest["generation"])
        cube = xr.open_dataset(
            checked,  # type: ignore[arg-type]
            engine="zarr",
            chunks=chunks,
            zarr_format=3,
            consolidated=True,
        )
    # Zarr keeps no order; users expect the spec's.
    order = [name for name in manifest["arrays"] if name in cube.data_vars]
    cube = cube[order].assign_attrs(mcflow_store=location.url)
    for name, coordinate in cube.coords.items():
        if name not in cube.dims:
            coordinate.load()
    return cube.drop_encoding()


def manifest_of(cube: xr.Dataset) -> dict[str, Any]:
    if "mcflow" not in cube.attrs:
        raise InputError("this dataset has lost the attributes that `mcflow.open` gave it")
    return from_attributes(cube.attrs)


def sweep_of(cube: xr.Dataset) -> "Sweep":
    """The sweep that made a cube. This imports the plug-ins that its spec names."""
    from mcflow.store.describe import restore
    from mcflow.store.stored import read_input

    def read(digest: str) -> Any:
        if "mcflow_store" not in cube.attrs:
            raise InputError("open the cube with `mcflow.open`, to reach the matrix in its store")
        return read_input(Location(cube.attrs["mcflow_store"]), digest)

    return restore(manifest_of(cube), read)


@dataclass(frozen=True)
class Status:
    cells: int
    finished_cells: int
    replicates: int
    """Summed over the cells."""
    target_replicates: int
    writer: dict[str, Any] | None
    """The host and pid of a run in progress."""

    @property
    def is_finished(self) -> bool:
        return self.finished_cells == self.cells


def status_of(cube: xr.Dataset) -> Status:
    cells = finished = replicates = target = 0
    for name in {"replicates", "estimator_replicates"} & set(cube):
        done = cube[name]
        due = cube.get(
            f"{name}_target", xr.full_like(done, manifest_of(cube)["spec"]["replicates"])
        )
        cells, finished = cells + done.size, finished + int((done >= due).sum())
        replicates += int(done.sum(dtype=float))
        target += int(due.sum(dtype=float))
    location = Location(cube.attrs["mcflow_store"])
    with location.reporting("read"):
        return Status(cells, finished, replicates, target, writer(location))
