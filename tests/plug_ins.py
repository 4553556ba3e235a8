"""What a user might write. None of it knows of mcflow."""

import os
from pathlib import Path

import numpy as np


def fixed_cut(p, alpha):
    return p <= alpha / p.shape[1]


class Lehmann:
    """Holm's critical values, for k = 1."""

    direction = "down"

    def __init__(self, k=1):
        self.k = k

    def critical_values(self, m, alpha):
        return self.k * alpha / np.minimum(m, m + self.k - np.arange(1, m + 1))


def decaying(m, length):
    return np.exp(-abs(np.subtract.outer(range(m), range(m))) / length)


class Uniforms:
    def __init__(self, m, nulls):
        self.is_null = np.arange(m) < nulls

    def draw(self, rng, replicates):
        p = rng.random((replicates, self.is_null.size))
        return np.where(self.is_null, p, p * rng.random((replicates, 1)) ** 6)


def fragile(p, alpha):
    """Fails on the last block of one cell, while a file exists."""
    if len(p) == 77 and Path(os.environ["MCFLOW_TEST_FAULT"]).exists():
        raise ZeroDivisionError("the licence server is down")
    return p <= alpha
