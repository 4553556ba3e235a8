"""What a search is asked, and what each of its starts returns."""

from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from mcflow.conjecture import exact
from mcflow.conjecture.hunt.question import Question
from mcflow.conjecture.hunt.space import distance_from_ties
from mcflow.inputs.record import Count, Integer
from mcflow.models.factor_blocks import MOST_COUNTED
from mcflow.models.groups import Groups
from mcflow.models.within import described

MOST_DENSE, MOST_AUDITED = 100, 2000
MARGIN = 1e-6
"""The least excess of an exact ratio over 1 that counts: enough for a certificate to prove."""
STANDARD_ERRORS = 4
"""The same for an estimated one."""
FROM_TIES = 0.1


class Peak(NamedTuple):
    groups: Groups
    ratio: float
    error: float
    """A bound if the ratio is exact, a standard error if it is estimated."""
    is_exact: bool

    @property
    def violates(self) -> bool:
        return self.ratio - 1 > self.error * (1 if self.is_exact else STANDARD_ERRORS) + 1e-12


class Problem(Question):
    m: Annotated[Integer, Field(ge=2, le=MOST_COUNTED)]
    smallest: bool = False
    """Minimise the m that violates, up to `m`, in place of maximising the ratio at `m`."""
    factors: Annotated[Count, Field(le=10)] | None = None
    """This many factors, with every loading free."""
    blocks: Annotated[Integer, Field(ge=2, le=12)] | None = None
    """With `factors`, the number of blocks. The default is m, which is a dense Sigma."""

    @model_validator(mode="before")
    @classmethod
    def _m_of_sigma(cls, keys: dict[str, Any]) -> dict[str, Any]:
        is_implied = keys.get("m") is None and np.ndim(keys.get("sigma", 0)) == 2
        return keys | {"m": len(keys["sigma"])} if is_implied else keys

    @model_validator(mode="after")
    def _is_searchable(self) -> Self:
        self.check_size(self.m)
        if self.avoids_ties and self.factors == 1:
            raise ValueError(
                "Simes's inequality is proved for one factor; set factors to 2 or more"
            )
        if self.factors and (self.held_to.is_fixed or self.within == "many_to_one"):
            raise ValueError("that class fixes Sigma, so it takes no factors")
        if self.smallest and (self.factors or self.held_to.is_fixed):
            raise ValueError(
                "smallest chooses its own models, so it excludes factors and a fixed Sigma"
            )
        if self.factors is None and self.blocks is not None:
            raise ValueError("blocks need factors")
        if self.factors and self.blocks is None and self.m > MOST_DENSE:
            raise ValueError(f"a dense search stops at m = {MOST_DENSE}; set blocks")
        if (self.blocks or 0) > self.m:
            raise ValueError(f"blocks = {self.blocks} is more than m = {self.m}")
        if self.has_ladder and self.m > exact.MOST_TESTS:
            raise ValueError(f"m is past {exact.MOST_TESTS:,}; set factors and blocks")
        if not self.has_ladder and not (self.is_classic and self.factors) and self.m > MOST_AUDITED:
            raise ValueError(f"m = {self.m:,}: this search takes up to {MOST_AUDITED:,} tests")
        return self

    @property
    def is_classic(self) -> bool:
        """The thesis's own question, for which there are faster ways."""
        return self.steps_up and self.rate == "fdr" and not self.held_to

    @property
    def has_ladder(self) -> bool:
        """Whether it searches ladders of signals on one factor, with exact values."""
        return self.is_classic and self.factors is None and self.has_signals is not False

    @property
    def avoids_ties(self) -> bool:
        is_of_simes = self.rule.procedure.name == "bh" and self.has_signals is False
        return is_of_simes and self.sided == "two" and self.is_classic

    def penalty(self, groups: Groups) -> float:
        return max(FROM_TIES - distance_from_ties(groups), 0) if self.avoids_ties else 0.0

    @property
    def searched(self) -> str:
        """The class, as a verdict names it."""
        signals = self.has_signals
        if self.has_ladder:
            shape, signals = "; one factor", signals or self.sided == "two" or None
        elif self.factors:
            shape = f"; {self.factors} factor(s), in {self.blocks or self.m} blocks"
        else:
            is_free = not self.held_to.is_fixed and self.within != "many_to_one"
            shape = "; up to three factors, in up to six blocks" * is_free
        ties = f", at least {FROM_TIES} from the ties" * self.avoids_ties
        return described(self.held_to, self.df, self.sided, signals) + shape + ties
