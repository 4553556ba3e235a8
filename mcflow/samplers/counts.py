"""Stepwise procedures in block factor models, simulated by counts: the cost is nearly free of m.

Given the factors the statistics are independent. A step-up procedure is the iteration k <- N(k)
from m, where N(k) counts the scores that reach the k-th cutoff, and from one level to the next
each group's count thins binomially. A step-down procedure is k <- N(k + 1) from 0.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.contracts import Estimator, Needs, Outcomes, Rule
from mcflow.kernels.normals import normals
from mcflow.kernels.thinning import Chains, Left, advance, thin
from mcflow.kernels.vectors import LANES
from mcflow.models.groups import Groups
from mcflow.procedures.counted import Cutoffs, cutoffs_at
from mcflow.procedures.untabled import MOST_TABLED
from mcflow.randomness import Block

MOST_TABULATED = 10**8
_LONGEST_TABLE = 100_000


@dataclass(frozen=True, eq=False)
class CountSampler:
    groups: Groups
    block_size: int
    name: ClassVar[str] = "counts"

    @classmethod
    def of(cls, groups: Groups) -> Self:
        return cls(groups, max(512, 2**15 >> (len(groups.sizes) | 2).bit_length()))

    def cutoffs(self, block: Block, rules: Sequence[Rule]) -> Iterable[Cutoffs]:
        """Kept from block to block, if they fit."""
        m, law = self.groups.m, self.groups.law
        fits = len(rules) * m <= MOST_TABLED // 4
        each = (
            cutoffs_at(steps, rule.alpha, m, law, _LONGEST_TABLE * fits)
            for rule in rules
            if (steps := rule.procedure.steps)
        )
        if not fits and len(rules) > 1:
            return each
        return block.workspace.latest("counted cutoffs", (tuple(rules), m, law), lambda: list(each))

    def outcomes(self, block: Block, rules: Sequence[Rule], needs: Needs) -> Outcomes:
        groups, found = self.groups, np.full((2, len(rules), block.replicates), np.nan)
        if "counts" in needs or self.name == "counts":
            # The whole block is drawn, since binomials use their random numbers unevenly.
            key = block.key("counted factors", groups.factors)
            centres = groups.centres(normals(key, block.index, self.block_size, groups.factors))
            for row, table in enumerate(self.cutoffs(block, rules)):
                steps = rules[row].procedure.steps
                is_up, rng = steps is not None and steps.direction == "up", block.rng("counts")
                rejected = rejections(groups, table, centres, rng, is_up)[:, : block.replicates]
                found[:, row] = rejected.sum(axis=0), rejected[groups.is_null].sum(axis=0)
        return Outcomes(found[0], found[1], groups.m, groups.m0, np.ones(len(rules), np.int64))

    def errors(self, block: Block, estimators: Sequence[Estimator]) -> Floats:
        raise NotImplementedError("an estimator needs the statistics")


def rejections(
    groups: Groups,
    cutoffs: Cutoffs,
    centres: Floats,
    rng: np.random.Generator,
    is_up: bool = True,
    sure: int = -1,
) -> Ints:
    """Each group's rejections, of shape (groups, replicates) like `centres`: whole vectors of them.

    In a step-up, one statistic of the group `sure`, if given, is taken to be infinite.
    """
    extra, going = np.arange(len(groups.sizes)) == sure, centres.shape[1]
    sizes, final = groups.sizes - extra.astype(float), np.empty(centres.shape, np.int64)
    counts = np.repeat(sizes[:, None] * is_up, going, axis=1)
    levels = np.full(going, groups.m if is_up else 1)
    chains = Chains(centres.copy(), np.full_like(counts, is_up), counts, levels, np.arange(going))
    left = Left(np.empty(room := counts.size + LANES, np.int32), np.empty(room), np.empty(room))
    key, number = rng.integers(2**64, dtype=np.uint64), 0
    setting = sizes, groups.spreads, groups.law.two_sided, is_up
    while going:
        table = cutoffs(levels[: going + -going % LANES])
        if large := thin(key, number := number + 1, chains, going, table, *setting, left):
            drawn = rng.binomial(left.trials[:large].astype(np.int64), left.shares[:large])
            counts.reshape(-1)[left.places[:large]] += drawn
        going = advance(chains, going, int(sure >= 0), groups.m, is_up, final)
    final[extra] += 1
    return final
