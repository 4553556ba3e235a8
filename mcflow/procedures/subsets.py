"""A step-down for few hypotheses, from a table with the cutoffs for every set that may be left."""

import numpy as np

from mcflow.arrays import Bools, Floats
from mcflow.kernels import kernel

MOST_HYPOTHESES = 8


def every_subset(m: int) -> Bools:
    """Row i has the bits of i."""
    return (np.arange(2**m)[:, None] >> np.arange(m)) % 2 == 1


@kernel
def step_down(scores: Floats, cutoffs: Floats) -> Bools:
    """cutoffs[i, j] is that of hypothesis j while the set i is left; NaN if it cannot fall."""
    (replicates, m), rejected = scores.shape, np.empty(scores.shape, np.bool_)
    for row in range(replicates):
        left, before = len(cutoffs) - 1, 0
        while left != before:
            before = left
            for j in range(m):
                left &= ~(int(scores[row, j] >= cutoffs[before, j]) << j)
        for j in range(m):
            rejected[row, j] = (left >> j) & 1 == 0
    return rejected
