"""z or t tests of the means of N(mu, Sigma), with Sigma a correlation matrix."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import ConfigDict, Field, field_validator, model_validator
from scipy import special

from mcflow.arrays import Bools, Floats
from mcflow.contracts import Method
from mcflow.covariance import FAMILIES, build_family, keys_of, member_root
from mcflow.covariance.custom import Dense, PluginFamily
from mcflow.covariance.dense import check_dense_size
from mcflow.covariance.joint import JointNull
from mcflow.covariance.random import RandomFamily
from mcflow.covariance.roots import Root
from mcflow.covariance.structured import Equicorrelated, Family, Independent, Pairwise
from mcflow.covariance.variances import Pooled, Separate
from mcflow.errors import InputError
from mcflow.evidence import Normal, Student, null_law
from mcflow.inputs.record import Array, Count, Integer, Real, Share, frozen_array
from mcflow.kernels.tiles import Scatter
from mcflow.models.base import Normals, Sample, SamplerName
from mcflow.models.drawing import (
    Means,
    OracleDraws,
    Placement,
    Signs,
    draw_sample,
    placed,
    signal_values,
)
from mcflow.models.groups import Groups
from mcflow.plugins.fingerprint import by_value
from mcflow.plugins.plugin import Capture, Plugin, is_plugin_name
from mcflow.randomness import Block

MAX_M = 10_000_000
POOL_RUN = 64
"""Replicates that share one pool of oracle draws."""


class Gaussian(Normals):
    """Keys other than these fields are the parameters of the covariance family."""

    model_config = ConfigDict(extra="allow")
    vectors = frozenset({"mean", "correlations", "loadings", "pattern"})
    null_draws = frozenset({"oracle", "joint"})
    counted_from = 2500  # many rules and effects share the statistics
    catalogues: ClassVar = {"covariance": FAMILIES}

    m: Annotated[Count, Field(le=MAX_M)]
    """The number of hypotheses; a matrix or a `mean` implies it."""
    covariance: Any = "independent"
    """A family from the list below, or your own as module:function."""
    draw: Annotated[Integer, Field(ge=0)] | None = None
    """Which member of a random family."""
    df: Annotated[Real, Field(ge=1, le=1e12)] | None = None
    """Gives t statistics that share one estimate of the variance."""
    pi0: Share | None = None
    """The share of the hypotheses that are null. The default is all."""
    m0: Annotated[Integer, Field(ge=0)] | None = None
    """Their number, in place of `pi0`."""
    nulls: Literal["fixed", "random"] = "fixed"
    """With "random", each hypothesis is null with the chance `pi0`."""
    placement: Placement = "last"
    """Where the non-nulls are."""
    signs: Signs = "equal"
    """Of their means."""
    pattern: Array | None = None
    """Multiplies `effect`, and is repeated over the non-nulls."""
    effect_sd: Annotated[Real, Field(ge=0, le=1e6)] = 0.0
    """Each non-null's mean is drawn afresh, with this standard deviation."""
    effect: Real | None = None
    """The mean of each non-null, in standard deviations."""
    mean: Array | None = None
    """The whole vector mu, in place of `pi0`, `m0` and `effect`, in the units of the covariance.
    Its zeros are the nulls; in a one-sided test, so is every negative mean."""
    sided: Literal["one", "two"] = "two"
    sampler: SamplerName = "auto"
    """`auto` is the faster of `statistics` and `counts`. The others give the FDR and FWER with far
    smaller errors. `tail` serves every covariance, and `tilted` every procedure too."""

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
        self._check_signals()
        return self

    def _check_signals(self) -> None:
        given = [key for key in ("pi0", "m0", "mean") if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(f"give '{given[0]}' or '{given[1]}', not both")
        if self.nulls == "random" and (
            self.pi0 is None or self.placement not in ("last", "random")
        ):
            raise ValueError("nulls = 'random' needs 'pi0', and leaves no place for 'placement'")
        if self.pattern is not None and not (
            self.pattern.ndim == 1 and self.pattern.size and self.pattern.all()
        ):
            raise ValueError("pattern: give a list of numbers other than 0; 'mean' may have zeros")
        if self.mean is not None:
            for key in self._changed("effect", "signs", "placement", "pattern", "effect_sd"):
                raise ValueError(f"'mean' leaves no place for '{key}'")
            if self.mean.shape != (self.m,):
                raise ValueError(f"mean has shape {self.mean.shape}, but m = {self.m}")
        elif self.m1 < 0:
            raise ValueError(f"m0 = {self.m0} is more than m = {self.m}")
        elif self.m1 and self.effect is None:
            raise ValueError("the key 'effect' is missing: the mean of the non-nulls")
        elif (self.effect or self.effect_sd) and not given:
            raise ValueError("'effect' needs 'pi0' or 'm0', to say how many hypotheses are null")

    def _changed(self, *keys: str) -> list[str]:
        """Those that are not at their defaults."""
        fields = type(self).model_fields
        return [
            key for key in keys if by_value(getattr(self, key)) != by_value(fields[key].default)
        ]

    @cached_property
    def family(self) -> Family:
        return build_family(self.covariance, self.model_extra or {})

    @property
    def ignored(self) -> set[str]:
        unused = {"draw"} if self.draw is not None and not self.family.is_random else set()
        return unused | set(self.model_extra or ()) - keys_of(self.covariance)

    @cached_property
    def root(self) -> Root:
        """Of the statistics."""
        return self.outcomes_root

    @property
    def outcomes_root(self) -> Root:
        """Of the `covariance`."""
        return member_root(self.family, self.m, self.seed, self.draw or 0)

    @property
    def sigma(self) -> Floats:
        return self.root.matrix()

    @property
    def is_drawn(self) -> bool:
        family = self.family
        return family.takes_rng if isinstance(family, PluginFamily) else family.is_random

    @cached_property
    def variances(self) -> Pooled | None:
        return None if self.df is None else Pooled(self.df)

    @cached_property
    def joint(self) -> JointNull:
        return JointNull(self.root, self.variances)

    @property
    def law(self) -> Normal | Student:
        return null_law(self.variances.df if self.variances else None, self.sided)

    @property
    def gain(self) -> Floats | float:
        """From the means as they are given to those of the statistics."""
        is_scaled = self.mean is not None and isinstance(self.family, Dense)
        return 1 / self.root.deviations if is_scaled else 1.0

    @property
    def vector(self) -> Floats | None:
        """All the means, if they are given as such."""
        return self.mean

    @property
    def sizes(self) -> tuple[int, int]:
        return self.m, round(self.mean_m0)

    @property
    def mean_m0(self) -> float:
        share = 1 - (self.pi0 or 0) if self.nulls == "random" else 1
        return self.m - share * (self.m1 - self.negative_nulls)

    @cached_property
    def m1(self) -> int:
        """The most that a replicate has, before one-sided tests take any for null."""
        if self.vector is not None:
            return int(np.count_nonzero(self.vector))
        if self.pi0 is not None:
            return (
                self.m * (self.pi0 < 1)
                if self.nulls == "random"
                else self.m - round(self.pi0 * self.m)
            )
        return 0 if self.m0 is None else self.m - self.m0

    @cached_property
    def _signals(self) -> Floats:
        """The non-nulls' means over `effect`, in order."""
        if self.vector is not None:
            return self.vector[self.vector != 0]
        return signal_values(self.m1, self.signs, self.pattern)

    @property
    def _size(self) -> float:
        return 1.0 if self.effect is None else self.effect

    @cached_property
    def negative_nulls(self) -> float:
        """The mean number of signals that point away from a one-sided test's alternative."""
        if self.sided == "two" or not (self._size or self.effect_sd):
            return 0
        if self.signs == "random":
            return self.m1 / 2
        if self.effect_sd:
            return float(special.ndtr(-self._size * self._signals / self.effect_sd).sum())
        return int(np.count_nonzero(self._size * self._signals < 0))

    @cached_property
    def _pattern(self) -> Floats:
        """Where the means move, it is taken before they do."""
        return placed(self.m, self._signals, self.placement) if self.vector is None else self.vector

    @property
    def _has_moving_places(self) -> bool:
        return bool(self.m1) and "random" in (self.placement, self.nulls)

    @property
    def _has_moving_means(self) -> bool:
        return self._has_moving_places or (
            bool(self.m1) and (self.signs == "random" or self.effect_sd > 0)
        )

    @cached_property
    def mu(self) -> Floats | None:
        """The mean vector, unless it changes from one replicate to the next."""
        return None if self._has_moving_means else self._size * self._pattern * self.gain

    @cached_property
    def is_null(self) -> Bools:
        """Where the means move, the nulls before they do."""
        return self.mu <= 0 if self.negative_nulls and self.mu is not None else self._pattern == 0

    @property
    def footprint(self) -> int:
        return 12 * self.family.entries(self.m) + 64 * self.m

    @cached_property
    def member(self) -> Hashable:
        """Equal for cells with the same Sigma."""
        return self.outcomes_member

    @property
    def outcomes_member(self) -> Hashable:
        draw = self.draw if self.family.is_random else None
        return self.family.key, self.m, self.seed, draw or 0

    @property
    def identity(self) -> Hashable:
        signals = (
            self.pi0 if self.nulls == "random" else self.m1,
            self.m1 and (self.effect, self.signs, self.placement),
            by_value(self.mean),
        )
        rest = tuple(
            (key, by_value(getattr(self, key))) for key in self._changed(*self._also_bearing)
        )
        return self.member, signals, self.sided, self.sampler, rest

    _also_bearing: ClassVar[tuple[str, ...]] = "df", "nulls", "pattern", "effect_sd"

    def check(self, methods: Sequence[Method]) -> None:
        if not isinstance(self.family, RandomFamily):  # those are valid by construction
            _ = self.root
        is_served = not self.variances or (self.sampler, type(self.variances)) == ("tilted", Pooled)
        if self.sampler not in ("auto", "statistics") and (
            not is_served or self.effect_sd or self.nulls == "random"
        ):
            raise InputError(
                f"sampler = '{self.sampler}' needs z statistics, with fixed nulls and effects;"
                " 'tilted' also takes t statistics that share their variance"
            )
        if self.sampler in ("counts", "leave_one_out") and self.groups is None:
            raise InputError(
                f"sampler = '{self.sampler}' needs an independent or equicorrelated covariance"
                " with rho >= 0, and signs that are not random"
            )
        if self.sampler in ("tail", "tilted"):
            check_dense_size(self.m)
            if self.placement == "random":
                raise InputError(f"sampler = '{self.sampler}' needs a placement that is not random")
            if self.negative_nulls:
                raise InputError(f"sampler = '{self.sampler}' needs nulls of mean 0")
        if isinstance(self.family, Pairwise) and self.m1:
            self.family.check_means(self.mu if self.effect != 0 else 1.0 * ~self.is_null, self.m)

    @property
    def _loadings(self) -> Floats | None:
        """On one factor, if Sigma is that: one for all statistics, or one for each."""
        rho = getattr(self.family, "rho", 0.0)
        is_exchangeable = type(self.family) in (Independent, Equicorrelated) and rho >= 0
        return np.array([rho**0.5]) if is_exchangeable else None

    @cached_property
    def groups(self) -> Groups | None:
        """The same law as blocks on one factor, where it is that."""
        is_mixed = self.signs == "random" or self.nulls == "random" or self.effect_sd
        if (loadings := self._loadings) is None or is_mixed or isinstance(self.variances, Separate):
            return None
        if self.vector is None:  # a period of the pattern is enough
            period = signal_values(
                2 if self.pattern is None else 2 * self.pattern.size, self.signs, self.pattern
            )
            values, sizes = (
                np.r_[0, period],
                np.r_[
                    self.m - self.m1,
                    (self.m1 - np.arange(len(period)) + len(period) - 1) // len(period),
                ],
            )
        else:
            values, sizes = self.vector, np.ones(self.m, int)
        means = self._size * values * self.gain + 0.0
        is_null = (values == 0) | ((means < 0) & (self.sided == "one"))
        return Groups(
            sizes, means, np.resize(loadings, (len(sizes), 1)), is_null, self.law
        ).merged()

    @cached_property
    def means(self) -> Means:
        if self.mu is not None:
            # At no effect, the pattern still says which side is right.
            return (
                Means.of(self.mu, self.is_null)
                if self._size
                else Means(self._pattern.astype(np.float32), self.is_null, 0.0)
            )
        gain, moves = float(np.mean(self.gain)), self._has_moving_places
        fixed = (placed(self.m, self._signals, "first") if moves else self._pattern).astype(
            np.float32
        )
        count = self.m1 if moves and self.nulls == "fixed" else -1
        chance = 1 - (self.pi0 or 0) if self.nulls == "random" else -1.0
        effect, spread = self._size * gain, self.effect_sd * gain
        scatter = Scatter(
            fixed, count, chance, self.signs == "random", effect if spread else 1.0, spread
        )
        nulls_move = moves or self.negative_nulls > 0
        return Means(
            self._pattern.astype(np.float32),
            self.is_null,
            1.0 if spread else effect,
            scatter,
            nulls_move,
        )

    def sample(self, block: Block) -> Sample:
        oracle = OracleDraws(self.joint, block, min(POOL_RUN, self.block_size))
        return draw_sample(
            self.root, self.member, self.means, self.law, {"oracle": oracle}, block, self.variances
        )


def _is_array(value: Any) -> bool:
    return isinstance(value, list | tuple) or hasattr(value, "__array__")
