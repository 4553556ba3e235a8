"""Guo and Rao's p-values, on which BH attains the Benjamini-Yekutieli bound (Theorem 3.6)."""

import numpy as np

from mcflow.arrays import Floats
from mcflow.errors import InputError
from mcflow.evidence import Evidence
from mcflow.models.base import Sample
from mcflow.models.worst_case import WorstCase
from mcflow.randomness import Block


class GuoRao(WorstCase):
    """For a random n, n p-values, nulls before non-nulls, share one value just under alpha n / m,
    and the rest one value above alpha. For n = m + 1, the non-nulls alone are small."""

    def _chances(self, alpha: float) -> Floats:
        """Of n = 1, ..., m."""
        n = np.arange(1, self.m + 1)
        return alpha / self.m * np.maximum(self.m0 / n, 1)

    def check_level(self, alpha: float) -> None:
        if (total := self._chances(alpha).sum()) > 1:
            raise InputError(
                f"alpha = {alpha:g}: with m = {self.m} and m0 = {self.m0}, Guo and Rao's"
                f" construction needs alpha <= {alpha / total:.4g}"
            )

    def sample_against(self, alpha: float, block: Block) -> Sample:
        m, m0 = self.m, self.m0
        pick, turn, low, high = block.rng("guo rao").random((block.replicates, 4)).T[:, :, None]
        n = 1 + np.searchsorted(np.cumsum(self._chances(alpha)), pick)
        places = np.arange(m)
        is_null = places < m0
        # A random rotation picks each null equally often, which keeps its p-value uniform.
        ranks = np.where(is_null, (places + (turn * m0).astype(int)) % m0, places)
        is_small = np.where(n > m, ~is_null, ranks < n)
        small = (np.where(n > m, 1, n) - low) * alpha / m
        p = np.where(is_small, small, 1 - (1 - alpha) * high)
        return Sample(Evidence.from_p_values(p), is_null)
