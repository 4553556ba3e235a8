"""The joint law of all m statistics when every hypothesis is null."""

from collections.abc import Hashable
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from mcflow.covariance.dense import dense_root
from mcflow.covariance.roots import Root
from mcflow.covariance.variances import KNOWN, Pooled
from mcflow.evidence import Evidence, NullLaw, Student
from mcflow.kernels.tiles import Tiles
from mcflow.kernels.vectors import LANES
from mcflow.plugins.fingerprint import fingerprint
from mcflow.randomness import Workspace


@dataclass(frozen=True, eq=False)
class JointNull:
    root: Root
    variances: Pooled | None = None

    @classmethod
    def of(cls, root: Root, law: NullLaw) -> "JointNull":
        """t statistics are taken to share one estimate of the variance."""
        return cls(root, Pooled(law.df) if isinstance(law, Student) else None)

    @cached_property
    def key(self) -> Hashable:
        """Equal for equal laws, so that what follows from one is computed once."""
        kept = vars(self.root)  # a root outlives its models, and a dense one is slow to digest
        if "digest" not in kept:
            parts = [getattr(self.root, field.name) for field in fields(self.root)]
            kept["digest"] = fingerprint([type(self.root).__name__, *parts])
        return kept["digest"], self.variances and self.variances.key

    def tiles(self, key: np.uint64, number: int, draws: int, workspace: Workspace) -> Tiles:
        where = number, -(-draws // LANES), workspace
        every = np.arange(self.root.m, dtype=np.int32)
        noise, means = self.root.draw(key, *where, "oracle"), np.zeros(self.root.m, np.float32)
        scales = self.variances.draw(~key, *where, "oracle scales") if self.variances else KNOWN
        return Tiles(noise, means, np.float32(0), every, every[:0], scales)


def joint_of(evidence: Evidence) -> JointNull:
    if evidence.find_joint:
        return evidence.find_joint()
    return JointNull.of(dense_root(evidence.sigma, evidence.m), evidence.law)
