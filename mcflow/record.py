"""Frozen, validated records. Their fields are the keys of a spec."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from mcflow.errors import InputError, unknown


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


Integer = Annotated[int, BeforeValidator(_not_a_flag)]
Real = Annotated[float, BeforeValidator(_not_a_flag)]
Count = Annotated[Integer, Field(ge=1)]
Level = Annotated[Real, Field(gt=0, lt=1)]
Share = Annotated[Real, Field(ge=0, le=1)]
Correlation = Annotated[Real, Field(ge=-1, le=1)]


class Record(BaseModel):
    """Construction raises one `InputError` that names the key. A field's docstring is its help."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    def __init__(self, **keys: Any) -> None:
        try:
            super().__init__(**keys)
        except ValidationError as error:
            raise self._explain(error) from None

    @classmethod
    def _explain(cls, error: ValidationError) -> InputError:
        # A misspelt key also makes the right one missing; the spelling is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        key = ".".join(part for part in fault["loc"] if str(part).isidentifier())  # type: ignore[misc]
        if fault["type"] == "extra_forbidden":
            keys = (field.alias or name for name, field in cls.model_fields.items())
            return unknown("key", fault["loc"][-1], keys)
        if fault["type"] == "missing":
            return InputError(f"the key '{key}' is missing")
        if fault["type"] == "value_error":
            cause = fault["ctx"]["error"]
            return InputError(f"{key}: {cause}" if key else str(cause))
        reason = fault["msg"].removeprefix("Input ")
        return InputError(f"{key} = {fault['input']!r:.60}: {reason}")
