"""The means of Proposition 4.3, with which two-sided BH all but attains Cohen's bound."""

import numpy as np

from mcflow.arrays import Floats
from mcflow.evidence import Evidence, Normal
from mcflow.models.base import Sample
from mcflow.models.groups import Groups
from mcflow.models.worst_case import WorstCase
from mcflow.randomness import Block


class CohenWorstCase(WorstCase):
    """Every correlation is 1, and each non-null mean is the sum of two neighbouring cutoffs."""

    @property
    def sigma(self) -> Floats:
        return np.ones((self.m, self.m))

    def groups_against(self, alpha: float) -> Groups:
        cutoffs = Normal().score(alpha * np.arange(self.m, self.m0 - 1, -1) / self.m)
        means = np.r_[0, cutoffs[1:] + cutoffs[:-1]]
        sizes = np.where(means == 0, self.m0, 1)
        return Groups(sizes, means, np.ones((len(means), 1)), means == 0, Normal())

    def sample_against(self, alpha: float, block: Block) -> Sample:
        groups = self.groups_against(alpha)
        statistics = block.normals("factors", 1) + np.repeat(groups.means, groups.sizes)
        return Sample(Evidence(statistics, groups.law), np.arange(self.m) < self.m0)
