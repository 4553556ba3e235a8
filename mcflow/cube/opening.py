"""Opening a store. This needs neither Dask nor numba, and imports nothing that the store names."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
import pandas as pd
import xarray as xr

from mcflow.cube.typed import Cube
from mcflow.errors import InputError
from mcflow.inputs.own import recalled
from mcflow.store.journal import probe_rows
from mcflow.store.lease import writer
from mcflow.store.location import Location, StoreError
from mcflow.store.manifest import (
    JOURNAL,
    PRIVATE,
    code_of,
    from_attributes,
    layout_of,
    read_manifest,
)
from mcflow.store.reader import CheckedStore

if TYPE_CHECKING:
    from mcflow.sweep import Sweep

StorePath = str | os.PathLike[str]
MERGED = "mcflow_merged"


def open(
    store: StorePath,
    chunks: int | Mapping[str, int] | Literal["auto"] | None = None,
    *,
    trust: bool = False,
) -> Cube:
    """Open the cube of a sweep, finished or not, or of a graph. Values are read when first used.

    Args:
        store: Its folder or URL.
        chunks: As in `xarray.open_dataset`. With `{}`, the variables are Dask arrays.
        trust: Let queries import the plug-ins and read the files that someone else's store names.

    Example:
        >>> _ = mcflow.run({"model": {"m": [10, 20]}}, "sweep.zarr")
        >>> mcflow.open("sweep.zarr").fdr.dims
        ('m', 'procedure', 'alpha')
    """
    return cast(Cube, _opened(Location(store), chunks, trust))


def _opened(location: Location, chunks: Any, trust: bool) -> xr.Dataset:
    with location.reporting("read"):
        manifest, names = read_manifest(location), location.names()
        if manifest is None and JOURNAL in names:
            return _of_journal(location)
        if manifest is None and {"significant", "source", "region"} <= set(names):
            return plain(location, chunks)
        if manifest is None and "_seed" in names:
            cube = plain(location, chunks)
            public = [name for name in cube.attrs.pop("order") if not name.startswith("_")]
            return cube[public].assign_attrs(mcflow_store=location.url)
        if PRIVATE not in names:
            hint = ", but a copy of a cube; open it with xarray" if manifest else ""
            raise InputError(f"{location.name} is not an mcflow store{hint}")
        if manifest is None:
            raise StoreError(f"{location.name} has no readable manifest; run its sweep again")
        checked = CheckedStore(location.zarr.with_read_only(True), location, layout_of(manifest))
        try:
            cube = _loaded(checked, chunks, manifest["arrays"])
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
            raise StoreError(
                f"{location.name}/zarr.json is damaged ({error!s:.80}); run its sweep again"
            ) from error
    origin = _Origin(location.url)
    origin.is_trusted = trust
    return cube.assign_attrs(mcflow_store=origin)


def plain(location: Location, chunks: Any = None) -> xr.Dataset:
    """A graph's cube or a merged one, which xarray wrote in one go."""
    store: Any = location.zarr.with_read_only(True)
    return xr.open_dataset(store, engine="zarr", chunks=chunks, consolidated=False).drop_encoding()


def _loaded(store: Any, chunks: Any, arrays: list[str]) -> xr.Dataset:
    cube = xr.open_dataset(store, engine="zarr", chunks=chunks, zarr_format=3, consolidated=True)
    for name, coordinate in cube.coords.items():
        if name not in cube.dims:
            coordinate.load()
    names = [name for name in arrays if not name.startswith(PRIVATE)]
    # Zarr keeps no order; users expect the spec's.
    return cube[[name for name in names if name not in cube.coords]].drop_encoding()


def _of_journal(location: Location) -> xr.Dataset:
    """A probe of format 1, with each candidate's last estimate."""
    settings, rows = probe_rows(location)
    columns = "candidate family shape m m0 ratio se observations stage"
    table = pd.DataFrame(rows, columns=columns.split()).groupby("candidate").last()
    cube = table.rename(columns={"shape": "parameter", "se": "ratio_se"}).to_xarray()
    scalars = {key: value for key, value in settings.items() if isinstance(value, str | float)}
    cube = cube.set_coords(["family", "parameter", "m"]).assign_coords(scalars)
    return cube.assign_attrs(mcflow_format=1)


class _Origin(str):
    """A store's URL with what no store can say of itself, for as long as its cube lives."""

    sweep: "Sweep | None" = None
    """The one that was just run there."""
    is_trusted = False

    def __reduce__(self) -> Any:
        return str, (str(self),)

    def __deepcopy__(self, memo: object) -> "_Origin":
        return self


def remembering(cube: xr.Dataset, sweep: "Sweep") -> xr.Dataset:
    """A store cannot hold a Python object, but the cube that a run returns can."""
    cube.attrs["mcflow_store"] = origin = _Origin(cube.attrs["mcflow_store"])
    origin.sweep = sweep
    return cube


def is_graph(cube: xr.Dataset) -> bool:
    return "edge" in cube.dims and "significant" in cube


def manifest_of(cube: xr.Dataset) -> dict[str, Any]:
    if MERGED in cube.attrs:
        raise InputError("this cube was merged from others, and has no one spec; ask those")
    if is_graph(cube):
        raise InputError("this is a graph, not a sweep; see `mcflow.graphs`, `show` and `report`")
    if cube.attrs.get("mcflow_format") == 1 and "mcflow" not in cube.attrs:
        raise InputError(
            "this probe is a journal of format 1; run its command again to make it a cube"
        )
    if "mcflow" not in cube.attrs:
        raise InputError("this dataset has lost the attributes that `mcflow.open` gave it")
    return from_attributes(cube.attrs)


def sweep_of(cube: xr.Dataset, *parts: Literal["model", "methods"]) -> "Sweep":
    """The sweep that made a cube. The plug-ins of these parts are imported only if this user
    wrote the store, or has said to trust it."""
    from mcflow.store.describe import restore
    from mcflow.store.stored import read_input

    manifest, store = manifest_of(cube), cube.attrs.get("mcflow_store")
    origin = store if isinstance(store, _Origin) else _Origin()
    if origin.sweep:
        return origin.sweep
    is_trusted = origin.is_trusted or recalled(str(store)) == code_of(manifest)

    def read(digest: str) -> Any:
        if store is None:
            raise InputError("open the cube with `mcflow.open`, to reach the matrix in its store")
        return read_input(Location(store), digest)

    folder = Path(store or "", manifest.get("folder") or "..")
    folder = folder if store and "://" not in store else Path()
    return restore(manifest, read, folder, parts if is_trusted else ())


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
        done, own = cube[name].values, cube.get(f"{name}_target")
        asked = manifest_of(cube)["spec"]["replicates"] if own is None else own.values
        due = np.broadcast_to(asked, done.shape)
        cells, finished = cells + done.size, finished + int((done >= due).sum())
        replicates += int(done.sum(dtype=float))
        target += int(due.sum(dtype=float))
    location = Location(cube.attrs["mcflow_store"])
    with location.reporting("read"):
        return Status(cells, finished, replicates, target, writer(location))
