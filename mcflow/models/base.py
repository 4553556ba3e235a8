"""The contract of a model: what is drawn in one cell of a sweep."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mcflow.arrays import Bools, Floats
from mcflow.catalogue import Catalogue
from mcflow.errors import InputError
from mcflow.evidence import Evidence
from mcflow.outcomes import Outcomes
from mcflow.procedures.rules import Rule, count_outcomes
from mcflow.randomness import Block
from mcflow.record import Integer, Record


def block_size_for(m: int) -> int:
    """For m numbers a replicate: enough to hide Python's overhead and to feed a matrix product,
    and few enough to stay in the processor's cache."""
    replicates = max(min(2**19 // m, 2**15), min(2**21 // m, 256), 1)
    return 1 << (replicates.bit_length() - 1)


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
    catalogues: ClassVar[Mapping[str, Catalogue]] = {}
    """Keys whose values are names from a catalogue, or plug-ins."""

    seed: Integer = 0
    """Picks the members of random families. The default is the sweep's seed."""

    @classmethod
    def spec_keys(cls, values: Mapping[str, list[Any]]) -> list[str]:
        """The keys that a sweep with these values may set, in the order of the cube's axes."""
        return list(cls.model_fields)

    @property
    def ignored(self) -> set[str]:
        """Keys that were given but do not bear on this cell."""
        return set()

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

    @property
    def sizes(self) -> tuple[int, int]:
        """m and m0, for the bounds."""
        is_null = self.sample(Block(self.seed, 0, 1)).is_null
        return is_null.size, int(is_null.sum())

    @property
    def sigma(self) -> Floats:
        """The correlation matrix behind the model."""
        raise InputError("this kind of model has no covariance matrix")

    def sample(self, block: Block) -> Sample:
        raise NotImplementedError

    def sample_against(self, alpha: float, block: Block) -> Sample:
        """The sample that rules at this level see. Only a worst case depends on the level."""
        return self.sample(block)

    def check(self, methods: Sequence[Any]) -> None:
        """Refuse, before any work, what construction cannot see or has no time to check."""

    def sampler_for(self, method: Any) -> "Model":
        """A faster model of the same law for this rule or estimator, if there is one. Methods
        that get the same class of sampler share it."""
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
