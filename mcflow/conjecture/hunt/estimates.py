"""The error rate of one block model over alpha, by whichever estimator of low variance suits it."""

from dataclasses import replace

import numpy as np
from scipy import special
from scipy.stats import qmc

from mcflow.arrays import Floats
from mcflow.contracts import Method, Rule
from mcflow.covariance.joint import JointNull
from mcflow.evidence import Evidence, Normal, Student
from mcflow.kernels import kernel
from mcflow.metrics.builtin import BY_NAME
from mcflow.metrics.sums import SLOTS
from mcflow.models.factor_blocks import FactorBlocks
from mcflow.models.groups import Groups
from mcflow.models.random_blocks import best_sampler
from mcflow.randomness import Block, stream
from mcflow.samplers import choose
from mcflow.samplers.leave_one_out import LeaveOneOutSampler
from mcflow.samplers.tilted import Tilt
from mcflow.sweep.probe import ratio_to_level
from mcflow.sweep.simulate import add_block

_MOST_EVEN = 16
"""The dimensions that are spread evenly; the rest are random."""


class EvenNoise:
    """The `tilted` sampler on scrambled Sobol points, for models of one shape. It is unbiased, and
    for few tests its error falls almost as fast as one over the number of points."""

    def __init__(self, like: Groups, rule: Rule, rate: str, points: int, seed: int) -> None:
        self._rule, self._row, self._seed = rule, int(rate == "fwer"), seed
        rng, law, width = stream(seed, "even noise"), like.law, like.factors + like.m
        even = qmc.Sobol(3 + min(width, _MOST_EVEN), seed=rng).random(points) + 2.0**-31
        rest = rng.standard_normal((points, max(width - _MOST_EVEN, 0)))
        self._normals = np.hstack([special.ndtri(even[:, 3:]), rest])
        self._tilt, self._scales = Tilt.of(even, law, rule.alpha, like.m), np.ones(points)
        if isinstance(law, Student):
            self._scales = (special.gammaincinv(law.df / 2, even[:, 2]) * 2 / law.df) ** -0.5

    def ratio(self, groups: Groups) -> float:
        block = np.repeat(np.arange(len(groups.sizes)), groups.sizes)
        centres = self._normals[:, : groups.factors] @ groups.loadings.T + groups.means
        drawn = _statistics(centres, groups.spreads, block, self._normals, self._scales)
        joint = JointNull.of(root := groups.root(), groups.law)
        evidence = Evidence(drawn, groups.law, {}, root.matrix, self._stream, lambda: joint)
        terms = self._tilt.terms(self._rule, evidence, groups.is_null[block])
        return float(terms[self._row].mean()) / self._rule.alpha

    def _stream(self, purpose: str, run: int) -> np.random.Generator:
        return stream(self._seed, purpose, run)


@kernel(reorder=True)
def _statistics(
    centres: Floats, spreads: Floats, block: np.ndarray, normals: Floats, scales: Floats
) -> Floats:
    out, first = np.empty((len(centres), len(block))), normals.shape[1] - len(block)
    for row in range(len(out)):
        for j, b in enumerate(block):
            out[row, j] = (centres[row, b] + spreads[b] * normals[row, first + j]) * scales[row]
    return out


def even_ratio(
    groups: Groups, rule: Rule, rate: str, points: int, repeats: int, seed: int
) -> tuple[float, float]:
    """With its standard error, from independent scramblings."""
    seeds = stream(seed, "scramblings").integers(2**62, size=repeats).tolist()
    found = [EvenNoise(groups, rule, rate, points, one).ratio(groups) for one in seeds]
    # Every scrambling may miss a sliver, and then all agree.
    return float(np.mean(found)), float(
        np.hypot(np.std(found, ddof=1) / repeats**0.5, 2 / points / repeats)
    )


def estimate_ratio(
    groups: Groups, rule: Rule, replicates: int, seed: int, rate: str = "fdr"
) -> tuple[float, float]:
    """With its standard error, from independent replicates as a sweep draws them."""
    steps = rule.procedure.steps
    steps_up = steps and steps.direction == "up" and isinstance(groups.law, Normal)
    model = FactorBlocks(**groups.keys(), sampler=best_sampler(groups) if steps_up else "tilted")
    sampler, sums = choose(model, method := Method(rule)), np.zeros((1, 1, SLOTS))
    if isinstance(sampler, LeaveOneOutSampler):  # it draws whole blocks, and a trial is short
        sampler = replace(
            sampler, block_size=min(sampler.block_size, 1 << replicates.bit_length() - 1)
        )
    block = Block(seed, 0, 1, stage="search")
    for index, left in enumerate(range(replicates, 0, -sampler.block_size)):
        block = replace(block, index=index, replicates=min(left, sampler.block_size))
        add_block(
            sampler, [method], [BY_NAME[rate]], block, np.array([[0, block.replicates]]), sums
        )
    ratio, se = ratio_to_level(sums[0, 0], rule.alpha, groups.m)
    return float(ratio), float(se)
