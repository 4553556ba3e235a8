"""From each way to write a procedure, ours or a user's, to the one record."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from mcflow.arrays import Bools, Floats
from mcflow.contracts import Adaptive, Procedure, Steps
from mcflow.errors import InputError
from mcflow.evidence import Evidence
from mcflow.plugins.asking import OF_EVIDENCE, Asking
from mcflow.plugins.fingerprint import fingerprint
from mcflow.procedures.guarantees import guarantee_of
from mcflow.procedures.rejecting import rejected
from mcflow.procedures.searched import adjusted_by_search

_HOOKS = {"steps_for": "steps_for", "check": "check_setting"}


def as_procedure(thing: Any, options: Mapping[str, object], name: str) -> Procedure:
    if isinstance(thing, Procedure):
        return thing
    stated: dict[str, Any] = {"guarantee": guarantee_of(thing, name)}
    stated |= {key: getattr(thing, its) for key, its in _HOOKS.items() if hasattr(thing, its)}
    return replace(_procedure(thing, options, name), **stated)


def _procedure(thing: Any, options: Mapping[str, object], name: str) -> Procedure:
    adjusted = getattr(thing, "adjusted", None)
    if hasattr(thing, "critical_values"):
        return _stepwise(thing, name, adjusted)
    if hasattr(thing, "reject"):
        asking = Asking(thing.reject, options, OF_EVIDENCE | {"alpha"}, ("evidence", "alpha"))
        if {"evidence", "rng"} <= asking.asks:
            raise InputError(f"'{name}' asks for 'rng', so it must take 'p' or 'statistics'")
    elif callable(thing):
        asking = Asking(thing, options, OF_EVIDENCE | {"alpha"}, ("p", "alpha"))
    else:
        raise InputError(
            f"{thing!r} is no procedure: give a name, a function of (p, alpha), or an object with"
            " reject(evidence, alpha) or critical_values(m, alpha)"
        )
    declared = getattr(thing, "needs", None) or ()
    needs = asking.needs | ({declared} if isinstance(declared, str) else {*declared})
    adaptive = found if isinstance(found := getattr(thing, "adaptive", None), Adaptive) else None
    return Procedure(name, partial(_reject, asking), None, adjusted, needs, adaptive)


def _reject(asking: Asking, evidence: Evidence, alpha: float) -> Bools:
    mask = np.ascontiguousarray(asking(evidence, "procedure", alpha=alpha))
    if mask.dtype != bool or mask.shape != evidence.shape:
        raise InputError(
            f"'{asking.name}' must return booleans of shape {evidence.shape},"
            f" not {mask.dtype} of shape {mask.shape}"
        )
    return mask


def _stepwise(thing: Any, name: str, adjusted: Any) -> Procedure:
    if (direction := getattr(thing, "direction", None)) not in ("up", "down"):
        raise InputError(f"{name}.direction must be 'up' or 'down'")
    offered = frozenset({"m", "alpha", "sigma", "df", "sided"})
    asking = Asking(thing.critical_values, {}, offered, ("m", "alpha"))

    def levels(m: int, alpha: float, evidence: Any = None) -> Floats:
        values = asking(evidence, "", m=m, alpha=alpha).astype(float)
        if values.shape != (m,) or not (np.diff(values, prepend=0) >= 0).all():
            raise InputError(f"{name}.critical_values must return {m} non-decreasing levels")
        return np.minimum(values, 1)

    if not asking.needs:
        steps = Steps(direction, levels, getattr(thing, "critical_value", None))
        searched = partial(adjusted_by_search, partial(_count, steps))
        return Procedure(name, partial(rejected, steps), steps, adjusted or searched)

    def setting(evidence: Evidence, alpha: float) -> object:
        sigma = fingerprint(evidence.sigma) if "sigma" in asking.needs else None
        return evidence.m, evidence.law, alpha, sigma

    @cached(LRUCache(256), key=setting, lock=threading.Lock())
    def steps_for(evidence: Evidence, alpha: float) -> Steps:
        values = levels(evidence.m, alpha, evidence)
        return Steps(direction, lambda m, alpha: values)

    def reject(evidence: Evidence, alpha: float) -> Bools:
        return rejected(steps_for(evidence, alpha), evidence, alpha)

    return Procedure(name, reject, adjusted=adjusted, needs=asking.needs, steps_for=steps_for)


def _count(steps: Steps, ascending: Floats, alpha: float) -> int:
    is_met = ascending <= steps.critical_values(len(ascending), alpha)
    if steps.direction == "up":
        return int(np.flatnonzero(is_met).max(initial=-1)) + 1
    return int(np.append(is_met, False).argmin())
