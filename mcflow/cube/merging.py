"""Several cubes as one. A cell that was run on different seeds is pooled, from its sums.

A merged cube keeps each seed's sums, so that merging it again never counts a seed twice.
"""

import json
import math
import shutil
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from pathlib import Path
from typing import Any, cast

import numpy as np
import xarray as xr

from mcflow.contracts import Metric
from mcflow.cube import opening
from mcflow.cube.naming import listed_order
from mcflow.cube.opening import MERGED, StorePath
from mcflow.cube.typed import Cube
from mcflow.errors import InputError, listed
from mcflow.metrics import sums as slots
from mcflow.metrics.builtin import BY_NAME
from mcflow.models import MODELS
from mcflow.store.location import Location, StoreError
from mcflow.store.stored import read_sums
from mcflow.sweep import view
from mcflow.sweep.axes import TABLES, Label
from mcflow.sweep.grid import check_cells
from mcflow.sweep.identity import is_same

_SUMS, _SEED, _SLOT = "_sums_", "_seed", "_slot"
_OF_METHODS = [name for table in TABLES for name in table]


@dataclass
class _Source:
    name: str
    sums: dict[str, xr.DataArray]
    """For each variable, with a dimension for the seed and one for the slots."""
    coordinates: xr.Dataset
    """With every key of the model."""
    about: dict[str, Any]
    """What must agree between the cubes, and the variables' attributes."""


def merge(cubes: Iterable[StorePath | xr.Dataset], store: StorePath | None = None) -> Cube:
    """Join stores into one cube, and pool the cells that were run on different seeds.

    A cell that no store has is NaN. One that several have on one seed counts once, with its
    longest run. Stores that mean different things by one label are refused.

    Args:
        cubes: The stores' paths, or the cubes that `open` gave.
        store: A new folder or URL for the result.

    Example:
        >>> for seed in 1, 2:
        ...     _ = mcflow.run({"seed": seed, "replicates": 500, "model": {"m": 5}}, f"{seed}.zarr")
        >>> mcflow.merge(["1.zarr", "2.zarr"]).replicates.item()
        1000
    """
    if isinstance(cubes, str | Path | xr.Dataset) or not (given := list(cubes)):
        raise InputError("give a list of stores to merge")
    location = None if store is None else Location(store)
    if location and (location.names() or location.fs.isfile(location.root)):
        raise InputError(f"{location.name} exists already; merge into a new store")
    sources = list(map(_read, given))
    about = reduce(_agreed, sources[1:], sources[0].about)
    coordinates = _joined_coordinates(sources, about)
    sums = {
        name: reduce(
            _longest,
            (_spread(one.sums[name], one, coordinates) for one in sources if name in one.sums),
        )
        for name in about["variables"]
    }
    cube = _pooled(sums, coordinates, about)
    if location is None:
        return cast(Cube, cube.assign_attrs({MERGED: json.dumps(about)}))
    private = {f"{_SUMS}{name}": values for name, values in sums.items()}
    _write(cube.assign(private).assign_attrs({MERGED: json.dumps(about)}), location)
    return opening.open(location.name).load()


def _read(given: StorePath | xr.Dataset) -> _Source:
    if isinstance(given, xr.Dataset):
        whole = (
            opening.open(origin)
            if (origin := given.attrs.get("mcflow_store")) and "memory:" not in origin
            else None
        )
        if whole is None or dict(whole.sizes) != dict(given.sizes):
            raise InputError("merging needs the sums in a store: give its path, or its whole cube")
        given = str(origin)
    cube, location = opening.open(given), Location(given)
    if MERGED in cube.attrs:
        stored = opening.plain(location).load()
        about = json.loads(stored.attrs[MERGED])
        sums = {
            name: stored[f"{_SUMS}{name}"].reset_coords(drop=True) for name in about["variables"]
        }
        return _Source(
            location.name,
            sums,
            cube.coords.to_dataset().assign_coords(about["hidden"]),
            about | {"of": location.name},
        )
    manifest = opening.manifest_of(cube)
    if manifest["format"] == 1 or "leaders" in manifest["spec"]:
        advice = (
            "a probe's cubes cannot be merged"
            if "leaders" in manifest["spec"]
            else "run its spec once more, to migrate it"
        )
        raise InputError(f"{location.name}: {advice}")
    with location.reporting("read"):
        held, damaged = read_sums(location, manifest, "main")
    if damaged:
        raise StoreError(f"{location.name} has {damaged} damaged chunks; run its sweep again")
    axes, seed = manifest["model_axes"], manifest["fixed"]["seed"]
    names = [name for name, axis in axes.items() if axis["is_dimension"]]
    sums, first = {}, 0
    for table in (table for table in TABLES if table[0] in manifest["metrics"]):
        shape = [cube.sizes[name] for name in (*names, *table)]
        count = math.prod(shape[len(names) :])
        rows, first = held[:, first : first + count].reshape(*shape, *held.shape[2:]), first + count
        keys = enumerate(manifest["metrics"][table[0]])
        for name, group in groupby(keys, lambda pair: pair[1].split()[0]):
            places, dimensions = [place for place, _ in group], cube[name].dims
            values = (
                rows[..., places, :] if len(dimensions) > len(shape) else rows[..., places[0], :]
            )
            labels = {key: cube[key].to_numpy() for key in dimensions}
            sums[name] = xr.DataArray(values, labels, (*dimensions, _SLOT)).expand_dims(
                {_SEED: [str(seed)]}
            )
    hidden = {name: axis["labels"][0] for name, axis in axes.items() if name not in cube.coords}
    about = {
        "of": location.name,
        **{key: manifest["fixed"][key] for key in ("kind", "resamples")},
        "seed of the random model": seed
        if manifest.get("is_drawn", True) and "seed" not in axes
        else None,
        "fdp_bins": manifest["spec"]["metrics"].get("fdp_bins"),
        "keys": list(axes),
        "hidden": hidden,
        "order": listed_order(manifest),
        "identities": manifest["identities"],
        "baselines": manifest["baselines"],
        "variables": {name: cube[name].attrs for name in sums},
    }
    return _Source(location.name, sums, cube.coords.to_dataset().assign_coords(hidden), about)


