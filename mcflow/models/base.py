"""The contract of a model: what is drawn in one cell of a sweep."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mcflow.arrays import Bools, Floats
from mcflow.evidence import Evidence
from mcflow.outcomes import Outcomes
from mcflow.procedures.rules import Rule, count_outcomes
from mcflow.randomness import Block
from mcflow.record import Integer, Record


@dataclass(frozen=True)
class Sample:
    evidence: Evidence
    is_null: Bools
    """Shape (m,), or (replicates, m) where the nulls move."""


class Model(Record):
    """One cell's settings. Each field is a key of `[model]`, and may be an axis of the cube.

    Declare fields from the costliest to change to the cheapest: cells run in that order, and
    neighbours share work through `Block.shared`. Construction validates and must be quick;
    heavy set-up belongs in a cached property.
    """

    vectors: ClassVar[frozenset[str]] = frozenset()
    """Keys whose list is one value, not an axis."""
    nulls: ClassVar[frozenset[str]] = frozenset()
    """The names in the `Evidence.nulls` of its samples."""

    seed: Integer = 0
    """Picks the members of random families. The default is the sweep's seed."""

    @property
    def block_size(self) -> int:
        """Replicates in a block: a power of two, set by the shape of the noise alone."""
        raise NotImplementedError

    @property
    def footprint(self) -> int:
        """Roughly the bytes that the cell holds while it runs; it limits the cells of a task."""
        return 0

    @property
    def identity(self) -> Any:
        """Equal for two cells that draw the same samples."""
        return dict(self)

    def sample(self, block: Block) -> Sample:
        raise NotImplementedError

    def check(self, methods: Sequence[Any]) -> None:
        """Refuse, before any work, what construction cannot see or has no time to check."""

    def sampler_for(self, method: Any) -> "Model":
        """A faster model of the same law for this one rule or estimator, if there is one."""
        return self

    def dependent_run(self, rule: Rule) -> int:
        """How many consecutive replicates share random numbers (strata, null draws) under this
        rule. It divides `block_size`; standard errors treat each such run as one observation."""
        return 1

    def outcomes(self, block: Block, rules: Sequence[Rule]) -> Outcomes:
        sample = self.sample(block)
        return count_outcomes(rules, sample.evidence, sample.is_null, block.workspace)

    def estimation_errors(self, block: Block, estimators: Sequence[Any]) -> Floats:
        """Estimate minus true share of nulls, of shape (estimators, replicates)."""
        sample = self.sample(block)
        estimates = [estimator.estimate(sample.evidence) for estimator in estimators]
        return np.stack(estimates) - sample.is_null.mean(axis=-1)
