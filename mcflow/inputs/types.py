"""What the public functions take, by name, so that an editor can say so."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Protocol, TypeAlias, TypeVar

from numpy.typing import ArrayLike


class Rejects(Protocol):
    @property
    def reject(self) -> Callable[..., Any]: ...


class HasCriticalValues(Protocol):
    @property
    def critical_values(self) -> Callable[..., Any]: ...


class Estimates(Protocol):
    @property
    def estimate(self) -> Callable[..., Any]: ...


ProcedureLike = str | Mapping[str, Any] | Callable[..., Any] | Rejects | HasCriticalValues
"""A name, a table of a `name` and its options, or your own function, class or object."""
EstimatorLike = str | Mapping[str, Any] | Callable[..., Any] | Estimates
"""The same for an estimator of the share of true nulls."""
Blocks = Sequence[Sequence[float | str] | Mapping[str, Any]]
"""Each block of a one-factor model, as (size, mean, loading) or as a table of those."""
Tabular = ArrayLike | str | PathLike[str]
"""An array, a DataFrame, a DataArray or the path of a file."""
Numbers: TypeAlias = Any
"""A number, an array or a DataArray. They broadcast against each other."""
Values = TypeVar("Values", bound=ArrayLike)
"""A list, an array, a Series, a DataFrame or a DataArray. The result comes in the same."""
