"""What lies behind a cell: its model, its Sigma and mean, and any one of its replicates.

Each is the cell's own, or is refused.
"""

import logging
from dataclasses import replace
from itertools import product
from typing import Any, Literal

import numpy as np
import xarray as xr

from mcflow.contracts import Method
from mcflow.covariance.dense import check_dense_size
from mcflow.cube.opening import manifest_of, sweep_of
from mcflow.cube.queries.tables import meanings
from mcflow.errors import InputError
from mcflow.inputs.numbers import tidy_number
from mcflow.models.base import Model, Normals
from mcflow.plugins.asking import RNG_RUN
from mcflow.randomness import noise_version
from mcflow.samplers.plain import PlainSampler
from mcflow.store import format_1
from mcflow.store.manifest import Manifest, fingerprints
from mcflow.sweep.identity import identify, is_same
from mcflow.sweep.spec import Spec, Sweep

log = logging.getLogger(__name__)

_COUNTS = "rejections", "false_rejections"
_FOREIGN = "this cell was joined from another cube, or computed from several; ask its own cube"


class Cell:
    """A cube that has been narrowed to one model, checked against the sweep that made it."""

    def __init__(self, cube: xr.Dataset, spec: Spec | None, *parts: Literal["methods"]) -> None:
        self._cube, self.manifest = cube, manifest_of(cube)
        self.sweep = sweep = sweep_of(cube, "model", *parts) if spec is None else Sweep.load(spec)
        labels = {key: self._label(key, axis) for key, axis in self.manifest["model_axes"].items()}
        self._check_origin(labels)
        for key in ("seed", "resamples"):
            self._require(key, self.manifest["fixed"][key] == getattr(sweep, key))
        given = {axis.name for axis in sweep.grid.given}
        for axis in sweep.grid.axes:
            is_default = axis.name not in given and axis.name not in labels
            self._require(axis.name, is_default or labels.get(axis.name) in axis.labels)
        for key in labels.keys() - {axis.name for axis in sweep.grid.axes}:
            self._require(key, False)
        self.model = sweep.model_at(**labels)
        self._identities = identify(sweep, [self.model])
        if self.manifest["format"] == 1:
            self.manifest = format_1.upgraded(self.manifest, sweep, self._identities)
            if change := format_1.change_of_model(self.model):
                raise InputError(f"this cell is from release 0.1.0, in which {change}")
        self._require("kind", self.manifest["fixed"]["kind"] == sweep.grid.kind.labels[0])
        for key, label in {"kind": sweep.grid.kind.labels[0], **labels}.items():
            self.check_unchanged(key, label)

    def check_unchanged(self, axis: str, label: str) -> None:
        both = (
            found.get(axis, {}).get(label)
            for found in (self.manifest["identities"], self._identities)
        )
        self._require(f"{axis} '{label}'", is_same(*both))

    def _require(self, what: str, holds: bool) -> None:
        if not holds:
            raise InputError(f"{what} is not as it was when this cube was computed")

    def _label(self, key: str, axis: Manifest) -> Any:
        is_coordinate = key in self._cube.coords and axis["labels"] != ["given"]
        labels = np.ravel(self._cube[key]).tolist() if is_coordinate else axis["labels"]
        if len(set(labels)) != 1:
            raise InputError(f"select one value of '{key}'")
        if labels[0] not in axis["labels"]:
            raise InputError(_FOREIGN)
        return tidy_number(labels[0])

    def _check_origin(self, labels: dict[str, Any]) -> None:
        cube, manifest = self._cube, self.manifest
        if "fingerprint" not in cube or manifest["format"] == 1:
            return
        methods = next(iter(manifest["method_axes"]))
        own = np.ravel(cube[methods]).tolist() if methods in cube.coords else None
        chosen = {key: [label] for key, label in labels.items()}
        chosen[methods] = own or manifest["method_axes"][methods]["labels"]
        if not np.isin(cube["fingerprint"], fingerprints(manifest, chosen)).all():
            raise InputError(_FOREIGN)


def model(cube: xr.Dataset, spec: Spec | None = None) -> Model:
    return Cell(cube, spec).model


def covariance(cube: xr.Dataset, spec: Spec | None = None) -> xr.DataArray:
    """Sigma of the statistics; for tests of correlations, the correlations of the data."""
    behind = model(cube, spec)
    if isinstance(behind, Normals):
        check_dense_size(behind.setting[0])
    return xr.DataArray(behind.sigma, dims=("i", "j"), name="correlation")