def _agreed(about: dict[str, Any], source: _Source) -> dict[str, Any]:
    theirs = source.about

    def conflict(what: str, advice: str = "") -> InputError:
        return InputError(
            f"{about['of']} and {source.name} differ in {what}, so they cannot be merged{advice}"
        )

    merged = dict(about)
    for key in "kind", "resamples", "fdp_bins", "seed of the random model":
        if None not in (about[key], theirs[key]) and about[key] != theirs[key]:
            advice = "; give both the same `seed` under [model]" * key.startswith("seed")
            raise conflict(f"the {key} ({about[key]} and {theirs[key]})", advice)
        merged[key] = theirs[key] if about[key] is None else about[key]
    for axis in about["identities"].keys() & theirs["identities"].keys():
        for label, identity in theirs["identities"][axis].items():
            if not is_same(about["identities"][axis].get(label, identity), identity):
                raise conflict(f"the numbers, options or code of {axis} '{label}'")
    if bool(about["identities"].get("kind")) != bool(theirs["identities"].get("kind")):
        raise conflict(f"the version of '{about['kind']}'")
    for label, baseline in theirs["baselines"].items():
        if about["baselines"].get(label, baseline) != baseline:
            raise conflict(f"the baseline of '{label}'")
    merged["identities"] = {
        axis: about["identities"].get(axis, {}) | theirs["identities"].get(axis, {})
        for axis in about["identities"] | theirs["identities"]
    }
    orders = about.get("order", {}), theirs.get("order", {})
    merged["order"] = {
        axis: [*orders[0].get(axis, ()), *orders[1].get(axis, ())] for axis in orders[0] | orders[1]
    }
    merged["keys"] = list(dict.fromkeys([*about["keys"], *theirs["keys"]]))
    return merged | {key: about[key] | theirs[key] for key in ("baselines", "variables", "hidden")}


def _joined_coordinates(sources: Sequence[_Source], about: dict[str, Any]) -> xr.Dataset:
    """A key that has other values in another cube becomes a dimension."""
    every = [source.coordinates for source in sources]
    attached = {
        name: values.dims[0]
        for one in every
        for name, values in one.coords.items()
        if values.dims not in ((), (name,))
    }
    keys = [key for key in about["keys"] if key not in attached]
    _add_defaults(sources, keys, about["kind"])
    dimensions = {str(name) for one in every for name in one.dims}
    joined: dict[Any, Any] = {}
    for key in dict.fromkeys([*keys, *_OF_METHODS, *sorted(dimensions)]):
        try:
            labels = sorted({x for one in every if key in one for x in np.ravel(one[key]).tolist()})
        except TypeError:
            raise InputError(f"'{key}' has numbers in one cube and names in another") from None
        if key in dimensions or len(labels) > 1:
            joined[key] = labels
        elif labels and key not in about["hidden"]:
            joined[key] = labels[0]
    check_cells(math.prod(np.size(joined.get(key, 1)) for key in [*keys, *_OF_METHODS[:2]]))
    for name, dimension in attached.items():
        joined[name] = dimension, _attached(every, name, dimension, joined[dimension])
    seeds = {seed for one in sources for sums in one.sums.values() for seed in sums[_SEED].values}
    return xr.Dataset(coords=joined | {_SEED: sorted(seeds)})


