"""A model that is built against BH at a level, and so differs from one alpha to the next."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from mcflow.errors import InputError
from mcflow.models.base import Model, Sample, block_size_for
from mcflow.outcomes import Outcomes
from mcflow.procedures.rules import Rule, count_outcomes
from mcflow.randomness import Block
from mcflow.record import Count


class WorstCase(Model):
    m: Annotated[Count, Field(ge=2, le=10**6)]
    m0: Count
    """The nulls come first."""

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.m0 > self.m:
            raise ValueError(f"m0 = {self.m0} is more than m = {self.m}")
        return self

    @property
    def sizes(self) -> tuple[int, int]:
        return self.m, self.m0

    @property
    def block_size(self) -> int:
        return block_size_for(self.m)

    def sample_against(self, alpha: float, block: Block) -> Sample:
        raise NotImplementedError

    def check_level(self, alpha: float) -> None:
        """Refuse a level at which the construction does not exist."""

    def check(self, methods: Sequence[Any]) -> None:
        for method in methods:
            if not isinstance(method, Rule):
                raise InputError("a worst case is built against a level, so it takes no estimators")
            self.check_level(method.alpha)

    def outcomes(self, block: Block, rules: Sequence[Rule]) -> Outcomes:
        found = np.empty((2, len(rules), block.replicates))
        for alpha in {rule.alpha for rule in rules}:
            rows = [row for row, rule in enumerate(rules) if rule.alpha == alpha]
            sample, chosen = self.sample_against(alpha, block), [rules[row] for row in rows]
            counted = count_outcomes(chosen, sample.evidence, sample.is_null, block.workspace)
            found[:, rows] = counted.rejections, counted.false_rejections
        return Outcomes(found[0], found[1], self.m - self.m0)
