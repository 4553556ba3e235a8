"""Calling a function with what it asks for by the names of its parameters."""

import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mcflow.contracts import Needs
from mcflow.errors import InputError
from mcflow.evidence import Evidence, NegatedP
from mcflow.plugins.fingerprint import by_value
from mcflow.plugins.plugin import name_of

OF_EVIDENCE = frozenset({"p", "statistics", "sided", "sigma", "df", "rng"})
BY_REPLICATE = ("p", "statistics", "rejected", "is_null")
RNG_RUN = 256
"""Replicates that one generator serves. They always come together, however a run is cut up."""


class Asking:
    """A function with its options. A first parameter of any other name gets the first of
    `leading`, and so on, unless the function asks for that by name."""

    def __init__(
        self,
        function: Callable[..., Any],
        options: Mapping[str, object],
        offered: frozenset[str],
        leading: Sequence[str] = (),
    ) -> None:
        self._function, self._options = function, options
        self.name = name_of(getattr(function, "__self__", function))
        signature = inspect.signature(function)
        settled = {*options, *getattr(function, "keywords", ())}
        free = [p for p in signature.parameters.values() if p.name not in settled]
        asked = [p.name for p in free if p.name in offered and not _is_option(p)]
        said = {*asked, *["p", "evidence"] * bool({"p", "statistics"} & {*asked})}
        self._positional: list[str] = []
        for place, parameter in enumerate(signature.parameters.values()):
            if parameter.kind == parameter.VAR_POSITIONAL:
                self._positional += [name for name in leading[place:] if name not in said]
            if parameter.kind > parameter.POSITIONAL_OR_KEYWORD or parameter.name in settled:
                break
            if parameter.name in asked:
                self._positional.append(parameter.name)
            elif place < len(leading) and leading[place] not in said:
                self._positional.append(leading[place])
            else:
                break
        self._named = [name for name in asked if name not in self._positional]
        self.asks = frozenset({*self._positional, *self._named})
        try:
            signature.bind(*self._positional, **dict.fromkeys(self._named), **options)
        except TypeError as error:
            raise InputError(
                f"'{self.name}': {error}. Its parameters are its options, and any of"
                f" {', '.join(sorted(offered))}"
            ) from None

    @property
    def needs(self) -> Needs:
        return self.asks - {"p", "alpha", "evidence", "m"}

    def __call__(self, evidence: Evidence, purpose: str, **given: Any) -> np.ndarray:
        """`purpose` keys the generator; `given` are the values that the evidence does not hold."""
        values = {
            name: given[name] if name in given else self._from(evidence, name)
            for name in self.asks - {"rng"}
        }
        if "rng" not in self.asks:
            return self._call(values)
        if evidence.stream is None:
            raise InputError(f"'{self.name}' asks for 'rng', which only a simulation has")
        parts = []
        for run, first in enumerate(range(0, evidence.shape[0], RNG_RUN)):
            rows = {n: values[n][first : first + RNG_RUN] for n in BY_REPLICATE if n in values}
            parts.append(self._call(values | rows | {"rng": evidence.stream(purpose, run)}))
        return np.concatenate(list(map(np.atleast_1d, parts)))

    def _call(self, values: Mapping[str, Any]) -> np.ndarray:
        named = {name: values[name] for name in self._named}
        return np.asarray(
            self._function(*map(values.get, self._positional), **named, **self._options)
        )

    def _from(self, evidence: Evidence, name: str) -> Any:
        if name == "evidence":
            return evidence
        if name in ("statistics", "sided", "df") and isinstance(evidence.law, NegatedP):
            raise InputError(f"'{self.name}' asks for '{name}', but here there are only p-values")
        if name in BY_REPLICATE:  # it may sort in place what others still read
            return evidence.own(name)
        if name == "sided":
            return "two" if evidence.law.two_sided else "one"
        return getattr(evidence.law if name == "df" else evidence, name)


def _is_option(parameter: inspect.Parameter) -> bool:
    """With a number for its default, `sigma` or `df` means something else to its author."""
    is_number = isinstance(parameter.default, int | float) and math.isfinite(parameter.default)
    return parameter.name in ("sigma", "df") and is_number


def parameter_defaults(function: Callable[..., object]) -> dict[str, object]:
    return {name: p.default for name, p in inspect.signature(function).parameters.items()}


def without_defaults(keys: Mapping[str, object], defaults: Mapping[str, object]) -> dict[str, Any]:
    """The keys that say something new: spelling out a default makes no other model."""
    return {key: keys[key] for key in keys if by_value(keys[key]) != by_value(defaults.get(key))}


class EachReplicate:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    @property
    def name(self) -> str:
        return name_of(self.function)

    @property
    def keywords(self) -> Mapping[str, object]:
        return self.function.keywords if isinstance(self.function, functools.partial) else {}

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self.function)

    def __call__(self, *positional: Any, **named: Any) -> np.ndarray:
        names = list(self.__signature__.parameters)
        places = [i for i, name in enumerate(names[: len(positional)]) if name in BY_REPLICATE]
        keys = [key for key in named if key in BY_REPLICATE]
        places = places or [0] * (not keys)
        arguments, results = list(positional), []
        for row in zip(*(positional[i] for i in places), *map(named.get, keys), strict=True):
            for place, vector in zip(places, row, strict=False):
                arguments[place] = vector
            vectors = dict(zip(keys, row[len(places) :], strict=True))
            results.append(self.function(*arguments, **named | vectors))
        return np.array(results)


def each_replicate(function: Callable[..., Any]) -> Callable[..., np.ndarray]:
    """Adapt a procedure or a metric that is written for one replicate. It runs more slowly.

    Args:
        function: It gets `p`, `statistics`, `rejected` and `is_null` as vectors of length m.

    Example:
        >>> @mcflow.each_replicate
        ... def only_the_best(p, alpha):
        ...     return (p == p.min()) & (p <= alpha / len(p))
        >>> mcflow.reject([0.001, 0.002, 0.5], only_the_best, given="p")
        [True, False, False]
    """
    return EachReplicate(function)
