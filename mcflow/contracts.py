"""What a model, a sampler, a procedure, an estimator and a metric are.

A name or a user's object becomes one of these at the entrance, and nothing past it can tell a
built-in from a plug-in. What they see of the data is in `evidence`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, Literal, NamedTuple, Protocol, TypeVar

from mcflow.arrays import Bools, Floats, Ints
from mcflow.evidence import Evidence, NullLaw

if TYPE_CHECKING:
    from mcflow.randomness import Block

Needs = frozenset[str]
"""What a method takes beyond p-values: parameters such as "sigma" and "rng", and null draws."""

NULL_DRAWS: Needs = frozenset({"oracle", "estimated", "bootstrap", "permutation"})


class Steps(NamedTuple):
    """The critical values of a stepwise procedure."""

    direction: Literal["up", "down"]
    critical_values: Callable[[int, float], Floats]
    """From m and alpha to m non-decreasing levels."""
    at_ranks: Callable[[Ints, int, float], Floats] | None = None
    """The same at some ranks alone, for an m too large for a table."""


class Adaptive(NamedTuple):
    """A procedure whose critical values follow the data, in a way that `kernels.counting` has."""

    kind: int
    ceiling: float = 1.0
    at_odds: bool = False
    """Whether it runs at alpha / (1 - alpha)."""


class Guarantee(NamedTuple):
    """The error rate that a procedure holds at alpha."""

    rate: str
    """The name of a metric."""
    under: str
    at: tuple[str, float] | None = None
    """The rate's own coordinate, such as ("k", 2)."""


@dataclass(frozen=True, eq=False)
class Procedure:
    """It sees evidence, and never the truth."""

    name: str
    reject: Callable[[Evidence, float], Bools]
    steps: Steps | None = None
    adjusted: Callable[[Evidence], Floats] | None = None
    needs: Needs = frozenset()
    adaptive: Adaptive | None = None
    steps_for: Callable[[Evidence, float], Steps | None] | None = None
    """Critical values that depend on Sigma or on m0, where the evidence allows such."""
    check: Callable[[int, NullLaw], None] | None = None
    """Refuses an m or a law that it cannot serve."""
    guarantee: Guarantee | None = None

    def steps_in(self, evidence: Evidence, alpha: float) -> Steps | None:
        return self.steps or (self.steps_for(evidence, alpha) if self.steps_for else None)


class Rule(NamedTuple):
    """A procedure at a level."""

    procedure: Procedure
    alpha: float


class Estimator(Protocol):
    """Of the share of true nulls."""

    @property
    def needs(self) -> Needs: ...

    @property
    def clip(self) -> bool: ...

    def estimate(self, evidence: Evidence) -> Floats: ...


@dataclass(frozen=True)
class Method:
    """What a cell applies to its model: a rule, perhaps against a baseline, or an estimator."""

    rule: Rule | None = None
    baseline: Rule | None = None
    estimator: Estimator | None = None

    @property
    def rules(self) -> list[Rule]:
        return [rule for rule in (self.rule, self.baseline) if rule]

    @property
    def needs(self) -> Needs:
        own = self.estimator.needs if self.estimator else frozenset()
        return own.union(*(rule.procedure.needs for rule in self.rules))


@dataclass(frozen=True)
class Sample:
    evidence: Evidence
    is_null: Bools
    """Shape (m,), or (replicates, m) where the nulls move."""
    signs: Floats | None = None
    """Of the same shapes: numbers with the signs of the true effects, where those are known."""

    @property
    def m0(self) -> Ints | int:
        return self.is_null.sum(axis=1) if self.is_null.ndim > 1 else int(self.is_null.sum())


class Law(Protocol):
    """A model, as a sampler sees it. `models.base.Model` adds the keys of a spec."""

    @property
    def block_size(self) -> int:
        """Replicates in a block: a power of two, set by the shape of the noise alone."""

    @property
    def statistics_sigma(self) -> Floats: ...

    @property
    def joint(self) -> object: ...

    def sample(self, block: "Block") -> Sample: ...


class Decision(Protocol):
    """Which hypotheses a rule rejected in a sample."""

    @property
    def sample(self) -> Sample: ...

    @property
    def rule(self) -> Rule: ...

    @property
    def rejected(self) -> Bools: ...

    def tallies(self, start: int, stop: int) -> Floats:
        """For each hypothesis, in how many of these replicates."""

    def wrong_signs(self) -> Floats:
        """For each replicate, the non-nulls that were rejected on the wrong side."""


@dataclass(frozen=True)
class Outcomes:
    """What rules did to a block: arrays of shape (rules, replicates), NaN where not observed."""

    rejections: Floats
    false_rejections: Floats
    m: int
    m0: Ints | int
    """The number of nulls: one for all replicates, or one for each."""
    runs: Ints
    """For each rule, how many consecutive replicates share random numbers (strata, null draws).
    Standard errors treat each such run as one observation."""
    fdp: Floats | None = None
    """A sampler's own unbiased stand-in for the false discovery proportion."""
    any_false: Floats | None = None
    """Likewise for the indicator of a false rejection."""
    decisions: Sequence[Decision] = ()
    """For each rule; kept only if a metric needs "rejected"."""


class Sampler(Protocol):
    """One way to simulate a model. `samplers.choose` picks it."""

    @property
    def name(self) -> str: ...

    @property
    def block_size(self) -> int: ...

    def outcomes(self, block: "Block", rules: Sequence[Rule], needs: Needs) -> Outcomes:
        """`needs` are those of the metrics."""

    def errors(self, block: "Block", estimators: Sequence[Estimator]) -> Floats:
        """Estimate minus true share of nulls, of shape (estimators, replicates)."""


Source = TypeVar("Source")
Terms = tuple[Floats, Floats | Ints | int]
"""x and y, of shape (methods, replicates); y may be one row for all, or one number."""


@dataclass(frozen=True)
class Metric(Generic[Source]):
    """The mean of x over the mean of y."""

    name: str
    description: str
    terms: Callable[[Source], Terms]
    title: str = ""
    """For an axis, if the name will not do."""
    range: tuple[float, float] = (-math.inf, math.inf)
    at: tuple[str, float] | None = None
    """Its coordinate, where several metrics make one variable."""
    needs: Needs = frozenset({"counts"})
    is_controlled: bool = False
    """Whether procedures may promise to hold it at alpha."""
    is_conditional: bool = False
    """Whether only replicates that reject something inform it."""
    is_variance: bool = False
    """Then x and y are the square of a quantity and the quantity, and it is their variance."""
    detail: str = ""
    """Whatever else sets it apart from another of its name."""

    @property
    def key(self) -> str:
        return " ".join(map(str, [self.name, *(self.at or ()), *self.detail.split()]))
