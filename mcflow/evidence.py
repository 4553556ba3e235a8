"""What a procedure or an estimator sees of a batch of replicates. It never sees the truth."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Protocol, TypeVar, cast

import numpy as np
import scipy  # it loads `special` on first use

from mcflow.arrays import Floats
from mcflow.errors import InputError

T = TypeVar("T")


class NullLaw(Hashable, Protocol):
    """The law of one null statistic; hashable, since critical values are cached by it.

    A score is the statistic, or its size if two-sided: the larger, the more significant.
    """

    @property
    def two_sided(self) -> bool: ...

    def p_value(self, score: Floats) -> Floats: ...

    def score(self, p_value: Floats) -> Floats: ...


@dataclass(frozen=True)
class Normal:
    two_sided: bool = True
    df: ClassVar[float] = math.inf

    def p_value(self, score: Floats) -> Floats:
        return scipy.special.ndtr(-score) * (1 + self.two_sided)

    def score(self, p_value: Floats) -> Floats:
        return -scipy.special.ndtri(p_value / (1 + self.two_sided))


@dataclass(frozen=True)
class Student:
    df: float
    two_sided: bool = True

    def p_value(self, score: Floats) -> Floats:
        return scipy.special.stdtr(self.df, -score) * (1 + self.two_sided)

    def score(self, p_value: Floats) -> Floats:
        tail = p_value / (1 + self.two_sided)
        return np.where(tail > 0, -scipy.special.stdtrit(self.df, tail), np.inf)


def null_law(df: float | None, sided: str) -> Normal | Student:
    is_t = df is not None and df < math.inf
    return Student(df or 0, sided == "two") if is_t else Normal(sided == "two")


@dataclass(frozen=True)
class NegatedP:
    """For evidence that is p-values alone: the statistic is -p."""

    two_sided: bool = False

    def p_value(self, score: Floats) -> Floats:
        return -score

    def score(self, p_value: Floats) -> Floats:
        return -p_value


class NullDraws(Protocol):
    """An entry of `Evidence.nulls`: centred draws of all m statistics, on their scale."""

    @property
    def resamples(self) -> int:
        """The number of draws in a pool."""

    @property
    def run(self) -> int:
        """Replicates to a pool: replicate i is compared with pool i // run."""

    def chunks(self, pool: int) -> Iterator[Floats]:
        """The pool's signed draws, the same at each call, in arrays of shape (draws, m).

        A chunk is read before any other is asked for, so all may share a buffer. The iterator
        may be dropped early. Column-major float32 is read with no copy.
        """


@dataclass
class Evidence:
    """Test statistics of shape (replicates, m), with no NaN. Real data is a batch of one."""

    statistics: Floats
    law: NullLaw
    nulls: Mapping[str, NullDraws] = field(default_factory=dict)
    """Ways to draw from the joint null, by name; see `mcflow.procedures.resampling`."""
    find_sigma: Callable[[], Floats] | None = None
    stream: Callable[[str, int], np.random.Generator] | None = None
    """From a purpose and a number to a generator."""
    find_joint: Callable[[], Any] | None = None
    """The `JointNull`, which has Sigma in its structure. The sampler fills in these three."""
    is_data: bool = False
    """Whether it is a user's own, and so worth more time than a simulated replicate."""
    m0: Any = None
    """The true number of nulls, only while a procedure that `needs` "m0" is at work."""
    _memo: dict[Hashable, object] = field(default_factory=dict, repr=False)

    @classmethod
    def from_p_values(cls, p: Floats) -> "Evidence":
        return cls(-p, NegatedP())

    def own(self, name: str) -> Floats:
        """`p` or `statistics`, as an array that the caller may write to."""
        return np.array(getattr(self, name))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.statistics.shape

    @property
    def m(self) -> int:
        return self.shape[1]

    @cached_property
    def scores(self) -> Floats:
        return np.abs(self.statistics) if self.law.two_sided else self.statistics

    @cached_property
    def p(self) -> Floats:
        """They cost far more than the random numbers; where it can, compare `scores` instead."""
        return self.law.p_value(self.scores)

    @property
    def sigma(self) -> Floats:
        """The correlation matrix of the statistics."""
        if self.find_sigma is None:
            raise InputError("'sigma' is asked for, but it is not known here")
        sigma = self.find_sigma().view()
        sigma.flags.writeable = False
        return sigma

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """`make()`, computed once for all the procedures and levels that see this evidence."""
        if key not in self._memo:
            self._memo[key] = make()
        return cast(T, self._memo[key])
