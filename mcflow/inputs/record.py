"""Frozen, validated records. Their fields are the keys of a spec."""

from typing import Annotated, Any, SupportsIndex, TypeVar

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from mcflow.errors import InputError, unknown


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


def frozen_array(value: object) -> np.ndarray:
    """Finite floats that no one can change, so that they may be shared."""
    is_ours = isinstance(value, np.ndarray) and value.flags.owndata and not value.flags.writeable
    if isinstance(value, np.ndarray) and is_ours and value.dtype == float:
        return value
    try:
        array = np.array(value, float)
    except (TypeError, ValueError):
        raise ValueError("expected numbers, in rows of equal length") from None
    if not np.isfinite(array).all():
        position = ", ".join(map(str, np.argwhere(~np.isfinite(np.atleast_1d(array)))[0] + 1))
        raise ValueError(f"entry ({position}) is not a finite number")
    array.flags.writeable = False
    return array


def as_list(value: object) -> list[Any]:
    """A list, from several values or from one."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    return list(value) if isinstance(value, list | tuple | range) else [value]


T = TypeVar("T")
Listed = Annotated[tuple[T, ...], BeforeValidator(as_list)]
Array = Annotated[np.ndarray, BeforeValidator(frozen_array)]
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

    def __init__(self, /, **keys: Any) -> None:
        try:
            super().__init__(**keys)
        except ValidationError as error:
            raise self._explain(error) from None

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """Only the keys travel; all else is built where it is used."""
        fields = type(self).model_fields
        given = {key: value for key, value in self if key in self.model_fields_set}
        keys = {getattr(fields.get(key), "alias", None) or key: given[key] for key in given}
        return _rebuilt, (type(self), keys)

    def __iter__(self) -> Any:
        """The keys and their values, without the cached properties that pydantic would add."""
        yield from ((key, getattr(self, key)) for key in type(self).model_fields)
        yield from (self.model_extra or {}).items()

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


def _rebuilt(kind: type[Record], keys: dict[str, Any]) -> Record:
    return kind(**keys)
