"""Tests of the means of N(mu, Sigma), with Sigma a correlation matrix."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import ConfigDict, Field, field_validator, model_validator

from mcflow.arrays import Bools, Floats
from mcflow.contracts import Method
from mcflow.covariance import FAMILIES, build_family, keys_of, member_root
from mcflow.covariance.custom import Dense
from mcflow.covariance.dense import check_dense_size
from mcflow.covariance.random import RandomFamily
from mcflow.covariance.roots import Root
from mcflow.covariance.structured import Equicorrelated, Family, Independent, Pairwise
from mcflow.errors import InputError
from mcflow.inputs.record import Array, Count, Integer, Real, Share, frozen_array
from mcflow.kernels.tiles import Tiles
from mcflow.kernels.vectors import LANES
from mcflow.models.base import Normals, Sample, SamplerName, block_size_for
from mcflow.models.drawing import Means, Placement, Signs, draw_sample, fixed_pattern
from mcflow.models.groups import Groups
from mcflow.plugins.fingerprint import by_value
from mcflow.plugins.plugin import Capture, Plugin, is_plugin_name
from mcflow.procedures.tiled import as_rows
from mcflow.randomness import Block

MAX_M = 10_000_000
POOL_RUN = 64
"""Replicates that share one pool of oracle draws."""


class Gaussian(Normals):
    """Keys other than these fields are the parameters of the covariance family."""

    model_config = ConfigDict(extra="allow")
    vectors = frozenset({"mean", "correlations", "loadings"})
    nulls = frozenset({"oracle"})
    counted_from = 2500  # many rules and effects share the statistics
    catalogues: ClassVar = {"covariance": FAMILIES}

    m: Annotated[Count, Field(le=MAX_M)]
    """The number of hypotheses; a matrix or a `mean` implies it."""
    covariance: Any = "independent"
    draw: Annotated[Integer, Field(ge=0)] | None = None
    """Which member of a random family."""
    pi0: Share | None = None
    m0: Annotated[Integer, Field(ge=0)] | None = None
    placement: Placement = "last"
    signs: Signs = "equal"
    effect: Real | None = None
    mean: Array | None = None
    """The whole vector mu, in place of `pi0`, `m0` and `effect`, in the units of the covariance.
    Its zeros are the nulls; in a one-sided test, so is every negative mean."""
    sided: Literal["one", "two"] = "two"
    sampler: SamplerName = "auto"
    """`auto` is the faster of `statistics` and `counts`. The last two give the FDR and FWER of
    step-up procedures with far smaller errors; only `tail` serves every covariance."""

    @classmethod
    def spec_keys(cls, values: Mapping[str, list[Any]]) -> list[str]:
        families = [*FAMILIES.homes, np.eye(1), *values.get("covariance", [])]
        parameters = sorted({key for family in families for key in keys_of(family)})
        fields = list(cls.model_fields)
        place = fields.index("draw")
        return fields[:place] + [key for key in parameters if key not in fields] + fields[place:]

    @model_validator(mode="before")
    @classmethod
    def _implied_m(cls, keys: dict[str, Any]) -> dict[str, Any]:
        for implying in (keys.get("mean", 0), keys.get("covariance", 0)):
            if "m" not in keys and _is_array(implying):
                return {**keys, "m": len(implying)}
        return keys

    @field_validator("covariance")
    @classmethod
    def _name_or_matrix(cls, value: Any) -> Any:
        if isinstance(value, str) and not is_plugin_name(value):
            return FAMILIES.canonical(value)
        if isinstance(value, Plugin | Family):
            return value
        return frozen_array(value) if _is_array(value) else Capture().entry(value, FAMILIES.what)

    @model_validator(mode="after")
    def _consistent(self) -> "Gaussian":
        if "covariance" not in self.model_fields_set and self.ignored:
            raise ValueError(f"'{min(self.ignored)}' needs a 'covariance' to apply to")
        self.family.check(self.m)
        given = [key for key in ("pi0", "m0", "mean") if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(f"give '{given[0]}' or '{given[1]}', not both")
        if self.mean is not None:
            if self.effect is not None or (self.signs, self.placement) != ("equal", "last"):
                raise ValueError("'mean' leaves no place for 'effect', 'signs' or 'placement'")
            if self.mean.shape != (self.m,):
                raise ValueError(f"mean has shape {self.mean.shape}, but m = {self.m}")
        elif self.m1 < 0:
            raise ValueError(f"m0 = {self.m0} is more than m = {self.m}")
        elif self.m1 and self.effect is None:
            raise ValueError("the key 'effect' is missing: the mean of the non-nulls")
        elif self.effect and not given:
            raise ValueError("'effect' needs 'pi0' or 'm0', to say how many hypotheses are null")
        return self

    @cached_property
    def family(self) -> Family:
        return build_family(self.covariance, self.model_extra or {})

    @property
    def ignored(self) -> set[str]:
        unused = {"draw"} if self.draw is not None and not self.family.is_random else set()
        return unused | set(self.model_extra or ()) - keys_of(self.covariance)

    @cached_property
    def root(self) -> Root:
        return member_root(self.family, self.m, self.seed, self.draw or 0)

    @property
    def sigma(self) -> Floats:
        return self.root.matrix()

    @property
    def sizes(self) -> tuple[int, int]:
        return self.m, round(self.mean_m0)

    @property
    def mean_m0(self) -> float:
        return self.m - self.m1 + self.negative_nulls

    @cached_property
    def negative_nulls(self) -> float:
        """The mean number of signals that point away from a one-sided test's alternative."""
        if self.sided == "two" or (self.mean is None and not self.effect):
            return 0
        if self.mean is not None:
            return int(np.count_nonzero(self.mean < 0))
        flipped = {"equal": 0, "alternating": self.m1 // 2, "random": self.m1 / 2}[self.signs]
        return flipped if (self.effect or 0) > 0 else self.m1 - flipped

    @cached_property
    def m1(self) -> int:
        if self.mean is not None:
            return int(np.count_nonzero(self.mean))
        if self.pi0 is not None:
            return self.m - round(self.pi0 * self.m)
        return 0 if self.m0 is None else self.m - self.m0

    @cached_property
    def mu(self) -> Floats | None:
        """The mean vector, unless it changes from one replicate to the next."""
        if self.mean is not None:
            return self.mean / self.root.deviations if isinstance(self.family, Dense) else self.mean
        if "random" in (self.signs, self.placement):
            return None
        return (self.effect or 0) * fixed_pattern(self.m, self.m1, self.signs, self.placement)

    @cached_property
    def is_null(self) -> Bools:
        """Where the means move, the nulls before the signals are placed and signed."""
        if self.negative_nulls and self.mu is not None:
            return self.mu <= 0
        if self.mean is not None:
            return self.mean == 0
        return fixed_pattern(self.m, self.m1, "equal", self.placement) == 0

    @property
    def footprint(self) -> int:
        return 12 * self.family.entries(self.m) + 64 * self.m

    @cached_property
    def member(self) -> Hashable:
        """Equal for cells with the same Sigma."""
        draw = self.draw if self.family.is_random else None
        return self.family.key, self.m, self.seed, draw or 0

    @property
    def identity(self) -> Hashable:
        signals = (
            self.m1,
            self.m1 and (self.effect, self.signs, self.placement),
            by_value(self.mean),
        )
        return self.member, signals, self.sided, self.sampler

    def check(self, methods: Sequence[Method]) -> None:
        if not isinstance(self.family, RandomFamily):  # those are valid by construction
            _ = self.root
        if self.sampler in ("counts", "leave_one_out") and self.groups is None:
            raise InputError(
                f"sampler = '{self.sampler}' needs an independent or equicorrelated covariance"
                " with rho >= 0, and signs that are not random"
            )
        if self.sampler == "tail":
            check_dense_size(self.m)
            if self.placement == "random":
                raise InputError("sampler = 'tail' needs a placement that is not random")
            if self.negative_nulls:
                raise InputError("sampler = 'tail' needs nulls of mean 0")
        if isinstance(self.family, Pairwise) and self.m1:
            self.family.check_means(self.mu if self.effect != 0 else 1.0 * ~self.is_null, self.m)

    @cached_property
    def groups(self) -> Groups | None:
        """The same law as blocks on one factor, where it is that."""
        is_exchangeable = type(self.family) in (Independent, Equicorrelated)
        rho = getattr(self.family, "rho", 0.0)
        if not is_exchangeable or rho < 0 or self.signs == "random":
            return None
        if self.mean is not None:
            means, sizes = np.unique(self.mean, return_counts=True)
            is_null = means == 0
        else:
            negative = self.m1 // 2 if self.signs == "alternating" else 0
            sizes = np.array([self.m - self.m1, self.m1 - negative, negative])
            means, is_null = (self.effect or 0.0) * np.array([0.0, 1, -1]), np.arange(3) == 0
        is_null |= (means < 0) & (self.sided == "one")
        loadings = np.full((len(sizes), 1), rho**0.5)
        return Groups(sizes, means, loadings, is_null, self.law).merged()

    @cached_property
    def _means(self) -> Means:
        if self.mu is not None:
            return Means.of(self.mu, self.is_null)
        pattern = (~self.is_null).astype(np.float32)
        return Means(pattern, self.is_null, self.effect or 0.0, self.signs, self.placement)

    def sample(self, block: Block) -> Sample:
        nulls = {"oracle": OracleDraws(self.root, block, min(POOL_RUN, self.block_size))}
        sample = draw_sample(self.root, self.member, self._means, self.law, nulls, block)
        return sample.with_negative_nulls() if self.negative_nulls and self.mu is None else sample


@dataclass(frozen=True)
class OracleDraws:
    """Draws from N(0, Sigma), a fresh pool for each run of replicates."""

    root: Root
    block: Block
    run: int

    @property
    def resamples(self) -> int:
        return self.block.resamples

    def chunks(self, pool: int) -> Iterator[Floats]:
        m, key = self.root.m, self.block.key("oracle", self.root.width, self.block.index, pool)
        most, nothing = max(block_size_for(m), LANES), np.zeros(0, np.int32)
        for number, left in enumerate(range(self.resamples, 0, -most)):
            draws = min(left, most)
            noise = self.root.draw(key, number, -(-draws // LANES), self.block.workspace, "oracle")
            tiles = Tiles(noise, np.zeros(m, np.float32), np.float32(0), nothing, nothing)
            yield as_rows(tiles, range(draws))


def _is_array(value: Any) -> bool:
    return isinstance(value, list | tuple) or hasattr(value, "__array__")
