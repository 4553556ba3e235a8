"""The user's own covariance: a matrix, a function or an object."""

import inspect
from typing import Any

import numpy as np

from mcflow.covariance.dense import check_dense_size, dense_root
from mcflow.covariance.roots import Root
from mcflow.covariance.structured import Family
from mcflow.errors import InputError
from mcflow.record import Array


class Dense(Family):
    def entries(self, m: int) -> int:
        return m * m

    def check(self, m: int) -> None:
        check_dense_size(m)


class Matrix(Dense):
    covariance: Array

    def root(self, m: int, rng: np.random.Generator) -> Root:
        return dense_root(self.covariance, m)


class PluginFamily(Dense):
    """`function(m, ...)`, or `Class(...).matrix(m)`; either may also take `rng`, to be random."""

    is_random = True

    source: Any
    options: dict[str, Any]

    @staticmethod
    def keys_of(source: Any) -> set[str]:
        if not callable(source) and not hasattr(source, "matrix"):
            raise InputError(
                f"{source!r} is no covariance: give a name, a matrix, a function of m,"
                " or an object with matrix(m)"
            )
        return (
            set(inspect.signature(source).parameters) - {"m", "rng"} if callable(source) else set()
        )

    def root(self, m: int, rng: np.random.Generator) -> Root:
        make, options = self.source, self.options
        if isinstance(make, type):
            make, options = make(**options), {}
        make = getattr(make, "matrix", make)
        if "rng" in inspect.signature(make).parameters:
            options = options | {"rng": rng}
        return dense_root(make(m, **options), m)
