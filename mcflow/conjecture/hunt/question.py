"""What a search and a probe both ask: can this procedure's FDR exceed alpha?"""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from mcflow.conjecture.exact import step_up_rule
from mcflow.contracts import Rule
from mcflow.evidence import Normal
from mcflow.inputs import defaults
from mcflow.inputs.record import Integer, Level, Record
from mcflow.plugins.plugin import replaced
from mcflow.procedures import PROCEDURES


class Question(Record):
    conjecture: Literal["fdr", "simes"] = "fdr"
    """`fdr` allows any means (Conjecture 4.1); `simes` holds them at 0 (Conjecture 4.2)."""
    alpha: Annotated[Level, Field(ge=1e-200)] = defaults.ALPHA
    procedure: Any = defaults.PROCEDURE
    """Any step-up procedure."""
    sided: Literal["two", "one"] = "two"
    seed: Integer = defaults.SEED

    @model_validator(mode="after")
    def _steps_up(self) -> Self:
        step_up_rule(self.procedure, self.alpha)
        return self

    @cached_property
    def rule(self) -> Rule:
        return step_up_rule(self.procedure, self.alpha)

    @property
    def law(self) -> Normal:
        return Normal(self.sided == "two")

    @property
    def settings(self) -> dict[str, Any]:
        """The fields as JSON holds them."""
        fields = self.model_dump(mode="json", exclude={"procedure"})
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