def mean(cube: xr.Dataset, spec: Spec | None = None) -> xr.DataArray:
    behind = model(cube, spec)
    if not isinstance(behind, Normals) or behind.setting[0] > 10**8 or behind.mu is None:
        raise InputError("this model has no one mean vector")
    return xr.DataArray(behind.mu.copy(), dims="i", name="mean")


def replay(cube: xr.Dataset, replicate: int = 0, spec: Spec | None = None) -> xr.Dataset:
    """One replicate, exactly as the sweep drew it, under each of the cube's methods.

    A sampler that draws only counts has no `statistic`, `p`, `is_null` or `rejected`.
    """
    if not isinstance(replicate, int | np.integer) or replicate < 0:
        raise InputError(f"replicate = {replicate!r}: should be a whole number, 0 or more")
    cell, parts = Cell(cube, spec, "methods"), []
    inherited = [int(cube[name].max()) for name in cube if str(name).endswith("inherited")]
    if cell.manifest["noise"] != noise_version() or replicate < max(inherited, default=0):
        raise InputError(
            f"replicate {replicate} was drawn by another version of mcflow or NumPy, with other"
            " random numbers; replay it with that version"
        )
    stage = meanings(cube["stage"]).item() if "stage" in cube else "main"
    for table in cell.sweep.tables:
        if not (labels := _at_hand(cube, cell, table.dimensions)):
            continue
        part, shape = xr.Dataset(coords=labels), [len(values) for values in labels.values()]
        method_of = dict(zip(cell.sweep.columns, cell.sweep.methods, strict=True))
        chosen = (method_of[column] for column in product(*labels.values()))
        seen = [_replayed(cell, method, stage, int(replicate)) for method in chosen]
        for name in (name for name in seen[0] if all(name in one for one in seen)):
            values = np.array([one[name] for one in seen])
            if name in ("statistic", "p", "is_null") and (values == values[0]).all():
                part[name] = "hypothesis", values[0]
            else:
                dimensions = [*labels, *["hypothesis"] * (values.ndim - 1)]
                part[name] = dimensions, values.reshape(*shape, *values.shape[1:])
        parts.append(part.squeeze([name for name in labels if name not in cube.dims]))
    if not parts:
        raise InputError(
            "the methods are Python objects, or plug-ins of a store that was not written here;"
            " pass the spec as `spec=`"
        )
    return xr.merge(parts, compat="override")


def _at_hand(cube: xr.Dataset, cell: Cell, dimensions: tuple[str, ...]) -> dict[str, list[Any]]:
    """The cube's labels along each dimension, less those that only the spec could give."""
    labels = {}
    for name in dimensions:
        theirs = list(map(tidy_number, np.ravel(cube.coords.get(name, [])).tolist()))
        known = cell.sweep.method_axes[name]
        for label in theirs:
            if label in known.labels:
                cell.check_unchanged(name, label)
            else:
                log.warning("The replay leaves out %s %r; pass its spec as `spec=`.", name, label)
        labels[name] = [label for label in theirs if label in known.labels]
    return labels if all(labels.values()) else {}


def _replayed(cell: Cell, method: Method, stage: str, replicate: int) -> dict[str, Any]:
    sampler = cell.sweep.sampler(cell.model, method)
    index, row = divmod(replicate, sampler.block_size)
    unit = RNG_RUN if "rng" in method.needs else 1
    rows = min((row // unit + 1) * unit, sampler.block_size)
    block = cell.model.own(replace(cell.sweep.first_block(stage), index=index, replicates=rows))
    seen: dict[str, Any]
    if method.estimator:
        seen = {"error": sampler.errors(block, [method.estimator])[0, row]}
        sample = (
            sampler.sample(block)
            if isinstance(sampler, PlainSampler) and sampler.name != "binned"
            else None
        )
    else:
        outcomes = sampler.outcomes(block, method.rules[:1], frozenset({"counts", "rejected"}))
        seen, sample = {name: getattr(outcomes, name)[0, row] for name in _COUNTS}, None
        if outcomes.decisions:
            sample, seen["rejected"] = (
                outcomes.decisions[0].sample,
                outcomes.decisions[0].rejected[row],
            )
    if sample:
        evidence = sample.evidence
        is_null = np.broadcast_to(sample.is_null, evidence.shape)[row]
        seen |= {"statistic": evidence.statistics[row], "p": evidence.p[row], "is_null": is_null}
    return seen
