"""The user's own covariance: a matrix, a function or an object."""

import inspect
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np

from mcflow.arrays import Floats
from mcflow.covariance.dense import check_dense_size, dense_root
from mcflow.covariance.roots import Root
from mcflow.covariance.structured import Family
from mcflow.errors import InputError
from mcflow.inputs.record import Array, Share
from mcflow.plugins.asking import parameter_defaults, without_defaults
from mcflow.plugins.fingerprint import by_value
from mcflow.plugins.plugin import Plugin, replaced


class Dense(Family):
    def entries(self, m: int) -> int:
        return m * m

    def check(self, m: int) -> None:
        check_dense_size(m)


class Matrix(Dense):
    covariance: Array
    repair: Share = 0.0

    def root(self, m: int, rng: np.random.Generator) -> Root:
        return dense_root(self.covariance, m, self.repair)


class PluginFamily(Dense):
    """`function(m, ...)`, or `Class(...).matrix(m)`; either may also take `rng`, to be random."""

    is_random = True

    plugin: Plugin
    options: dict[str, Any]

    @staticmethod
    def defaults_of(source: Any) -> dict[str, Any]:
        """Its keys, each with its default."""
        if not callable(source) and not hasattr(source, "matrix"):
            raise InputError(
                f"{source!r} is no covariance: give a name, a matrix, a function of m,"
                " or an object with matrix(m)"
            )
        defaults = parameter_defaults(source) if callable(source) else {}
        return {key: defaults[key] for key in defaults if key not in ("m", "rng")}

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Without those that repeat a default."""
        return without_defaults(self.options, self.defaults_of(self.plugin.thing))

    @cached_property
    def key(self) -> Hashable:
        return self.plugin, by_value(self.settings)

    @property
    def takes_rng(self) -> bool:
        return (
            "rng"
            in inspect.signature(getattr(self.plugin.thing, "matrix", self.plugin.thing)).parameters
        )

    def matrix(self, m: int, rng: np.random.Generator) -> Floats:
        make, options = self.plugin.thing, replaced(self.options)
        if isinstance(make, type):
            make, options = make(**options), {}
        make = getattr(make, "matrix", make)
        if self.takes_rng:
            options = options | {"rng": rng}
        return np.asarray(make(m, **options), float)

    def root(self, m: int, rng: np.random.Generator) -> Root:
        return dense_root(self.matrix(m, rng), m)
