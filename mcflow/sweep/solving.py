"""One model's cells, solved for the value of a key at which a metric meets its target."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from mcflow.arrays import Floats
from mcflow.errors import InputError, unknown
from mcflow.inputs.record import as_list
from mcflow.metrics.sums import estimate
from mcflow.sweep.grid import SCENARIO
from mcflow.sweep.inverse import ROUGH, Found, Range, Search
from mcflow.sweep.simulate import Work, simulate
from mcflow.sweep.spec import Spec, Sweep
from mcflow.sweep.view import Table

RESULTS = "value", "lower", "upper", "achieved", "achieved_se", "replicates", "nearest_at"
_RANGES = {
    "n": Range(64, 1, 10**9, is_whole=True),
    "effect": Range(1.0, 1e-6, 1e4),
    "alpha": Range(0.05, 1e-12, 1 - 1e-6),
}
_ASKED_BY = {"power_any": "any", "power_all": "all", "power_each": "each"}
_MOST_REPLICATES = 10**9


@dataclass(frozen=True)
class Problem:
    sweep: Sweep
    """It has the unknown at one value, where the search starts."""
    unknown: str
    metric: str
    target: float
    se: float | None

    @classmethod
    def of(
        cls,
        spec: Spec,
        key: str,
        targets: Mapping[str, float],
        se: float | None,
        replicates: int | None,
    ) -> "Problem":
        if len(targets) != 1:
            raise InputError(f"give one target, such as power=0.8, not {len(targets)}")
        ((metric, target),), keys = targets.items(), dict(Sweep.load(spec, replicates=replicates))
        if not isinstance(target, int | float) or not math.isfinite(target):
            raise InputError(f"{metric} = {target!r}: the target must be a number")
        if se is not None and not se > 0:
            raise InputError(f"se = {se}: it must be above 0")
        table = keys if key == "alpha" else (model := dict(keys["model"]))
        keys["model"] = keys["model"] if key == "alpha" else model
        given = [x for x in as_list(table.get(key, [])) if isinstance(x, int | float) and x > 0]
        if not given and key not in _RANGES:
            raise InputError(
                f"to solve for '{key}', give it a positive value under [model] to start from"
            )
        table[key] = given[len(given) // 2] if given else _RANGES[key].start
        wanted = dict(keys["metrics"])
        wanted["power"] = (*wanted["power"], *filter(None, [_ASKED_BY.get(metric)]))
        wanted |= {
            flag: True for flag in ("fnr", "pfdr", "mfdr", "directional") if metric.startswith(flag)
        }
        precision, keys["precision"] = keys["precision"], None
        problem = cls(
            Sweep(**keys | {"metrics": wanted}),
            key,
            metric,
            target,
            se or (precision and precision.se),
        )
        if key in problem.sweep.grid.overridden:
            raise InputError(f"a scenario sets '{key}', so it cannot be solved for")
        low, high = problem.table.metrics[problem.places[0]].range
        if not low < target < high:
            raise InputError(
                f"{metric} = {target:g}: the target must lie between {low:g} and {high:g}"
            )
        return problem

    @cached_property
    def table(self) -> Table:
        for table in self.sweep.tables:
            if any(metric.name == self.metric for metric in table.metrics):
                return table
        raise unknown(
            "metric", self.metric, {one.name for t in self.sweep.tables for one in t.metrics}
        )

    @cached_property
    def places(self) -> list[int]:
        return [k for k, metric in enumerate(self.table.metrics) if metric.name == self.metric]

    @property
    def columns(self) -> range:
        return range(self.sweep.shape[1])[self.table.columns]

    def solve(self, point: int) -> Floats:
        """Of shape (columns, the metric's coordinates, RESULTS)."""
        start = self.sweep.alpha[0] if self.unknown == "alpha" else self.sweep.model[self.unknown]
        is_whole = isinstance(getattr(self.sweep.grid.model(point), self.unknown, start), int)
        span = _RANGES.get(
            self.unknown, Range(1, 1, 10**9, True) if is_whole else Range(1, 1e-9, 1e9)
        )
        sweep_at = cache(partial(self._sweep_at, point))

        @cache
        def sums(column: int, x: float, replicates: int, stage: str) -> Floats | None:
            if (sweep := sweep_at(x)) is None:
                return None
            work = Work(
                np.zeros(1, int),
                np.array([column]),
                np.zeros((1, 1), int),
                np.full((1, 1), replicates),
            )
            return simulate(sweep, stage, work).sums[0, 0]

        def curve(
            column: int, place: int, x: float, replicates: int, stage: str = "main"
        ) -> tuple[float, float] | None:
            if (rows := sums(column, x, replicates, stage)) is None or place >= len(rows):
                return None
            value, se = estimate(self.table.metrics[place], rows[place])
            return float(value), float(se)

        results = np.full((len(self.columns), len(self.places), len(RESULTS)), np.nan)
        for (row, column), (at, place) in (
            (c, p) for c in enumerate(self.columns) for p in enumerate(self.places)
        ):
            search = partial(Search, partial(curve, column, place), self.target)
            found, replicates = self._search(search, span._replace(start=start))
            if found.nearest:
                results[row, at, [3, 5, 6]] = found.nearest[1], replicates, found.nearest[0]
            else:
                fresh = curve(column, place, found.value, replicates, "confirm") or (np.nan, np.nan)
                results[row, at, :6] = *found[:3], *fresh, replicates
        return results

    def _search(self, search: Any, span: Range) -> tuple[Found, int]:
        replicates = self.sweep.replicates
        if self.se and (rough := search(span).solve(ROUGH)).nearest is None:
            error = search(span).curve(rough.value, 4 * ROUGH)[1]
            replicates = min(
                max(math.ceil(4.2 * ROUGH * (error / self.se) ** 2), ROUGH), _MOST_REPLICATES
            )
        return search(span).solve(replicates), replicates

    def _sweep_at(self, point: int, x: float) -> Sweep | None:
        """None where the model refuses the value."""
        sweep, grid = self.sweep, self.sweep.grid
        model = grid.values_at(point) | {"kind": grid.kind.values[0]}
        if SCENARIO in model:
            model |= model.pop(SCENARIO)
        keys = (
            {"model": model, "alpha": x}
            if self.unknown == "alpha"
            else {"model": model | {self.unknown: x}}
        )
        try:
            (changed := Sweep(**dict(sweep) | keys)).check()
        except InputError:
            return None
        return changed
