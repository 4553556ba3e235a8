"""The FDR and FWER of a step-up rule in a block factor model, by leaving one null out."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from mcflow.arrays import Floats
from mcflow.contracts import Needs, Outcomes, Rule
from mcflow.kernels import kernel
from mcflow.kernels.elementary import exp, maximum, minimum, normal_score
from mcflow.kernels.thinning import fill_chances
from mcflow.kernels.vectors import LANES, load, pointer, splat, store, where
from mcflow.models.groups import Groups
from mcflow.procedures.counted import Cutoffs
from mcflow.randomness import Block
from mcflow.samplers.counts import CountSampler, rejections

STRATA = 512
"""The replicates in one stratified run."""


class LeaveOneOutSampler(CountSampler):
    """Every other metric is by counts."""

    name: ClassVar[str] = "leave_one_out"

    def outcomes(self, block: Block, rules: Sequence[Rule], needs: Needs) -> Outcomes:
        terms = [
            leave_one_out(
                self.groups, cutoffs, self.block_size // STRATA, block.rng("leave one out")
            )
            for cutoffs in self.cutoffs(block, rules)
        ]
        # Each replicate stands for its whole run, so that a run cut short is as good as any.
        means = np.stack(terms, axis=1).reshape(2, len(rules), -1, STRATA).mean(axis=-1)
        fdp, any_false = means.repeat(STRATA, axis=-1)[:, :, : block.replicates]
        counted, runs = super().outcomes(block, rules, needs), np.full(len(rules), STRATA)
        return replace(counted, runs=runs, fdp=fdp, any_false=any_false)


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
        loading = groups.loadings[group]
        z, weights = _factors_near_rejection(loading, highest, runs, rng)
        basis = np.linalg.qr(loading[:, None], mode="complete").Q
        centres = groups.loadings @ basis @ z + groups.means[:, None]
        counts = rejections(groups, cutoffs, centres, rng, sure=int(group))
        found, law = counts.sum(axis=0), (groups.spreads[group], groups.law.two_sided)
        fill_chances(centres[group], cutoffs(found), *law, chances := np.empty(found.size))
        weights *= groups.sizes[group] * chances
        fdp += weights / found
        any_false += weights / counts[groups.is_null].sum(axis=0)
    return fdp, any_false


def _factors_near_rejection(
    loading: Floats, cutoff: float, runs: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Stratified factors, the first of them along `loading`, and their importance weights.

    Along the null's loading their density is flat as far out as its rejection would draw the
    factor, with normal tails beyond. So the weighted terms stay bounded however small alpha is.
    """
    factors = len(loading)
    lattice = np.multiply.outer(2 ** (np.arange(factors) / factors), np.arange(STRATA))
    z = lattice[:, None] + rng.random((factors, runs, 1))
    # Each run turns its strata by a random part of one. Otherwise a jump in the terms just inside
    # a stratum would show in few runs or none, and be missing from their spread.
    z[0] = (z[0] + rng.random((runs, STRATA))) / STRATA
    z, weights = (z - np.floor(z)).reshape(factors, -1), np.empty(runs * STRATA)
    _to_factors(z, float(np.linalg.norm(loading)) * cutoff, weights)
    return z, weights


@kernel(bare=True)
def _to_factors(z: Floats, flat: float, weights: Floats) -> None:
    """From uniforms, in place."""
    root, values = math.sqrt(2 * math.pi), pointer(z, 0)
    mass = 1 + 2 * flat / root
    for at in range(0, weights.size, LANES):
        u = load(values, at)
        from_end = minimum(u, 1 - u) * mass
        beyond = normal_score(minimum(from_end, splat(0.5, u)))
        distance = beyond + flat - maximum(from_end - 0.5, splat(0, u)) * root
        store(values, at, where(u < 0.5, -distance, distance))
        exponent = maximum((beyond * beyond - distance * distance) * 0.5, splat(-700, u))
        store(pointer(weights, 0), at, exp(exponent) * mass)
    for at in range(weights.size, z.size, LANES):
        store(values, at, normal_score(load(values, at)))
