"""FDR / alpha of one block model, by whichever sampler of low variance suits it."""

from dataclasses import replace

import numpy as np

from mcflow.contracts import Method, Rule
from mcflow.metrics.builtin import FDR
from mcflow.metrics.sums import SLOTS
from mcflow.models.factor_blocks import FactorBlocks
from mcflow.models.groups import Groups
from mcflow.models.random_blocks import best_sampler
from mcflow.randomness import Block
from mcflow.samplers import choose
from mcflow.samplers.leave_one_out import LeaveOneOutSampler
from mcflow.sweep.probe import ratio_to_level
from mcflow.sweep.simulate import add_block


def estimate_ratio(groups: Groups, rule: Rule, replicates: int, seed: int) -> tuple[float, float]:
    """With its standard error."""
    model = FactorBlocks(**groups.keys(), sampler=best_sampler(groups))
    sampler, sums = choose(model, method := Method(rule)), np.zeros((1, 1, SLOTS))
    if isinstance(sampler, LeaveOneOutSampler):  # it draws whole blocks, and a trial is short
        sampler = replace(
            sampler, block_size=min(sampler.block_size, 1 << replicates.bit_length() - 1)
        )
    block = Block(seed, 0, 1, stage="search")
    for index, left in enumerate(range(replicates, 0, -sampler.block_size)):
        block = replace(block, index=index, replicates=min(left, sampler.block_size))
        add_block(sampler, [method], [FDR], block, np.array([[0, block.replicates]]), sums)
    ratio, se = ratio_to_level(sums[0, 0], rule.alpha, groups.m)
    return float(ratio), float(se)
