"""Reading format 1 as format 2. The writer then commits it like any extension."""

import json
from contextlib import suppress
from typing import Any

import numpy as np

from mcflow.arrays import Floats
from mcflow.errors import InputError
from mcflow.inputs.numbers import tidy_number
from mcflow.metrics.builtin import OF_ESTIMATORS
from mcflow.metrics.sums import OBSERVATIONS, REPLICATES, SAMPLER, SAMPLERS, SLOTS, XX, XY, YY, X, Y
from mcflow.metrics.wanted import Metrics
from mcflow.models.base import Model
from mcflow.models.candidates import Candidate
from mcflow.models.gaussian import Gaussian
from mcflow.plugins.plugin import is_plugin_name, plugins_in, replaced
from mcflow.procedures import PROCEDURES
from mcflow.samplers import choose
from mcflow.store import format_1_digest
from mcflow.store.growth import refusal
from mcflow.store.journal import probe_rows
from mcflow.store.location import Location
from mcflow.store.manifest import Manifest
from mcflow.sweep import Sweep
from mcflow.sweep.identity import Identities, Identity, definitions, has_exact_oracle
from mcflow.sweep.probe import STAGES, Probe, ratio_to_level, unseen
from mcflow.sweep.simulate import Work, simulate

_CHANGED = Identity(digest="another")


def upgraded(old: Manifest, sweep: Sweep, identities: Identities) -> Manifest:
    """What is unchanged by the old digests takes today's identity."""
    kind, _, kind_digest = old["fixed"]["kind"].rpartition(" ")
    digests = {
        name: axis["digests"] for name, axis in (old["model_axes"] | old["method_axes"]).items()
    }
    digests["kind"] = {kind: kind_digest} if kind else {}
    theirs: Identities = {
        axis: dict.fromkeys(found, _CHANGED) for axis, found in digests.items() if found
    }
    listed = old["method_axes"].get("procedure", {}).get("labels", ())
    for axis, label, value in definitions(sweep):
        is_unrecorded = axis == "procedure" and label not in listed and is_plugin_name(label)
        if axis == "procedure" and (_has_gained_a_stop(value) or has_exact_oracle(sweep, value)):
            continue
        if is_unrecorded or _digest(value) == digests.get(axis, {}).get(label):
            theirs.setdefault(axis, {})[label] = identities[axis][label]
    metrics: dict[str, Any] = {
        "procedure": Metrics(**old["spec"]["metrics"]).built_in(),
        "estimator": OF_ESTIMATORS,
    }
    axes = {
        kind: {
            name: axis | {"labels": list(map(tidy_number, axis["labels"]))}
            for name, axis in old[kind].items()
        }
        for kind in ("model_axes", "method_axes")
    }
    return (
        old
        | axes
        | {
            "fixed": {key: old["fixed"][key] for key in ("seed", "resamples")}
            | {"kind": kind or kind_digest},
            "metrics": {
                name: [metric.key for metric in measured]
                for name, measured in metrics.items()
                if name in old["method_axes"]
            },
            "identities": theirs,
            "stages": ["pilot", "main"] if old["spec"]["precision"] else ["main"],
            "noise": "1",
        }
    )


def _digest(value: Any) -> str | None:
    if isinstance(value, str):
        return None
    if isinstance(value, dict):
        value = {key: item for key, item in value.items() if key != "label"}
    with suppress(Exception):  # it could not digest everything
        # It digested the user's own object; our copy has the same source and state.
        return format_1_digest.digest(
            replaced(value, lambda p: p.thing if is_plugin_name(p.name) else p.origin or p.thing)
        )
    return "none"


def upgraded_sums(stored: Floats, old: Manifest) -> Floats:
    """A cell had one count and one number of observations, then five sums for each metric."""
    most = max(map(len, old["metrics"].values()))
    sums = np.zeros((*stored.shape[:2], most, SLOTS))
    sums[..., : OBSERVATIONS + 1] = stored[..., None, :2]
    sums[..., X : YY + 1] = stored[..., 2 : 2 + 5 * most].reshape(*sums.shape[:-1], 5)
    return sums


