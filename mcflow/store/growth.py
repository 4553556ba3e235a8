"""What a store's sums are worth to a changed sweep.

Whatever would blend two meanings in a cell, or lose finished work, is refused unless the user has
asked for it. A cell with no replicate has nothing to lose.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mcflow.arrays import Bools, Floats, Ints
from mcflow.errors import InputError, listed, unknown
from mcflow.metrics.builtin import DIFFERENCES
from mcflow.store.manifest import Manifest
from mcflow.sweep.axes import TABLES, columns
from mcflow.sweep.grid import Grid
from mcflow.sweep.identity import is_same

_KEYS = {
    "procedure": "procedures",
    "estimator": "estimators",
    "metric": "metrics",
    "draw": "draws",
    "candidate": "candidates",
}
_UNNAMED = ("given", "matrix")


@dataclass(frozen=True)
class Edits:
    """What the user has asked to lose, by label."""

    recompute: Collection[str] = ()
    drop: Collection[str] = ()


def refusal(key: str, stored: object, now: object, flag: str = "", label: str = "") -> InputError:
    remedy = {
        "": "A store can only grow; restore the key, or run into a new store",
        "recompute": f"To compute those cells again and keep the rest, add --recompute '{label}'",
        "drop": f"To delete its cells and keep the rest, add --drop '{label}'",
    }[flag]
    in_python = f" (in Python, {flag}=['{label}'])" * bool(flag)
    key = _KEYS.get(key, key)
    return InputError(f"{key}: the store has {stored}, but the spec has {now}. {remedy}{in_python}")


class _Part(NamedTuple):
    """Something with a label in the old sweep, and the sums that rest on it."""

    axis: str
    label: str
    cells: Any
    """An index into (points, columns, metrics)."""
    is_kept: bool = True

    @property
    def name(self) -> str:
        return self.axis if self.label in _UNNAMED else self.label


class Growth:
    """`begun` marks the old (points, columns, metrics) that have replicates."""

    def __init__(
        self, old: Manifest, new: Manifest, grid: Grid, begun: Bools, edits: Edits
    ) -> None:
        self._old, self._new, self._begun = old, new, begun
        self._columns = columns(_labels(old))
        self.stale = np.zeros(begun.shape, bool)
        for key, stored in old["fixed"].items():
            self._lose(..., refusal(key, stored, new["fixed"][key]), stored != new["fixed"][key])
        for part in self._parts():
            self._settle(part, edits)
        self._check_baselines(edits)
        self._check_precision()
        levels = _labels(new).get("alpha", ())
        if lost := [c for c in self._columns if len(c) == 2 and c[1] not in levels]:
            missing = listed(sorted({alpha for _, alpha in lost}))
            cells = ..., np.isin(np.arange(len(self._columns)), self._places(lost)), slice(None)
            self._lose(cells, refusal("alpha", missing, listed(levels)))
        self._points = self._old_points(grid)

    def carry(self, old_sums: Floats, shape: tuple[int, ...]) -> Floats:
        sums, kept = np.zeros(shape), np.flatnonzero(self._points >= 0)
        old_sums[self.stale] = 0
        old_places = {column: place for place, column in enumerate(self._columns)}
        for table in TABLES:
            before, after = (m["metrics"].get(table[0], []) for m in (self._old, self._new))
            rows = [(place, before.index(key)) for place, key in enumerate(after) if key in before]
            pairs = [
                (place, old_places[column])
                for place, column in enumerate(columns(_labels(self._new)))
                if len(column) == len(table) and column in old_places
            ]
            if rows and pairs:
                (to, source), (to_row, source_row) = np.transpose(pairs), np.transpose(rows)
                sums[np.ix_(kept, to, to_row)] = old_sums[
                    np.ix_(self._points[kept], source, source_row)
                ]
        return sums

    def _lose(self, cells: Any, unless_empty: InputError | None, applies: bool = True) -> None:
        if applies:
            if unless_empty and (self._begun[cells] & ~self.stale[cells]).any():
                raise unless_empty
            self.stale[cells] = True

    def _places(self, chosen: Collection[Any]) -> list[int]:
        wanted = set(chosen)
        return [place for place, column in enumerate(self._columns) if column in wanted]

    def _of_method(self, axis: str, labels: Collection[str]) -> Ints:
        size = next(len(table) for table in TABLES if table[0] == axis)
        return np.array(
            self._places([c for c in self._columns if len(c) == size and c[0] in labels]), int
        )

    def _of_metrics(self, procedures: Collection[str], names: Collection[str]) -> Any:
        keys = self._old["metrics"].get("procedure", ())
        rows = np.flatnonzero([key in names or key.split()[0] in names for key in keys])
        return slice(None), *np.ix_(self._of_method("procedure", procedures), rows)

    def _parts(self) -> Iterator[_Part]:
        old, new = self._old, self._new
        yield _Part("kind", old["fixed"]["kind"], ...)
        for axis, described in old["model_axes"].items():
            for label in old["identities"].get(axis, ()):
                if label in new["model_axes"].get(axis, {}).get("labels", ()):
                    yield _Part(axis, label, self._place(axis) == described["labels"].index(label))
        for axis in ("procedure", "estimator"):
            for label in _labels(old).get(axis, ()):
                cells = slice(None), self._of_method(axis, [label])
                yield _Part(axis, label, cells, label in _labels(new).get(axis, ()))
        for key in old["metrics"].get("procedure", ()) if "procedure" in new["metrics"] else ():
            cells = self._of_metrics(_labels(old)["procedure"], [key])
            yield _Part("metric", key.split()[0], cells, key in new["metrics"]["procedure"])

    def _is_changed(self, axis: str, label: str) -> bool:
        return not is_same(
            *(m["identities"].get(axis, {}).get(label) for m in (self._old, self._new))
        )

    def _settle(self, part: _Part, edits: Edits) -> None:
        axis, label, cells, is_kept = part
        if not is_kept:
            error = refusal(axis, f"'{label}'", "not, or not all of it", "drop", label)
            self._lose(cells, None if label in edits.drop else error)
        elif (is_changed := self._is_changed(axis, label)) or part.name in edits.recompute:
            what = "values" if label in _UNNAMED else f"numbers, options or code for '{label}'"
            error = refusal(axis, f"its own {what}", "different ones", "recompute", part.name)
            is_asked = part.name in edits.recompute
            is_resumed = not is_changed and part.name in self._old.get("recomputing", ())
            self._lose(cells, None if is_asked else error, not is_resumed)

    def _check_baselines(self, edits: Edits) -> None:
        """Only the differences rest on a baseline."""
        names, new = [metric.name for metric in DIFFERENCES], self._new["baselines"]
        for procedure in _labels(self._old).get("procedure", ()):
            stored, now = self._old["baselines"].get(procedure), new.get(procedure)
            is_changed = stored != now or (stored and self._is_changed("procedure", stored))
            is_asked = (now or procedure) in edits.recompute
            is_resumed = not is_changed and now in self._old.get("recomputing", ())
            if (is_changed or (now and is_asked)) and not is_resumed:
                theirs = now if now != stored else "different code or options for it"
                key = f"metrics.baseline of {procedure}"
                error = refusal(key, f"'{stored}'", theirs, "recompute", now or procedure)
                cells = self._of_metrics([procedure], names)
                self._lose(cells, None if is_asked or not stored else error)

    def _check_precision(self) -> None:
        stored, now = (manifest["spec"]["precision"] for manifest in (self._old, self._new))
        is_tighter = stored and now and now["se"] <= stored["se"]
        is_allowed = not now or (is_tighter and {*stored["metric"]} <= {*now["metric"]})
        self._lose(..., refusal("precision", stored or "none", now), not is_allowed)

    def _place(self, axis: str) -> Ints:
        """Of each old point along an old axis."""
        size = len(self._old["model_axes"][axis]["labels"])
        return np.arange(len(self._begun)) // self._stride(axis) % size

    def _stride(self, axis: str) -> int:
        sizes = {key: len(one["labels"]) for key, one in self._old["model_axes"].items()}
        return (
            math.prod(list(sizes.values())[list(sizes).index(axis) + 1 :]) if axis in sizes else 0
        )

    def _old_points(self, grid: Grid) -> Ints:
        """For each new point, its place among the old ones, or -1."""
        old, new = self._old["model_axes"], self._new["model_axes"]
        removed = {}
        for key, axis in old.items():
            labels, now = axis["labels"], new.get(key, {}).get("labels", [])
            if key not in new and len(labels) == 1 and key not in self._old["identities"]:
                removed[key] = labels[0]
            elif missing := sorted(set(labels) - set(now)):
                cells = np.isin(labels, missing)[self._place(key)]
                self._lose(cells, refusal(key, listed(missing), listed(now) or "none"))
        offsets = np.zeros(1)
        for key, axis in new.items():
            places = {label: place for place, label in enumerate(old.get(key, axis)["labels"])}
            steps = np.array([places.get(label, np.nan) for label in axis["labels"]])
            offsets = np.add.outer(offsets, steps * self._stride(key)).ravel()
        points = np.nan_to_num(offsets, nan=-1).astype(np.int64)
        added = {axis.name for axis in grid.given} - old.keys()
        if (added or removed) and not self.stale.all():
            # A key that comes or goes keeps the cells that it leaves as they were.
            for point in np.flatnonzero(points >= 0).tolist():
                if not _is_unmoved(grid, point, added, removed):
                    points[point] = -1
            key = min(added or removed)
            now = listed(new[key]["labels"]) if added else "none"
            lost = ~np.isin(np.arange(len(self._begun)), points)
            self._lose(lost, refusal(key, removed.get(key, "none"), now))
        return points


def _is_unmoved(grid: Grid, point: int, added: set[str], removed: dict[str, Any]) -> bool:
    values = {key: value for key, value in grid.values_at(point).items() if key not in added}
    try:
        return grid.model_with(values | removed).identity == grid.model(point).identity
    except InputError:
        return False


def _labels(manifest: Manifest) -> dict[str, list[Any]]:
    return {name: axis["labels"] for name, axis in manifest["method_axes"].items()}


def check_edits(new: Manifest, edits: Edits) -> None:
    known = {new["fixed"]["kind"], *(key.split()[0] for key in new["metrics"].get("procedure", ()))}
    for axis, labels in new["identities"].items():
        known |= {axis if label in _UNNAMED else label for label in labels}
    for label in set(edits.recompute) - known:
        raise unknown("label to recompute", label, known)
    for label in set(edits.drop) & {label for labels in _labels(new).values() for label in labels}:
        raise InputError(f"'{label}' is to be dropped, so remove it from the spec too")
