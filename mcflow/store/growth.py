"""Extension: which cells of a grown sweep a store already holds. Any other change is refused."""

from itertools import product
from typing import Any

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.errors import InputError, listed
from mcflow.store.manifest import Manifest
from mcflow.sweep.grid import Grid


def refusal(key: str, stored: object, now: object) -> InputError:
    return InputError(
        f"{key}: the store has {stored}, but the spec has {now}. A store can only grow;"
        " restore the key, or run into a new store"
    )


class Growth:
    """For each point and column of the new sweep, its place in the old one, or -1."""

    def __init__(self, old: Manifest, new: Manifest, grid: Grid) -> None:
        for key, stored in old["fixed"].items():
            if stored != new["fixed"][key]:
                raise refusal(key, stored, new["fixed"][key])
        for group in ("model_axes", "method_axes"):
            for key, axis in old[group].items():
                _check_axis(key, axis, new[group].get(key))
        _check_baselines_and_precision(old, new)
        self.points = _old_points(old["model_axes"], new["model_axes"], grid)
        old_columns = {column: place for place, column in enumerate(_columns(old))}
        self.columns = np.array([old_columns.get(column, -1) for column in _columns(new)])

    def carry(self, old_sums: Floats) -> Floats:
        sums = old_sums[np.ix_(self.points, self.columns)]
        sums[self.points < 0] = 0
        sums[:, self.columns < 0] = 0
        return sums


def _check_baselines_and_precision(old: Manifest, new: Manifest) -> None:
    for procedure in old["method_axes"].get("procedure", {}).get("labels", ()):
        stored, now = (manifest["baselines"].get(procedure) for manifest in (old, new))
        if stored != now:
            raise refusal(f"metrics.baseline of {procedure}", stored, now)
    stored, now = (manifest["spec"]["precision"] for manifest in (old, new))
    if now and not (
        stored and now["se"] <= stored["se"] and {*stored["metric"]} <= {*now["metric"]}
    ):
        raise refusal("precision", stored or "none", now)


def _check_axis(key: str, stored: dict[str, Any], now: dict[str, Any] | None) -> None:
    key = {"procedure": "procedures", "estimator": "estimators", "draw": "draws"}.get(key, key)
    if now is None:
        raise refusal(key, listed(stored["labels"]), "none")
    if missing := sorted(set(stored["labels"]) - set(now["labels"])):
        raise refusal(key, listed(missing), listed(now["labels"]))
    for label in map(str, stored["labels"]):
        if stored["digests"].get(label) != now["digests"].get(label):
            what = "values" if label == "given" else f"numbers, options or code for '{label}'"
            raise refusal(key, f"its own {what}", "different ones")


def _columns(manifest: Manifest) -> list[Any]:
    labels = {name: axis["labels"] for name, axis in manifest["method_axes"].items()}
    rules = product(labels.get("procedure", ()), labels.get("alpha", ()))
    return [*rules, *labels.get("estimator", ())]


def _old_points(old: dict[str, Any], new: dict[str, Any], grid: Grid) -> Ints:
    sizes = [len(axis["labels"]) for axis in old.values()]
    strides = {key: int(np.prod(sizes[place + 1 :])) for place, key in enumerate(old)}
    offsets = np.zeros(1)
    for key, axis in new.items():
        places = {label: place for place, label in enumerate(old.get(key, axis)["labels"])}
        steps = [places.get(label, np.nan) * strides.get(key, 0) for label in axis["labels"]]
        offsets = np.add.outer(offsets, steps).ravel()
    points = np.nan_to_num(offsets, nan=-1).astype(np.int64)
    if added := new.keys() - old.keys():
        # A new key keeps the cells that it leaves as they were, such as another family's.
        for point in np.flatnonzero(points >= 0).tolist():
            values = grid.values_at(point)
            before = grid.model_with({key: values[key] for key in values if key not in added})
            if before.identity != grid.model(point).identity:
                points[point] = -1
        if np.unique(points[points >= 0]).size < np.prod(sizes):
            key = min(added)
            raise refusal(key, "none", listed(new[key]["labels"]))
    return points