def change_of_model(model: Model) -> str | None:
    """How format 1 read the same keys otherwise."""
    if isinstance(model, Gaussian) and model.negative_nulls:
        return "a negative mean was no null in a one-sided test"
    if isinstance(model, Gaussian) and model.mean is not None:
        assert model.mu is not None
        if not np.allclose(model.mu, model.mean, rtol=1e-6, atol=0):
            return "`mean` was not scaled with the covariance"
    return None


def carry_on(sums: Floats, sweep: Sweep) -> None:
    """Refuse to continue a cell under another meaning, and name the samplers: format 1 chose them
    as we do, and did not record the choice."""
    begun = sums[..., REPLICATES] > 0
    for point in np.flatnonzero(begun.any(axis=(1, 2))).tolist():
        model, kind = sweep.grid.model(point), sweep.grid.kind.labels[0]
        if change := change_of_model(model):
            raise refusal("model", f"cells in which {change}", "today's meaning", "recompute", kind)
        codes = [SAMPLERS.index(choose(model, method).name) for method in sweep.methods]
        sums[point, ..., SAMPLER] = begun[point] * np.array(codes)[:, None]


def _has_gained_a_stop(entry: Any) -> bool:
    return PROCEDURES.name(entry) == "adaptive_bh" and PROCEDURES.build(entry)[0].first_stage


def read_probe(
    location: Location, sweep: Sweep, new: Manifest
) -> tuple[Manifest, dict[str, Floats]]:
    """A probe's journal, as the manifest and the sums that give the same estimates."""
    settings, rows = probe_rows(location)
    first = sweep.grid.model(0)
    if not (isinstance(sweep, Probe) and isinstance(first, Candidate)):
        raise InputError(f"{location.name} holds a probe")
    (label, alpha), given = sweep.columns[0], dict(first)
    given |= {"alpha": alpha, "procedure": label, "replicates": sweep.replicates}
    for key, stored in settings.items():
        if stored != (now := json.loads(json.dumps(given[key]))):
            raise refusal(key, stored, now)
    if (count := max((row["candidate"] + 1 for row in rows), default=0)) > sweep.grid.size:
        raise refusal("candidates", count, sweep.grid.size)
    sums: dict[str, Floats] = {
        stage: np.zeros((*sweep.shape, *sweep.row_shape)) for stage in STAGES
    }
    for row in rows:
        n, runs = sweep.replicates * STAGES[row["stage"]], row["observations"]
        variance = max(row["se"] ** 2 - unseen(row["m"], n) ** 2, 0) * alpha**2
        both = sums[row["stage"]][row["candidate"], 0]
        for held, mean, scatter in zip(
            both, (row["ratio"] * alpha, row["m0"]), (variance, 0), strict=True
        ):
            held[[REPLICATES, OBSERVATIONS, X, Y, YY]] = n, runs, mean * n, n, n * n / runs
            held[XY] = mean * held[YY]
            held[XX] = mean * held[XY] + scatter * n * n * (runs - 1) / runs
    old: Manifest = new | {"format": 1, "noise": "1", "recomputing": []}
    if any(plugins_in(sweep.procedures)) and not _still_gives(sweep, rows):
        old["identities"] = new["identities"] | {"procedure": {label: _CHANGED}}
    return old, sums


def _still_gives(probe: Probe, rows: list[dict[str, Any]]) -> bool:
    """The journal has only the procedure's name, so some of its estimates are made again."""
    for row in sorted(rows, key=lambda row: row["se"] / row["ratio"])[:8]:
        span = np.zeros((1, 1), int), np.full((1, 1), 4 * probe.replicates)
        sums = simulate(
            probe, "check", Work(np.array([row["candidate"]]), np.arange(1), *span)
        ).sums
        ratio, se = ratio_to_level(sums[0, 0, 0], probe.alpha[0], row["m"])
        if abs(ratio - row["ratio"]) > 6 * np.hypot(se, row["se"]):
            return False
    return True
