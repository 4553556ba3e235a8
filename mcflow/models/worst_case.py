"""A model that is built against BH at a level, and so differs from one alpha to the next."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field, model_validator

from mcflow.contracts import Method
from mcflow.errors import InputError
from mcflow.inputs.record import Count
from mcflow.models.base import Model, Sample
from mcflow.models.drawing import block_size_for
from mcflow.randomness import Block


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
    def mean_m0(self) -> float:
        return self.m0

    @property
    def block_size(self) -> int:
        return block_size_for(self.m)

    def sample(self, block: Block) -> Sample:
        """A specimen, for those who ask with no level in mind."""
        return self.sample_against(1e-3, block)

    def sample_against(self, alpha: float, block: Block) -> Sample:
        raise NotImplementedError

    def check_level(self, alpha: float) -> None:
        """Refuse a level at which the construction does not exist."""

    def check(self, methods: Sequence[Method]) -> None:
        for method in methods:
            if method.rule is None:
                raise InputError("a worst case is built against a level, so it takes no estimators")
            self.check_level(method.rule.alpha)
