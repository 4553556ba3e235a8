"""Applying procedures to evidence, and counting what they reject.

A procedure is any object with one of:
- `critical_values(m, alpha)`, m non-decreasing levels, and a `direction`, "up" or "down";
- `reject(evidence, alpha)`, booleans of shape (replicates, m).
With `adjusted(evidence)` it also gives adjusted p-values. With `needs`, it names the null draws
that the evidence must offer.
"""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from mcflow.arrays import Bools, Floats, Ints
from mcflow.errors import InputError
from mcflow.evidence import Evidence, NullLaw
from mcflow.kernels import kernel
from mcflow.kernels.stepwise import count_stepwise, scratch_size
from mcflow.outcomes import Outcomes
from mcflow.randomness import Workspace

CACHE_BYTES = 2**25


class Rule(NamedTuple):
    """A procedure at a level."""

    procedure: Any
    alpha: float


def is_stepwise(procedure: Any) -> bool:
    return hasattr(procedure, "critical_values")


def critical_values(rule: Rule, m: int) -> Floats:
    """The checked critical values of a stepwise rule."""
    name = type(rule.procedure).__name__
    if getattr(rule.procedure, "direction", None) not in ("up", "down"):
        raise InputError(f"{name}.direction must be 'up' or 'down'")
    values = np.asarray(rule.procedure.critical_values(m, rule.alpha), float)
    if values.shape != (m,) or not (np.diff(values, prepend=0) >= 0).all():
        raise InputError(f"{name}.critical_values must return {m} non-decreasing levels")
    return np.minimum(values, 1)


def count_outcomes(
    rules: Sequence[Rule], evidence: Evidence, is_null: Bools, workspace: Workspace
) -> Outcomes:
    replicates = evidence.shape[0]
    counts = np.empty((2, len(rules), replicates))
    truth = np.atleast_2d(is_null)
    m0 = np.empty(replicates, np.int64)
    m0[:] = np.count_nonzero(truth, axis=1) if len(truth) > 1 else np.count_nonzero(truth)
    stepwise = [row for row, rule in enumerate(rules) if is_stepwise(rule.procedure)]
    if len(stepwise) == len(rules):
        _count_stepwise(rules, evidence, truth, m0, workspace, counts)
    else:
        if stepwise:
            theirs, chosen = counts[:, stepwise].copy(), [rules[row] for row in stepwise]
            _count_stepwise(chosen, evidence, truth, m0, workspace, theirs)
            counts[:, stepwise] = theirs
        for row, rule in enumerate(rules):
            if row not in stepwise:
                _count_rejected(rejected(rule, evidence), truth, counts[0, row], counts[1, row])
    m1 = evidence.m - (m0 if len(truth) > 1 else int(m0[0]))
    return Outcomes(counts[0], counts[1], m1)


def rejected(rule: Rule, evidence: Evidence) -> Bools:
    """Which hypotheses a rule rejects."""
    if is_stepwise(rule.procedure):
        outcomes = count_outcomes([rule], evidence, np.ones(evidence.m, bool), Workspace())
        cutoffs = _cutoffs((rule,), evidence.m, evidence.law)[0]
        return evidence.scores >= cutoffs[0, outcomes.rejections.T.astype(int)]
    mask = np.ascontiguousarray(rule.procedure.reject(evidence, rule.alpha))
    if mask.dtype != bool or mask.shape != evidence.shape:
        raise InputError(
            f"a procedure must return booleans of shape {evidence.shape},"
            f" not {mask.dtype} of shape {mask.shape}"
        )
    return mask


def _count_stepwise(
    rules: Sequence[Rule],
    evidence: Evidence,
    truth: Bools,
    m0: Ints,
    workspace: Workspace,
    out: Floats,
) -> None:
    m, law = evidence.m, evidence.law
    cutoffs, steps_down, _ = _cutoffs(tuple(rules), m, law)
    noise, shift = (np.ascontiguousarray(part, float) for part in evidence.parts)
    if len(truth) > 1 or not truth[0, : m0[0]].all():
        ordered = workspace.buffer("nulls first", noise.shape)
        _put_nulls_first(noise, shift, truth, ordered)
        noise, shift = ordered, np.zeros(m)
    scratch = workspace.buffer("scores", (scratch_size(m),))
    count_stepwise(noise, shift, law.two_sided, m0, cutoffs, steps_down, scratch, out)


@cached(
    LRUCache(CACHE_BYTES, lambda held: min(held[0].nbytes + 2**12, CACHE_BYTES)),
    key=lambda rules, m, law: (*((id(rule.procedure), rule.alpha) for rule in rules), m, law),
    lock=threading.Lock(),
)
def _cutoffs(rules: tuple[Rule, ...], m: int, law: NullLaw) -> tuple[Floats, Bools, Any]:
    """Also returns the rules, so that their ids stay theirs while the cutoffs are remembered."""
    cutoffs = np.full((len(rules), m + 2), np.inf)
    for row, rule in zip(cutoffs, rules, strict=True):
        # Rounding must not make a cutoff rise, or the iteration might never end.
        np.minimum.accumulate(law.score(critical_values(rule, m)), out=row[1:-1])
    cutoffs[:, -1] = cutoffs[:, -2]
    return cutoffs, np.array([rule.procedure.direction == "down" for rule in rules]), rules


@kernel
def _put_nulls_first(noise: Floats, shift: Floats, truth: Bools, out: Floats) -> None:
    replicates, m = noise.shape
    for row in range(replicates):
        is_null, front, back = truth[min(row, len(truth) - 1)], 0, m - 1
        for i in range(m):
            out[row, np.uint64(front if is_null[i] else back)] = noise[row, i] + shift[i]
            front += is_null[i]
            back -= not is_null[i]


@kernel
def _count_rejected(mask: Bools, truth: Bools, total: Floats, false: Floats) -> None:
    for row in range(len(mask)):
        truth_row, all_count, false_count = min(row, len(truth) - 1), 0, 0
        for i in range(mask.shape[1]):
            all_count += mask[row, i]
            false_count += mask[row, i] & truth[truth_row, i]
        total[row], false[row] = all_count, false_count
