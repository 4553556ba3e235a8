"""The spec of a sweep, from TOML or from Python."""

import os
import sys
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, model_validator

from mcflow import pi0, procedures
from mcflow.arrays import Floats, Ints
from mcflow.errors import InputError, explained
from mcflow.metrics import ESTIMATOR_METRICS, Metric, Metrics
from mcflow.models.base import Model
from mcflow.procedures.rules import Rule
from mcflow.randomness import Block
from mcflow.record import Array, Count, Integer, Level, Listed, Record, as_list
from mcflow.simulate import Method
from mcflow.sweep.axes import Axis, describe_entry
from mcflow.sweep.grid import Grid, check_cells
from mcflow.sweep.precision import Precision
from mcflow.toml import read_toml

MAX_METHODS = 10_000
MAX_SUMS_BYTES = 4 * 2**30


class Table(NamedTuple):
    """The columns of the procedures, or of the estimators, and what is measured in them."""

    dimensions: tuple[str, ...]
    columns: slice
    metrics: list[Metric]


class Sweep(Record):
    """A cell is one model of the grid with one method: a procedure at a level, or an estimator."""

    seed: Integer = 0
    replicates: Annotated[Count, Field(le=10**15)] = 10_000
    alpha: Listed[Level] = (0.05,)
    procedures: Listed[Any] = ()
    estimators: Listed[Any] = ()
    resamples: Annotated[Count, Field(le=10**7)] = 1000
    model: dict[str, Any]
    metrics: Metrics = Metrics()
    precision: Precision | None = None
    files: dict[str, Array] = Field(default_factory=dict, repr=False)
    """The numbers in each file that the model names. `load` reads them."""

    @model_validator(mode="before")
    @classmethod
    def _bh_by_default(cls, keys: dict[str, Any]) -> dict[str, Any]:
        return keys if {"procedures", "estimators"} & keys.keys() else {**keys, "procedures": "bh"}

    @classmethod
    def load(
        cls, spec: "Sweep | Mapping[str, Any] | str | os.PathLike[str]", **changes: Any
    ) -> "Sweep":
        """Parse a spec, with those `changes` to its top-level keys that are not None. Files and
        plug-in modules are looked for beside a spec file."""
        folder = Path()
        if isinstance(spec, str | os.PathLike):
            folder, spec = Path(spec).parent, read_toml(spec)
            if str(folder.resolve()) not in sys.path:
                sys.path.append(str(folder.resolve()))
        elif not isinstance(spec, Sweep | Mapping):
            raise InputError(f"a spec is a path, a dict or a Sweep, not {type(spec).__name__}")
        keys = dict(spec) | {key: value for key, value in changes.items() if value is not None}
        if isinstance(keys.get("model"), Mapping):
            for key in keys["model"].keys() & cls.model_fields.keys() - {"seed"}:
                raise InputError(f"'{key}' is under [model]; move it above that line")
            keys["files"] = _read_files(keys["model"], folder, keys.get("files", {}))
        return cls(**keys)

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.model, self.seed, self.files)

    @cached_property
    def method_axes(self) -> dict[str, Axis]:
        """`procedure` and `alpha`, `estimator`, or all three."""
        axes = []
        if self.procedures:
            axes.append(_entries("procedure", procedures.PROCEDURES, self.procedures))
            axes.append(Axis.of("alpha", self.alpha, True))
        if self.estimators:
            axes.append(_entries("estimator", pi0.ESTIMATORS, self.estimators))
        if not axes:
            raise InputError("procedures: the list is empty")
        return {axis.name: axis for axis in axes}

    @cached_property
    def baselines(self) -> dict[str, str]:
        """The label of each procedure's baseline, for those that have one."""
        if not self.procedures or not (given := self.metrics.baseline):
            return {}
        axis = self.method_axes["procedure"]

        def label(name: str) -> str:
            return name if name in axis.labels else procedures.PROCEDURES.canonical(name)

        pairs = dict.fromkeys(axis.labels, given) if isinstance(given, str) else given
        return {label(name): label(baseline) for name, baseline in pairs.items()}

    @cached_property
    def methods(self) -> list[Method]:
        """The columns of a point: each procedure at each level, then each estimator."""
        axes, methods = self.method_axes, []
        if self.procedures:
            named = dict(zip(axes["procedure"].labels, axes["procedure"].values, strict=True))
            entries = {name: name for name in self.baselines.values()} | named
            built = {label: procedures.build(entry) for label, entry in entries.items()}
            for label in named:
                baseline = built.get(self.baselines.get(label, ""))
                methods += [
                    Method(Rule(built[label], alpha), baseline and Rule(baseline, alpha))
                    for alpha in axes["alpha"].values
                ]
        if self.estimators:
            methods += [Method(pi0.build(entry)) for entry in axes["estimator"].values]
        return methods

    @property
    def shape(self) -> tuple[int, int]:
        """Points and columns."""
        return self.grid.size, len(self.procedures) * len(self.alpha) + len(self.estimators)

    @property
    def tables(self) -> list[Table]:
        rules = len(self.procedures) * len(self.alpha)
        tables = [
            Table(("procedure", "alpha"), slice(0, rules), self.metrics.of_rules),
            Table(("estimator",), slice(rules, None), list(ESTIMATOR_METRICS)),
        ]
        return [table for table in tables if table.dimensions[0] in self.method_axes]

    def targets(self, pilot: Floats) -> Ints:
        """The replicates that cells are to get under `precision`, from their pilot's sums."""
        assert self.precision
        needed = [
            self.precision.needed(pilot[..., table.columns, :], table.metrics, self.replicates)
            for table in self.tables
        ]
        return np.concatenate(needed, axis=-1)

    def check(self) -> None:
        """Refuse all that can be refused before any work starts."""
        try:
            self._check()
        except Exception as error:  # this is where plug-ins first run
            raise explained(error) from None

    def _check(self) -> None:
        points, columns = self.shape
        check_cells(points * columns)
        if columns > MAX_METHODS:
            raise InputError(f"{columns:,} procedures times levels; the limit is {MAX_METHODS:,}")
        if (size := 8 * points * columns * self.metrics.slots) > MAX_SUMS_BYTES:
            raise InputError(
                f"metrics: their sums would take {size / 2**30:.1f} GiB; the limit is"
                f" {MAX_SUMS_BYTES // 2**30}. Ask for fewer bins or cells"
            )
        applied = [method.applied for method in self.methods]
        for rule in [*applied, *(method.baseline for method in self.methods)]:
            if isinstance(rule, Rule) and hasattr(rule.procedure, "needs"):
                self._check_null_draws(rule)
        if self.precision:
            self.precision.check({metric.name for table in self.tables for metric in table.metrics})
        self.grid.check(applied)

    def _check_null_draws(self, rule: Rule) -> None:
        name, needs = procedures.PROCEDURES.label(rule.procedure), rule.procedure.needs
        if needs and needs not in self.grid.model_class.nulls:
            raise InputError(
                f"procedures: '{name}' needs {needs} draws from the joint null, which a"
                f" {self.grid.kind[0]} model does not have"
            )
        if needs and rule.alpha * (self.resamples + 1) < 1:
            raise InputError(
                f"resamples = {self.resamples}: too few for '{name}' ever to reject at"
                f" alpha = {rule.alpha:g}"
            )

    def model_at(self, **coordinates: Any) -> Model:
        """The model at these coordinates; an axis with one value may be left out."""
        places = []
        for axis in self.grid.dimensions:
            if axis.name not in coordinates and len(axis.labels) > 1:
                raise InputError(f"select one value of '{axis.name}'")
            places.append(axis.position(coordinates.get(axis.name, axis.labels[0])))
        shape = [len(axis.labels) for axis in self.grid.dimensions]
        return self.grid.model(int(np.ravel_multi_index(places, shape)) if shape else 0)

    def first_block(self, stage: str = "main") -> Block:
        """The pattern of every block, with a fresh workspace."""
        return Block(self.seed, 0, 1, self.resamples, stage)


def _entries(name: str, catalogue: Any, entries: tuple[Any, ...]) -> Axis:
    return Axis.of(name, entries, True, lambda entry: describe_entry(catalogue, entry))


def _read_files(model: Mapping[str, Any], folder: Path, known: Mapping[str, Any]) -> dict[str, Any]:
    files = dict(known)
    for key in ("covariance_file", "concentration_file", "recording_file"):
        for name in set(map(str, as_list(model.get(key, [])))) - files.keys():
            from mcflow import readers

            read = readers.read_series if key == "recording_file" else readers.read_matrix
            files[name] = np.asarray(read(folder / Path(name).expanduser()))
    return files
