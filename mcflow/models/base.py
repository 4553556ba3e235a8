"""What every model has: the keys of one cell of a sweep, and the law that they describe."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from mcflow.arrays import Floats
from mcflow.contracts import Method, Sample
from mcflow.covariance.dense import check_dense_size, dense_root
from mcflow.covariance.joint import JointNull
from mcflow.errors import InputError
from mcflow.evidence import Normal, NullLaw, Student, null_law
from mcflow.inputs.record import Integer, Record
from mcflow.models.drawing import tiled_block_size
from mcflow.models.groups import Groups
from mcflow.plugins.asking import without_defaults
from mcflow.plugins.catalogue import Catalogue
from mcflow.plugins.fingerprint import by_value
from mcflow.randomness import Block

SamplerName = Literal["auto", "statistics", "counts", "leave_one_out", "tail", "tilted"]


class Model(Record):
    """One cell's settings. Each field is a key of `[model]`, and may be an axis of the cube.

    Declare fields from the costliest to change to the cheapest: cells run in that order, and
    neighbours share work through `Block.shared`. Construction validates and must be quick;
    heavy set-up belongs in a cached property.
    """

    revision: ClassVar[int] = 0
    """Raise it when the same keys come to mean another law, so that no store blends the two."""
    vectors: ClassVar[frozenset[str]] = frozenset()
    """Keys whose list is one value, not an axis."""
    null_draws: ClassVar[frozenset[str]] = frozenset()
    """The names in the `Evidence.nulls` of its samples; and "joint", if `joint` is their law."""
    catalogues: ClassVar[Mapping[str, Catalogue]] = {}
    """Keys whose values are names from a catalogue, or plug-ins."""

    file_keys: ClassVar[Mapping[str, str]] = {"covariance": "matrix"}
    """Keys whose array may be given as `KEY_file`, each with what that holds: a matrix, series
    or a table."""
    counted_keys: ClassVar[Mapping[str, str]] = {"draws": "draw"}
    """`draws = n` makes the axis `draw`, from 0 to n - 1, whose values are all alike."""

    seed: Integer = 0
    """Picks the members of random families. The default is the sweep's seed."""

    @classmethod
    def spec_keys(cls, values: Mapping[str, list[Any]]) -> list[str]:
        """The keys that a sweep with these values may set, in the order of the cube's axes."""
        return list(cls.model_fields)

    @property
    def ignored(self) -> set[str]:
        """Keys that were given but do not bear on this cell."""
        return set()

    @property
    def is_drawn(self) -> bool:
        """Whether `seed` bears on the law itself, as on a random Sigma."""
        return False

    @property
    def block_size(self) -> int:
        """Replicates in a block: a power of two, set by the shape of the noise alone."""
        raise NotImplementedError

    @property
    def footprint(self) -> int:
        """Roughly the bytes that the cell holds while it runs; it limits the cells of a task."""
        return 0

    @property
    def identity(self) -> Hashable:
        """Equal for two cells that draw the same samples."""
        keys = {key: value for key, value in self if key not in self.ignored}
        said = without_defaults(keys, {k: f.default for k, f in type(self).model_fields.items()})
        return by_value(said | {"draw": said.get("draw") or 0})

    @property
    def mean_m0(self) -> float:
        """For the bounds. Where the nulls are drawn in a way that we cannot see, it is m."""
        is_null = self.sample(Block(self.seed, 0, 1)).is_null
        return float(is_null.sum()) if is_null.ndim == 1 else is_null.shape[1]

    @property
    def setting(self) -> tuple[int, NullLaw]:
        """m, and the law of a null statistic."""
        evidence = self.sample(Block(self.seed, 0, 1)).evidence
        return evidence.m, evidence.law

    @property
    def sigma(self) -> Floats:
        """The correlation matrix behind the model."""
        raise InputError("this kind of model has no covariance matrix")

    @property
    def statistics_sigma(self) -> Floats:
        """The correlation matrix of the test statistics."""
        return self.sigma

    @cached_property
    def joint(self) -> JointNull:
        m, law = self.setting
        check_dense_size(m)
        return JointNull.of(dense_root(self.statistics_sigma, m), law)

    def own(self, block: Block) -> Block:
        """Each `draw` has noise of its own, so that a mean over them gains from their number."""
        draw = "draw" in type(self).model_fields and self.draw  # type: ignore[attr-defined]
        is_shared = not draw or "draw" in self.ignored
        return block if is_shared else replace(block, stage=f"{block.stage}/{draw}")

    def sample(self, block: Block) -> Sample:
        raise NotImplementedError

    def check(self, methods: Sequence[Method]) -> None:
        """Refuse, before any work, what construction cannot see or has no time to check."""


class Normals(Model):
    """Jointly normal statistics, which have a choice of samplers."""

    counted_from: ClassVar[int] = 100
    """Counting a group costs as much as drawing this many of its statistics."""

    if TYPE_CHECKING:  # each subclass has these keys, at its own place among the axes
        sided: Literal["one", "two"] = "two"
        sampler: SamplerName = "auto"
        df: float | None = None

    @property
    def law(self) -> Normal | Student:
        return null_law(self.df, self.sided)

    @property
    def setting(self) -> tuple[int, NullLaw]:
        return self.sizes[0], self.law

    @property
    def sizes(self) -> tuple[int, int]:
        """m and m0."""
        raise NotImplementedError

    @property
    def mean_m0(self) -> float:
        return self.sizes[1]

    @property
    def block_size(self) -> int:
        return tiled_block_size(self.setting[0])

    @property
    def groups(self) -> Groups | None:
        """The same law as blocks on common factors, where it is that."""
        raise NotImplementedError

    @property
    def mu(self) -> Floats | None:
        """The mean vector, unless it changes from one replicate to the next."""
        raise NotImplementedError
