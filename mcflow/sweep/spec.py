"""The spec of a sweep, from TOML or from Python."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from mcflow import pi0, procedures
from mcflow.arrays import Floats, Ints
from mcflow.contracts import NULL_DRAWS, Method, Metric, Needs, Rule, Sampler
from mcflow.covariance.dense import check_dense_size
from mcflow.errors import InputError, explained
from mcflow.inputs import defaults
from mcflow.inputs.record import Array, Count, Integer, Level, Listed, Record
from mcflow.metrics.builtin import BY_NAME, OF_ESTIMATORS
from mcflow.metrics.counts import Counts
from mcflow.metrics.sums import REPLICATES, SLOTS
from mcflow.metrics.wanted import CustomMetric, Metrics
from mcflow.models.base import Model
from mcflow.randomness import Block
from mcflow.samplers import choose
from mcflow.sweep import view
from mcflow.sweep.axes import TABLES, Axis, columns
from mcflow.sweep.grid import SCENARIO, Grid, check_cells
from mcflow.sweep.loading import read_keys, resolved
from mcflow.sweep.options import varying
from mcflow.sweep.precision import Precision
from mcflow.sweep.view import Table, Variable
from mcflow.sweep.witness import Trial, made_up_setting

MAX_METHODS = MAX_EACH = 10_000
MAX_SUMS_BYTES = 8 * 2**30


class Sweep(Record):
    """A cell is one model of the grid with one method: a procedure at a level, or an estimator."""

    main_stage: ClassVar[str] = "main"
    """The stage that `replicates` is for."""

    seed: Integer = defaults.SEED
    replicates: Annotated[Count, Field(le=10**15)] = 10_000
    alpha: Listed[Level] = (defaults.ALPHA,)
    procedures: Listed[Any] = ()
    estimators: Listed[Any] = ()
    resamples: Annotated[Count, Field(le=10**7)] = defaults.RESAMPLES
    model: dict[str, Any]
    metrics: Metrics = Metrics()
    precision: Precision | None = None
    files: dict[str, Array] = Field(default_factory=dict, repr=False)
    """The numbers in each file that the model names. `load` reads them."""
    named_baselines: dict[str, Any] = Field(default_factory=dict, repr=False)
    """Likewise the plug-ins that `metrics.baseline` names."""
    folder: Path | None = Field(default=None, repr=False)
    """Where the files were found."""

    @model_validator(mode="before")
    @classmethod
    def _bh_by_default(cls, keys: dict[str, Any]) -> dict[str, Any]:
        is_given = {"procedures", "estimators"} & keys.keys()
        return keys if is_given else {**keys, "procedures": defaults.PROCEDURE}

    @classmethod
    def load(cls, spec: "Spec", folder: Path | None = None, /, **changes: Any) -> Self:
        """Read a spec. `check()` then refuses all that can be refused before any work.

        Args:
            spec: The path of a TOML file, or a dict of the same shape.
            folder: Where to look for files and plug-ins. The default is the spec's own folder.
            **changes: Top-level keys of the spec to replace.

        Example:
            >>> mcflow.Sweep.load({"model": {"m": [10, 20, 50]}}, alpha=[0.05, 0.1]).shape
            (3, 2)
        """
        keys, own_folder = read_keys(spec)
        keys |= {key: value for key, value in changes.items() if value is not None}
        if isinstance(keys.get("model"), Mapping):
            for key in keys["model"].keys() & Sweep.model_fields.keys() - {"seed", "folder"}:
                raise InputError(f"'{key}' is under [model]; move it above that line")
        return cls(**resolved(keys, folder or own_folder))

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.model, self.seed, self.files)

    @cached_property
    def method_axes(self) -> dict[str, Axis]:
        """`procedure` and `alpha`, `estimator`, or all three."""
        axes = []
        if self.procedures:
            axes.append(Axis.of("procedure", self.procedures, True, procedures.PROCEDURES.label))
            axes.append(Axis.of("alpha", self.alpha, True))
        if self.estimators:
            axes.append(Axis.of("estimator", self.estimators, True, pi0.ESTIMATORS.label))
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
    def entries(self) -> dict[str, dict[str, Any]]:
        """By label: the procedures with their baselines, the estimators and the user's metrics."""
        listed = {name: axis.items for name, axis in self.method_axes.items()}
        baselines = {name: self.named_baselines.get(name, name) for name in self.baselines.values()}
        names = [metric.name for metric in self.custom_metrics]
        return {
            "procedure": baselines | listed.get("procedure", {}),
            "estimator": listed.get("estimator", {}),
            "metric": dict(zip(names, self.metrics.custom, strict=False)),
        }

    @cached_property
    def columns(self) -> list[tuple[Any, ...]]:
        return columns({name: axis.labels for name, axis in self.method_axes.items()})

    @cached_property
    def methods(self) -> list[Method]:
        """One for each column."""
        built = {name: procedures.build(entry) for name, entry in self.entries["procedure"].items()}

        def method(label: str, alpha: float | None = None) -> Method:
            if alpha is None:
                return Method(estimator=pi0.build(self.entries["estimator"][label]))
            baseline = built.get(self.baselines.get(label, ""))
            return Method(Rule(built[label], alpha), Rule(baseline, alpha) if baseline else None)

        return [method(*column) for column in self.columns]

    @cached_property
    def custom_metrics(self) -> list[CustomMetric]:
        return [CustomMetric(entry) for entry in self.metrics.custom if self.procedures]

    @cached_property
    def rule_metrics(self) -> list[Metric[Counts]]:
        m = 0
        if (
            "each" in self.metrics.power
            and (m := max(one.setting[0] for one in self.grid.representatives())) > MAX_EACH
        ):
            raise InputError(
                f"metrics.power: 'each' takes up to {MAX_EACH:,} hypotheses, not {m:,}"
            )
        stated = (rule.procedure.guarantee for one in self.specimens.values() for rule in one.rules)
        built_in = self.metrics.with_rates(filter(None, stated)).built_in(m)
        for name in {one.name for one in built_in} & {one.name for one in self.custom_metrics}:
            raise InputError(f"metrics.custom: '{name}' is a built-in metric too; give a 'label'")
        return [*built_in, *map(self._with_range, self.custom_metrics)]

    def _with_range(self, custom: CustomMetric) -> Metric[Counts]:
        """One that gives booleans is a rate."""
        setting = made_up_setting(*self.grid.model(0).setting, self.alpha[0])
        with suppress(Exception):  # a real fault shows on real data
            if Trial.of(custom.name, custom).output(setting).dtype == bool:
                return replace(custom.metric, range=(0, 1))
        return custom.metric

    @cached_property
    def metric_needs(self) -> Needs:
        return frozenset().union(*(metric.needs for metric in self.rule_metrics))

    @cached_property
    def needs(self) -> Needs:
        return self.metric_needs.union(*(method.needs for method in self.methods))

    @cached_property
    def specimens(self) -> dict[tuple[str, int], Method]:
        """One method for each label, since its level has no bearing on how it is run."""
        pairs = zip(self.columns, self.methods, strict=True)
        return {(column[0], len(column)): method for column, method in pairs}

    @cached_property
    def tables(self) -> list[Table]:
        rules, (of_rules, of_estimators) = len(self.procedures) * len(self.alpha), TABLES
        tables = [
            Table(of_rules, slice(0, rules), self.rule_metrics),
            Table(of_estimators, slice(rules, None), OF_ESTIMATORS),
        ]
        return [table for table in tables if table.dimensions[0] in self.method_axes]

    @property
    def shape(self) -> tuple[int, int]:
        """Points and columns."""
        return self.grid.size, len(self.procedures) * len(self.alpha) + len(self.estimators)

    @property
    def row_shape(self) -> tuple[int, int]:
        """That of a cell's sums."""
        return max(len(table.metrics) for table in self.tables), SLOTS

    @property
    def stages(self) -> tuple[str, ...]:
        """Each has its own random numbers, and may depend on the results of those before."""
        return ("pilot", "main") if self.precision else ("main",)

    def due(self, stage: str, sums: Mapping[str, Floats], earlier: Mapping[str, Ints]) -> Ints:
        """The replicates that each cell is to reach, given those of the `earlier` stages."""
        if self.precision is None:
            return np.broadcast_to(self.replicates, self.shape)
        if stage == "pilot":
            return np.broadcast_to(self.precision.pilot_size(self.replicates), self.shape)
        needed = [
            self.precision.needed(sums["pilot"][:, table.columns], table.metrics, self.replicates)
            for table in self.tables
        ]
        held = sums[stage][..., 0, REPLICATES].astype(np.int64)  # a longer pilot may ask for fewer
        return np.maximum(np.concatenate(needed, axis=-1), held)

    def coordinates(self) -> Iterator[Variable]:
        taken = set()
        for variable in view.coordinates(
            [*self.grid.axes, *self.method_axes.values()], self.tables
        ):
            taken.add(variable.name)
            yield variable
        for dimension, key, values in self._attached():
            name = f"{dimension}_{key}" if key in taken or key in BY_NAME else key
            taken.add(name)
            yield from view.attached(name, dimension, values)
        if clips := [method.estimator.clip for method in self.methods if method.estimator]:
            yield Variable("clipped", ("estimator",), np.array(clips), "estimates are clipped to 1")

    def _attached(self) -> Iterator[tuple[str, str, list[Any]]]:
        """What the scenarios set, and the options in which methods differ."""
        for axis in (axis for axis in self.grid.given if axis.name == SCENARIO):
            first = {one.name: one.values[0] for one in self.grid.given}
            models = [dict(self.grid.model_with(first | {SCENARIO: keys})) for keys in axis.values]
            for key in sorted(self.grid.overridden):
                yield SCENARIO, key, [keys.get(key) for keys in models]
        for name, catalogue in ("procedure", procedures.PROCEDURES), ("estimator", pi0.ESTIMATORS):
            entries = self.method_axes[name].values if name in self.method_axes else ()
            yield from ((name, *pair) for pair in varying(entries, catalogue))

    def variables(
        self, points: Ints, sums: Mapping[str, Floats], due: Mapping[str, Ints]
    ) -> Iterator[Variable]:
        """For some points, from each stage's sums and dues there."""
        for table, prefix in zip(self.tables, ("", "estimator_"), strict=False):
            shape = -1, *(len(self.method_axes[name].labels) for name in table.dimensions)
            rows = sums["main"][:, table.columns, : len(table.metrics)]
            target = due["main"][:, table.columns].reshape(shape) if self.precision else None
            yield from view.variables(table, prefix, rows.reshape(*shape, *rows.shape[2:]), target)

    def sampler(self, model: Model, method: Method) -> Sampler:
        return choose(model, method, self.metric_needs)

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
        if (size := 8 * SLOTS * points * columns * self.row_shape[0]) > MAX_SUMS_BYTES:
            raise InputError(
                f"metrics: their sums would take {size / 2**30:.1f} GiB; the limit is"
                f" {MAX_SUMS_BYTES // 2**30}. Ask for fewer bins or cells"
            )
        for method in self.methods:
            for rule in method.rules:
                self._check_null_draws(rule)
        if self.precision:
            self.precision.check({metric.name for table in self.tables for metric in table.metrics})

        def check_model(model: Model) -> None:
            model.check(self.methods)
            for method in self.specimens.values():
                self.sampler(model, method)
            for procedure in {
                rule.procedure for one in self.specimens.values() for rule in one.rules
            }:
                if procedure.check:
                    procedure.check(*model.setting)
            if "sigma" in self.needs:
                check_dense_size(model.setting[0])

        self.grid.check(check_model)

    def _check_null_draws(self, rule: Rule) -> None:
        name, needs = rule.procedure.name, rule.procedure.needs & NULL_DRAWS
        offered = self.grid.model_class.null_draws
        if "limit" in rule.procedure.needs and "joint" not in offered:
            needs |= {"oracle"}
        for missing in needs - offered:
            raise InputError(
                f"procedures: '{name}' needs {missing} draws from the joint null, which a"
                f" {self.grid.kind.labels[0]} model does not have"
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


Spec = Sweep | Mapping[str, Any] | str | os.PathLike[str]
