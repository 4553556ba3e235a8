"""What a search and a probe both ask: can this procedure's error rate exceed alpha?"""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from mcflow.contracts import NULL_DRAWS, Rule
from mcflow.evidence import Normal, Student, null_law
from mcflow.inputs import defaults
from mcflow.inputs.record import Array, Integer, Level, Real, Record, Share
from mcflow.models.within import Kind, Within
from mcflow.plugins.fingerprint import by_value, fingerprint
from mcflow.plugins.plugin import replaced
from mcflow.procedures import PROCEDURES, build

_ALWAYS_RECORDED = "conjecture", "alpha", "sided", "seed", "m", "smallest", "factors", "blocks"


class Question(Record):
    conjecture: Literal["fdr", "simes"] = "fdr"
    """`fdr` allows any means (Conjecture 4.1); `simes` holds them at 0 (Conjecture 4.2)."""
    alpha: Annotated[Level, Field(ge=1e-200)] = defaults.ALPHA
    procedure: Any = defaults.PROCEDURE
    sided: Literal["two", "one"] = "two"
    seed: Integer = defaults.SEED
    rate: Literal["fdr", "fwer"] = "fdr"
    df: Annotated[Real, Field(ge=1, le=1e12)] | None = None
    signals: bool | None = None
    """Whether a model has any. False is `conjecture = "simes"`."""
    within: Kind | None = None
    max_correlation: Share | None = None
    sigma: Array | None = None

    @model_validator(mode="before")
    @classmethod
    def _one_spelling(cls, keys: dict[str, Any]) -> dict[str, Any]:
        if keys.get("signals") and keys.get("conjecture") == "simes":
            raise ValueError("conjecture = 'simes' has no signals")
        return (
            keys | {"conjecture": "simes", "signals": None}
            if keys.get("signals") is False
            else keys
        )

    @model_validator(mode="after")
    def _needs_no_observations(self) -> Self:
        if (procedure := self.rule.procedure).needs & NULL_DRAWS:
            raise ValueError(f"'{procedure.name}' resamples observations; here there are none")
        return self

    @cached_property
    def rule(self) -> Rule:
        return Rule(build(self.procedure), self.alpha)

    @property
    def law(self) -> Normal | Student:
        return null_law(self.df, self.sided)

    @cached_property
    def held_to(self) -> Within:
        return Within(self.within, self.max_correlation, self.sigma)

    @property
    def has_signals(self) -> bool | None:
        return False if self.conjecture == "simes" else self.signals

    @property
    def steps_up(self) -> bool:
        """Whether the samplers that are made for step-up procedures and z tests apply."""
        steps = self.rule.procedure.steps
        return bool(steps and steps.direction == "up") and self.df is None

    def check_size(self, m: int) -> None:
        self.held_to.check(m, self.sided)
        if check := self.rule.procedure.check:
            check(m, self.law)

    @property
    def settings(self) -> dict[str, Any]:
        """The fields as JSON holds them."""
        fields = {
            key: fingerprint(value) if key == "sigma" else value
            for key, value in self
            if key in _ALWAYS_RECORDED
            or by_value(value) != by_value(type(self).model_fields[key].default)
        }
        return fields | {"procedure": PROCEDURES.label(self.procedure)}

    def spec(self, model: dict[str, Any]) -> dict[str, Any]:
        """A sweep spec that simulates the model under this question."""
        return {
            "seed": self.seed,
            "replicates": 2**20,
            "alpha": [self.alpha],
            "procedures": [replaced(self.procedure, lambda plugin: plugin.origin)],
            "model": model,
        }


def client_of(executor: object) -> Any:
    """The client behind `client.get_executor()`. Any other executor stands for this machine."""
    return getattr(executor, "_client", None)
