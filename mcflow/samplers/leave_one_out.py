"""The FDR and FWER of a step-up rule in a block factor model, by leaving one null out."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from scipy import special

from mcflow.arrays import Floats
from mcflow.contracts import Needs, Outcomes, Rule
from mcflow.models.groups import Groups
from mcflow.randomness import Block
from mcflow.samplers.counts import CountSampler, Cutoffs, step_up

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
        fdp, any_false = np.stack(terms, axis=1)[:, :, : block.replicates]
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