def _add_defaults(sources: Sequence[_Source], keys: Sequence[str], kind: str) -> None:
    """For a store that was written before a key existed."""
    fields = MODELS.find(kind).model_fields if kind in MODELS.homes else {}
    for source in sources:
        for key in set(keys) - set(source.about["keys"]):
            if not isinstance(default := getattr(fields.get(key), "default", None), Label):
                raise InputError(f"'{key}' is set in some of the cubes and not in {source.name}")
            source.coordinates.coords[key] = default


def _attached(every: Sequence[xr.Dataset], name: Any, dimension: Any, labels: list[Any]) -> Any:
    """A scenario's key, or a procedure's option."""
    known: dict[Any, Any] = {}
    for one in (one for one in every if name in one and dimension in one.dims):
        if one[name].dims not in ((), (dimension,)):
            raise InputError(
                f"'{name}' is an axis in one cube, and goes with {dimension} in another"
            )
        for label, value in one[name].broadcast_like(one[dimension]).to_series().dropna().items():
            if value != "" and known.setdefault(label, value) != value:
                raise InputError(f"{dimension} '{label}' has another '{name}' in each cube")
    (variable,) = view.attached(name, dimension, [known.get(label) for label in labels])
    return variable.values


def _spread(sums: xr.DataArray, source: _Source, coordinates: xr.Dataset) -> xr.DataArray:
    """On the joined coordinates, with no replicate where the source has no cell."""
    for key in coordinates.dims:
        if key in source.coordinates and not source.coordinates[key].dims:
            sums = sums.expand_dims({key: [source.coordinates[key].item()]})
    order: list[Any] = [
        _SEED,
        *(key for key in coordinates.indexes if key in sums.dims and key != _SEED),
        _SLOT,
    ]
    return sums.reindex(
        {key: coordinates[key].values for key in order[:-1]}, fill_value=0
    ).transpose(*order)


def _longest(one: xr.DataArray, other: xr.DataArray) -> xr.DataArray:
    """On one seed, the shorter run is the start of the longer."""
    ours, theirs = one.to_numpy(), other.to_numpy()
    counts = ours[..., slots.REPLICATES], theirs[..., slots.REPLICATES]
    is_twin = (counts[0] == counts[1]) & (
        ours[..., slots.INHERITED :] == theirs[..., slots.INHERITED :]
    ).all(axis=-1)
    if (
        is_unlike := is_twin & ~np.isclose(ours, theirs, rtol=1e-9, equal_nan=True).all(axis=-1)
    ).any():
        cell = one[..., 0][tuple(np.argwhere(is_unlike)[0])]
        where = listed(
            [f"{str(key).lstrip('_')} = {label.item()}" for key, label in cell.coords.items()], 12
        )
        raise InputError(
            f"two cubes have other numbers for the same replicates of one cell: {where}"
        )
    return one.copy(data=np.where((counts[1] > counts[0])[..., None], theirs, ours))


def _pooled(
    sums: dict[str, xr.DataArray], coordinates: xr.Dataset, about: dict[str, Any]
) -> xr.Dataset:
    variables: dict[str, Any] = {}
    for name, values in sums.items():
        rows, dimensions = reduce(slots.merge, values.to_numpy()), values.dims[1:-1]
        metric = BY_NAME.get(name) or Metric(name, "", lambda x: (x, 1))
        if name in ("fdr", "bias"):  # the first of each table
            prefix = "estimator_" * (name == "bias" and "fdr" in sums)
            done = rows[..., slots.REPLICATES].astype(np.int64)
            variables[f"{prefix}replicates"] = (
                dimensions,
                done,
                {"long_name": "finished replicates"},
            )
            for one in view.provenance(prefix, (), rows):
                if one.values.any() or not one.name.endswith("inherited"):
                    variables[one.name] = (
                        dimensions,
                        one.values,
                        {"long_name": one.description, **one.attributes},
                    )
        value, se = slots.estimate(metric, rows)
        variables[name] = dimensions, value, about["variables"][name]
        variables[f"{name}_se"] = dimensions, se, {"long_name": f"standard error of {name}"}
    return xr.Dataset(variables, coordinates.drop_vars(_SEED).coords)


def _write(cube: xr.Dataset, location: Location) -> None:
    """A folder appears whole, or not at all."""
    words = {
        name: values.astype(object)
        for name, values in cube.coords.items()
        if values.dtype.kind == "U"
    }
    cube = (
        cube.assign_coords(words).drop_encoding().assign_attrs(order=list(map(str, cube.data_vars)))
    )
    partial = Path(f"{location.root}.{uuid.uuid4().hex}.partial")
    with location.reporting("write to"):
        try:
            target: Any = partial if location.is_local else location.zarr
            cube.to_zarr(target, mode="w-", consolidated=False)
            if location.is_local:
                partial.replace(location.root)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
