"""Control of the chance of k false rejections, or of a false share above gamma."""

from functools import lru_cache
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from mcflow.arrays import Floats
from mcflow.errors import InputError
from mcflow.evidence import NullLaw
from mcflow.inputs.record import Count, Real, Record
from mcflow.kernels import kernel
from mcflow.procedures.guarantees import ANY, SIMES
from mcflow.procedures.listed import Listed

MOST_TESTS = 10**5
"""Romano and Shaikh's constant takes m^2 / 2 terms."""


class LehmannRomano(Record, Listed):
    direction: ClassVar[str] = "down"
    k: Count = 1
    gamma: Annotated[Real, Field(ge=0, lt=1)] | None = None

    @model_validator(mode="after")
    def _one_rate(self) -> Self:
        if self.gamma is not None and "k" in self.model_fields_set:
            raise ValueError("give 'k' or 'gamma', not both")
        return self

    @property
    def controls(self) -> str:
        return "kfwer" if self.gamma is None else "fdx"

    @property
    def under(self) -> str:
        return ANY if self.gamma is None or self.direction == "up" else SIMES

    def too_many(self, rank: Any) -> Any:
        """The false rejections that are an error, among so many."""
        return self.k + 0 * rank if self.gamma is None else np.floor(self.gamma * rank + 1e-9) + 1

    def share(self, rank: Any, m: int) -> Floats:
        return self.too_many(rank) / np.minimum(m, m + self.too_many(rank) - rank)

    def divisor(self, m: int) -> float:
        return 1.0

    def critical_value(self, k: Any, m: int, alpha: float) -> Floats:
        return np.minimum(alpha * self.share(k, m) / self.divisor(m), 1)

    def level(self, p: Floats, k: Floats, m: int) -> Floats:
        return p * self.divisor(m) / self.share(k, m)


class RomanoShaikh(LehmannRomano):
    direction: ClassVar[str] = "up"

    def check_setting(self, m: int, law: NullLaw) -> None:
        if m > MOST_TESTS:
            raise InputError(f"m = {m:,}: 'romano_shaikh' takes up to {MOST_TESTS:,} tests")

    def divisor(self, m: int) -> float:
        return _divisor(self, m)


@lru_cache(maxsize=64)
def _divisor(rule: RomanoShaikh, m: int) -> float:
    ranks = np.arange(1.0, m + 1)
    return _worst_chance(np.diff(rule.share(ranks, m), prepend=0), rule.too_many(ranks))


@kernel(reorder=True)
def _worst_chance(rises: Floats, too_many: Floats) -> float:
    """An error with r rejections needs `false` nulls below the r-th critical value. Over any
    dependence the chance of that is at most the sum here; take the worst number of nulls."""
    m, worst = len(rises), 1.0
    for nulls in range(1, m + 1):
        total = 0.0
        for r in range(m):
            false = max(too_many[r], r + 1.0 - (m - nulls))
            total += rises[r] / false * (false <= nulls)
        worst = max(worst, nulls * total)
    return worst


lehmann_romano, romano_shaikh = LehmannRomano, RomanoShaikh
