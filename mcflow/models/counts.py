"""Stepwise procedures in block factor models, simulated by counts: the cost is nearly free of m.

Given the factors the statistics are independent. A step-up procedure is the iteration k <- N(k)
from m, where N(k) counts the scores that reach the k-th cutoff, and from one level to the next
each group's count thins binomially. A step-down procedure is k <- N(k + 1) from 0.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from mcflow.arrays import Floats, Ints
from mcflow.models.groups import Groups
from mcflow.procedures.rules import Rule, critical_values

STRATA = 512
"""The replicates in one stratified run of the leave-one-out estimator."""
_LONGEST_TABLE = 100_000

Cutoffs = Callable[[Ints], Floats]
"""From levels in 1, ..., m to the critical values on the scale of the scores."""


def cutoffs_of(rule: Rule, groups: Groups) -> Cutoffs:
    m, law = groups.m, groups.law
    if m > _LONGEST_TABLE and hasattr(rule.procedure, "critical_value"):
        return lambda levels: law.score(rule.procedure.critical_value(levels, m, rule.alpha))
    return np.r_[np.inf, law.score(critical_values(rule, m))].take


def _share(part: Floats, whole: Floats) -> Floats:
    return np.clip(part / np.maximum(whole, 1e-300), 0, 1)


def step_up(
    groups: Groups, cutoffs: Cutoffs, centres: Floats, rng: np.random.Generator, sure: int = -1
) -> Ints:
    """Each group's rejections, of shape (groups, replicates) like `centres`.

    One statistic of the group `sure`, if given, is taken to be infinite.
    """
    extra = (np.arange(len(groups.sizes)) == sure)[:, None]
    final, going = np.empty(centres.shape, np.int64), np.arange(centres.shape[1])
    counts, levels = groups.sizes[:, None] - extra, np.array([groups.m])
    before: Floats = np.ones(1)
    while going.size:
        after = groups.chances(centres, cutoffs(levels))
        counts = rng.binomial(counts, _share(after, before))
        final[:, going] = counts
        totals = counts.sum(axis=0) + (sure >= 0)
        on = np.flatnonzero((totals < levels) & counts.any(axis=0))
        going, levels = going[on], totals[on]
        counts, before, centres = counts.take(on, 1), after.take(on, 1), centres.take(on, 1)
    return final + extra


def step_down(groups: Groups, cutoffs: Cutoffs, centres: Floats, rng: np.random.Generator) -> Ints:
    """Each group's rejections, of shape (groups, replicates) like `centres`."""
    final, going = np.empty(centres.shape, np.int64), np.arange(centres.shape[1])
    counts, levels = np.zeros(centres.shape, np.int64), np.array([1])
    before: Floats = np.zeros(1)
    while going.size:
        after = groups.chances(centres, cutoffs(levels))
        counts += rng.binomial(groups.sizes[:, None] - counts, _share(after - before, 1 - before))
        final[:, going] = counts
        totals = counts.sum(axis=0)
        on = np.flatnonzero((totals >= levels) & (totals < groups.m))
        going, levels = going[on], totals[on] + 1
        counts, before, centres = counts.take(on, 1), after.take(on, 1), centres.take(on, 1)
    return final


def leave_one_out(
    groups: Groups, cutoffs: Cutoffs, runs: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Terms whose means are the FDR and the FWER of a step-up rule, in runs of `STRATA`.

    With R' and V' all rejections and the false ones once a null's p-value is set to 0, the FDR is
    the sum over nulls of E[F(R') / R'], and the FWER that of E[F(R') / V'].
    """
    fdp, any_false = np.zeros((2, runs * STRATA))
    highest = min(max(float(cutoffs(np.array([1]))[0]), 0), 40)
    for group in np.flatnonzero(groups.is_null & (groups.sizes > 0)):
        z, weights = _factors_near_rejection(groups.loadings[group], highest, runs, rng)
        centres = groups.centres(z)
        counts = step_up(groups, cutoffs, centres, rng, sure=int(group))
        rejections = counts.sum(axis=0)
        weights *= groups.sizes[group] * groups.chances(centres, cutoffs(rejections))[group]
        fdp += weights / rejections
        any_false += weights / counts[groups.is_null].sum(axis=0)
    return fdp, any_false


def _factors_near_rejection(
    loading: Floats, cutoff: float, runs: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Stratified factors and their importance weights.

    Along the null's loading their density is flat as far out as its rejection would draw the
    factor, with normal tails beyond. So the weighted terms stay bounded however small alpha is.
    """
    factors = len(loading)
    # Shuffled, so that a run cut short is still unbiased.
    strata = rng.permuted(np.tile(np.arange(STRATA), (runs, 1)), axis=1)
    lattice = strata[:, :, None] * 2 ** (np.arange(factors) / factors)
    uniforms = (lattice + rng.random((runs, 1, factors))) % 1
    uniforms[:, :, 0] = (strata + rng.random(strata.shape)) / STRATA
    uniforms = np.clip(uniforms.reshape(-1, factors), 1e-17, 1 - 1e-16)

    root = math.sqrt(2 * math.pi)
    flat = float(np.linalg.norm(loading)) * cutoff
    mass = 1 + 2 * flat / root
    from_end = np.minimum(uniforms[:, 0], 1 - uniforms[:, 0]) * mass
    beyond = -special.ndtri(np.minimum(from_end, 0.5))
    distance = flat + beyond - np.maximum(from_end - 0.5, 0) * root
    along = np.copysign(distance, uniforms[:, 0] - 0.5)
    basis = np.linalg.qr(loading[:, None], mode="complete").Q
    z = np.column_stack([along, special.ndtri(uniforms[:, 1:])]) @ basis.T
    return z, mass * np.exp((beyond**2 - distance**2) / 2)
