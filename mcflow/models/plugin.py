"""The user's own model: any object with `is_null` and `draw(rng, replicates)`."""

import inspect
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from pydantic import ConfigDict, model_validator

from mcflow.arrays import Bools
from mcflow.containers import checked_p_values
from mcflow.errors import InputError
from mcflow.evidence import Evidence, Normal
from mcflow.models.base import Model, Sample, block_size_for
from mcflow.randomness import Block


class PluginModel(Model):
    """A class is built from the keys of `[model]`; an instance is used as it is.

    `draw` returns p-values of shape (replicates, m), or z statistics if the object has `sided`.
    """

    model_config = ConfigDict(extra="allow")
    source: ClassVar[Any]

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
        return (
            list(inspect.signature(cls.source).parameters) if isinstance(cls.source, type) else []
        )

    @model_validator(mode="after")
    def _can_be_built(self) -> "PluginModel":
        if self.is_null.dtype != bool or self.is_null.ndim != 1 or not self.is_null.size:
            raise ValueError("a model's is_null must be m booleans")
        return self

    @cached_property
    def theirs(self) -> Any:
        if not isinstance(self.source, type):
            return self.source
        keys = {key: value for key, value in self if key in self.spec_keys({})}
        try:
            return self.source(**keys)
        except TypeError as error:
            raise ValueError(f"the model {self.source.__name__}: {error}") from error

    @cached_property
    def is_null(self) -> Bools:
        return np.asarray(getattr(self.theirs, "is_null", None))

    @property
    def block_size(self) -> int:
        return max(block_size_for(self.is_null.size) // 32, 1)  # a replicate may be costly

    def sample(self, block: Block) -> Sample:
        # Always a whole block: their first rows may depend on how many are drawn.
        shape = self.block_size, self.is_null.size
        drawn = np.asarray(self.theirs.draw(block.rng("plug-in", shape[1]), shape[0]), float)
        if drawn.shape != shape:
            raise InputError(f"the model's draw must have shape {shape}, not {drawn.shape}")
        if np.isnan(drawn).any():
            raise InputError("the model's draw has a NaN")
        drawn, sided = drawn[: block.replicates], getattr(self.theirs, "sided", None)
        if sided is None:
            return Sample(Evidence.from_p_values(checked_p_values(drawn)), self.is_null)
        if sided not in ("one", "two"):
            raise InputError(f"the model's sided must be 'one' or 'two', not {sided!r}")
        return Sample(Evidence(np.ascontiguousarray(drawn), Normal(sided == "two")), self.is_null)
