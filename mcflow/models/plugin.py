"""The user's own model: any object with `draw(rng, replicates)`."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from pydantic import ConfigDict, model_validator

from mcflow.arrays import Bools, Floats
from mcflow.covariance.dense import dense_root
from mcflow.errors import InputError
from mcflow.evidence import Evidence, NegatedP, Normal, NullLaw, Student
from mcflow.inputs.containers import checked_p_values
from mcflow.models.base import Model, Sample
from mcflow.models.drawing import block_size_for
from mcflow.plugins.asking import parameter_defaults, without_defaults
from mcflow.plugins.fingerprint import by_value
from mcflow.plugins.plugin import replaced
from mcflow.randomness import Block, stream

_DRAWN_NULLS = "to draw the nulls, return (values, is_null), both of shape (replicates, m)"


class PluginModel(Model):
    """A class is built from the keys of `[model]`; an instance is used as it is.

    `draw` returns p-values of shape (replicates, m), or statistics if the object has `sided`.
    """

    model_config = ConfigDict(extra="allow")
    source: ClassVar[Any]
    null_draws = frozenset({"joint"})

    @staticmethod
    def of(source: Any) -> type["PluginModel"]:
        if not hasattr(source, "draw"):
            raise InputError(f"the model {source!r} has no method draw(rng, replicates)")

        class Wrapped(PluginModel):
            pass

        Wrapped.source = source
        return Wrapped

    @classmethod
    def spec_keys(cls, values: Mapping[str, list[Any]]) -> list[str]:
        return list(cls._defaults())

    @classmethod
    def _defaults(cls) -> dict[str, object]:
        return parameter_defaults(cls.source) if isinstance(cls.source, type) else {}

    @model_validator(mode="after")
    def _can_be_built(self) -> "PluginModel":
        fixed = self._fixed_nulls
        if fixed is not None and (fixed.dtype != bool or fixed.ndim != 1 or not fixed.size):
            raise ValueError("a model's is_null must be m booleans")
        return self

    @property
    def identity(self) -> Hashable:
        return by_value(without_defaults(dict(self), self._defaults()))

    @cached_property
    def theirs(self) -> Any:
        if not isinstance(self.source, type):
            return self.source
        keys = {key: value for key, value in self if key in self._defaults()}
        try:
            return self.source(**replaced(keys))
        except TypeError as error:
            raise ValueError(f"the model {self.source.__name__}: {error}") from error

    @cached_property
    def _fixed_nulls(self) -> Bools | None:
        is_null = getattr(self.theirs, "is_null", None)
        return None if is_null is None else np.array(is_null)

    @cached_property
    def setting(self) -> tuple[int, NullLaw]:
        nulls = self._fixed_nulls
        if nulls is None:
            nulls = self._drawn(stream(0, "size"), 2)[1]
        if (sided := getattr(self.theirs, "sided", None)) is None:
            return nulls.shape[-1], NegatedP()
        if sided not in ("one", "two"):
            raise InputError(f"the model's sided must be 'one' or 'two', not {sided!r}")
        if getattr(self.theirs, "statistic", "z") == "t":
            return nulls.shape[-1], Student(float(self.theirs.df), sided == "two")
        return nulls.shape[-1], Normal(sided == "two")

    @property
    def sigma(self) -> Floats:
        if np.ndim(matrix := getattr(self.theirs, "sigma", 0)) != 2:
            raise InputError("the model has no attribute 'sigma', its correlation matrix")
        return dense_root(matrix, self.setting[0]).matrix()

    @property
    def block_size(self) -> int:
        return max(block_size_for(self.setting[0]) // 32, 1)  # a replicate may be costly

    def sample(self, block: Block) -> Sample:
        # Always a whole block: their first rows may depend on how many are drawn.
        rng = block.rng("plug-in", self.setting[0])
        return self.draw_sample(rng, self.block_size, block.replicates)

    def draw_sample(self, rng: np.random.Generator, replicates: int, kept: int) -> Sample:
        (m, law), (values, is_null) = self.setting, self._drawn(rng, replicates)
        if values.shape != (shape := (replicates, m)):
            raise InputError(f"the model's draw must have shape {shape}, not {values.shape}")
        if np.isnan(values).any():
            raise InputError("the model's draw has a NaN")
        values, is_null = values[:kept], is_null[:kept] if is_null.ndim == 2 else is_null
        if isinstance(law, NegatedP):
            return Sample(Evidence.from_p_values(checked_p_values(values)), is_null)
        signs = getattr(self.theirs, "signs", ())
        signs = np.asarray(signs, float) if np.shape(signs) == (m,) else None
        return Sample(Evidence(np.ascontiguousarray(values), law), is_null, signs)

    def _drawn(self, rng: np.random.Generator, replicates: int) -> tuple[Floats, Bools]:
        fixed, drawn = self._fixed_nulls, self.theirs.draw(rng, replicates)
        if isinstance(drawn, tuple) and len(drawn) == 2 and np.ndim(drawn[0]) == 2:
            values, is_null = np.asarray(drawn[0], float), np.ascontiguousarray(drawn[1])
            if is_null.dtype != bool or is_null.shape != values.shape:
                raise InputError(
                    f"the model drew an is_null of {is_null.dtype}, of shape {is_null.shape};"
                    f" {_DRAWN_NULLS}"
                )
            return values, is_null
        if fixed is None:
            raise InputError(f"a model's is_null must be m booleans; {_DRAWN_NULLS}")
        if not np.array_equal(fixed, self.theirs.is_null):
            raise InputError(f"the model's draw changes its is_null; {_DRAWN_NULLS}")
        return np.asarray(drawn, float), fixed
