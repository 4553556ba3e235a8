"""Counting by groups, against the binomial law."""

import numpy as np
import pytest
from scipy import stats

from mcflow.evidence import Normal
from mcflow.models.groups import Groups
from mcflow.samplers.counts import rejections


@pytest.mark.parametrize("is_up", [True, False])
@pytest.mark.parametrize(
    ("size", "chance"),
    [(1, 0.3), (7, 0.9), (200, 0.5), (201, 0.5), (1000, 0.95), (10**6, 0.01), (10**12, 3e-12)],
)
def test_one_cutoff_gives_a_binomial(size, chance, is_up):
    groups = Groups(np.array([size]), np.zeros(1), np.zeros((1, 1)), np.ones(1, bool), Normal(True))
    cutoff, rng = stats.norm.isf(chance / 2), np.random.default_rng(size)
    centres = np.zeros((1, 2**17))
    found = rejections(groups, lambda k: np.full(k.shape, cutoff), centres, rng, is_up)[0]
    law = stats.binom(size, chance)
    tops = np.unique(np.r_[law.ppf([1e-4, 1e-3, *np.linspace(0.01, 0.99, 30), 0.9999]), size])
    seen = np.bincount(np.searchsorted(tops, found), minlength=len(tops))
    assert stats.chisquare(seen, np.diff(law.cdf(tops), prepend=0) * found.size).pvalue > 1e-3
