"""An importance sampler for the FDR and FWER of any procedure, for z or t, under any covariance.

The FDR is the sum over nulls of E[1{it is rejected} / R], and the FWER the same with V below. Pick
a null, and draw its p-value afresh, mostly between alpha / m and 2 alpha; the other statistics
follow by regression. The procedure is only asked what it rejects.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np

from mcflow.arrays import Bools, Floats, Ints
from mcflow.contracts import Needs, Outcomes, Rule
from mcflow.evidence import Evidence, Normal, Student
from mcflow.kernels import kernel
from mcflow.randomness import Block
from mcflow.samplers.plain import PlainSampler
from mcflow.samplers.tail import other_outcomes


class Tilt(NamedTuple):
    """For each replicate: a null's new statistic, its weight, and a uniform that picks the null."""

    values: Floats
    weights: Floats
    picks: Floats

    @classmethod
    def of(cls, uniforms: Floats, law: Normal | Student, alpha: float, m: int) -> "Tilt":
        """The density of p is flat up to alpha / m, then falls as 1 / p, and then as 1 / p^2."""
        low, high = alpha / m, min(2 * alpha, 1)
        signed = 2 * uniforms[:, 0] - 1 if law.two_sided else uniforms[:, 0]
        mass = np.abs(signed) * (total := 2 - high + (middle := math.log(high / low)))
        p = np.where(mass < 1, mass * low, low * np.exp(mass - 1))
        p = np.where(mass < 1 + middle, p, high / (2 + middle - mass)).clip(low * 1e-17, 1 - 1e-16)
        weights = total * np.maximum(p, low) * np.maximum(p / high, 1)
        return cls(law.score(p) * np.sign(signed), weights, uniforms[:, 1])

    def terms(self, rule: Rule, evidence: Evidence, is_null: Bools) -> Floats:
        """Two rows, whose means are the FDR and the FWER. The nulls must have mean 0."""
        if not (nulls := np.flatnonzero(is_null)).size:
            return np.zeros((2, len(self.picks)))
        chosen, df = nulls[(self.picks * nulls.size).astype(int)], getattr(evidence.law, "df", 0)
        statistics = _moved(evidence.statistics, evidence.sigma, chosen, self.values, float(df))
        known = evidence.find_sigma, evidence.stream, evidence.find_joint
        moved = Evidence(statistics, evidence.law, {}, *known)
        moved.m0 = nulls.size if "m0" in rule.procedure.needs else None
        rejected = rule.procedure.reject(moved, rule.alpha)
        return _shares(rejected, chosen, is_null) * (self.weights * nulls.size)


class TiltedSampler(PlainSampler):
    """Every other metric is plain."""

    name: ClassVar[str] = "tilted"

    def outcomes(self, block: Block, rules: Sequence[Rule], needs: Needs) -> Outcomes:
        sample, uniforms = self.sample(block), block.rng("tilt", 0).random((block.replicates, 2))
        law, m = sample.evidence.law, sample.evidence.m
        assert isinstance(law, Normal | Student)
        tilts = {one.alpha: Tilt.of(uniforms, law, one.alpha, m) for one in rules}
        terms = [tilts[rule.alpha].terms(rule, sample.evidence, sample.is_null) for rule in rules]
        fdp, any_false = np.array(terms).swapaxes(0, 1)
        return replace(other_outcomes(sample, block, rules, needs), fdp=fdp, any_false=any_false)


@kernel(reorder=True)
def _moved(statistics: Floats, sigma: Floats, chosen: Ints, values: Floats, df: float) -> Floats:
    """For t, what is independent of the chosen statistic includes the sum of its square and the
    residual squares, so the rest is rescaled."""
    (replicates, m), out = statistics.shape, np.empty_like(statistics)
    for row in range(replicates):
        i, new = chosen[row], values[row]
        old = statistics[row, i]
        scale = math.sqrt((df + new * new) / (df + old * old)) if df < np.inf else 1.0
        for j in range(m):
            out[row, j] = statistics[row, j] * scale + sigma[i, j] * (new - old * scale)
    return out


@kernel
def _shares(rejected: Bools, chosen: Ints, is_null: Bools) -> Floats:
    out = np.zeros((2, len(chosen)))
    for row in range(len(chosen)):
        if rejected[row, chosen[row]]:
            found, false = 0, 0
            for j in range(len(is_null)):
                found, false = found + rejected[row, j], false + (rejected[row, j] & is_null[j])
            out[0, row], out[1, row] = 1 / found, 1 / false
    return out
