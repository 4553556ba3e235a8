"""Drawing z and t statistics in tiles: shared noise, plus means that may move at random."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, Self

import numpy as np

from mcflow.arrays import Bools, Floats, Ints
from mcflow.contracts import Sample
from mcflow.covariance.joint import JointNull
from mcflow.covariance.roots import Root
from mcflow.covariance.variances import KNOWN, Pooled
from mcflow.evidence import Normal, NullDraws, Student
from mcflow.kernels.normals import STEP
from mcflow.kernels.tiles import Scatter, Tiles, count_signals, draw_pattern
from mcflow.kernels.vectors import LANES
from mcflow.plugins.fingerprint import fingerprint
from mcflow.procedures.tiled import MOST_IN_WHOLE_TILES, TiledEvidence, as_rows
from mcflow.randomness import Block

Signs = Literal["equal", "alternating", "random"]
Placement = Literal["last", "first", "spread", "random"]
_BLOCK_STATISTICS = 2**21


def block_size_for(m: int) -> int:
    """For m numbers a replicate: enough to hide Python's overhead and to feed a matrix product,
    and few enough to stay in the processor's cache."""
    replicates = max(min(2**19 // m, 2**15), min(2**21 // m, 256), 1)
    return 1 << (replicates.bit_length() - 1)


def tiled_block_size(m: int) -> int:
    """Enough to hide Python's overhead."""
    replicates = max(
        min(_BLOCK_STATISTICS // m, 2**16), min(LANES * MOST_IN_WHOLE_TILES // m, LANES), 1
    )
    return 1 << (replicates.bit_length() - 1)


def signal_values(count: int, signs: Signs, pattern: Floats | None) -> Floats:
    """What multiplies the effect at each non-null, in order."""
    values = np.ones(count) if pattern is None else np.resize(pattern, count)
    return values * (1 - 2 * (np.arange(count) % 2)) if signs == "alternating" else values


def placed(m: int, values: Floats, placement: Placement) -> Floats:
    """The values at the non-nulls, and 0 elsewhere."""
    m1, order, pattern = len(values), np.arange(len(values)), np.zeros(m)
    if placement == "spread":
        pattern[(2 * order + 1) * m // max(2 * m1, 1)] = values
    else:
        pattern[order if placement == "first" else m - m1 + order] = values
    return pattern


@dataclass(frozen=True)
class Means:
    """`effect` times a pattern. What is random is drawn afresh for each replicate, so that
    standard errors cover it."""

    pattern: Floats
    is_null: Bools
    effect: float = 1.0
    scatter: Scatter | None = None
    nulls_move: bool = False

    @classmethod
    def of(cls, mu: Floats, is_null: Bools) -> Self:
        return cls(mu.astype(np.float32), is_null)

    @cached_property
    def m0(self) -> int:
        return int(np.count_nonzero(self.is_null))

    @cached_property
    def of_nulls(self) -> str | None:
        """A digest of the nulls' places and means, unless they move."""
        means = self.pattern * self.effect * self.is_null + 0.0
        return None if self.nulls_move else fingerprint([self.is_null, means])

    @cached_property
    def _kinds(self) -> list[Ints]:
        kinds = self.is_null, ~self.is_null
        return [np.flatnonzero(kind | self.nulls_move).astype(np.int32) for kind in kinds]

    @cached_property
    def _scatter_key(self) -> str:
        return fingerprint(list(self.scatter or ()))

    def added_to(self, noise: Floats, scales: Floats, block: Block, number: int) -> Tiles:
        def draw() -> Floats:
            out = block.workspace.buffer("pattern", noise.shape, np.float32)
            key, scratch = block.key("pattern", self.pattern.size), np.empty(STEP, np.float32)
            draw_pattern(key, number, self.scatter, scratch, out)
            return out.reshape(-1)

        pattern, (nulls, others) = self.pattern, self._kinds
        if self.scatter:
            drawn = block.stage, number, noise.shape, self._scatter_key
            pattern = block.workspace.latest("pattern", drawn, draw)
        return Tiles(noise, pattern, np.float32(self.effect), nulls, others, scales)


class TiledSample(Sample):
    def __init__(self, evidence: TiledEvidence, means: Means) -> None:
        vars(self).update(evidence=evidence, _means=means)

    evidence: TiledEvidence
    _means: Means

    @cached_property
    def m0(self) -> Ints | int:
        if not self._means.nulls_move:
            return self._means.m0
        tiles, rows = self.evidence.tiles, self.evidence.rows
        found = np.empty(len(tiles.noise) * LANES, np.int32)
        count_signals(tiles, self.evidence.law.two_sided, found)
        m0 = self.evidence.m - found[rows.start : rows.stop].astype(np.int64)
        return int(m0[0]) if m0.min() == m0.max() else m0

    @cached_property
    def is_null(self) -> Bools:
        if not self._means.nulls_move:
            return self._means.is_null
        return (
            self.signs == 0
            if self.evidence.law.two_sided or not self._means.effect
            else self.signs <= 0
        )

    @cached_property
    def signs(self) -> Floats:
        tiles, rows = self.evidence.tiles, self.evidence.rows
        signs = tiles.pattern * (-1 if self._means.effect < 0 else 1)
        if not self._means.scatter:
            return signs
        by_row = signs.reshape(tiles.noise.shape).mT.reshape(-1, self.evidence.m)
        return np.ascontiguousarray(by_row[rows.start : rows.stop])


def draw_sample(
    root: Root,
    member: Hashable,
    means: Means,
    law: Normal | Student,
    nulls: Mapping[str, NullDraws],
    block: Block,
    variances: Pooled | None = None,
) -> TiledSample:
    """Cells whose `member` is the same share their coloured noise."""
    number, part = divmod(block.index, max(LANES // (size := tiled_block_size(root.m)), 1))
    count, workspace = -(-block.replicates // LANES), block.workspace
    place, scales = (number, count, member), KNOWN

    def draw() -> Floats:
        return root.draw(block.key("noise", root.width), number, count, workspace, "noise")

    noise = workspace.latest("noise", place, draw)
    if variances:
        estimate = partial(variances.draw, block.key("variances", root.m), number, count, workspace)
        scales = workspace.latest("scales", (place, variances.key), lambda: estimate("scales"))
    rows = range(part * size, part * size + block.replicates)
    evidence = TiledEvidence(means.added_to(noise, scales, block, number), rows, law, nulls)
    evidence.nulls_key = means.of_nulls and (place, variances and variances.key, means.of_nulls)
    return TiledSample(evidence, means)


@dataclass(frozen=True)
class OracleDraws:
    """Draws from the joint null, a fresh pool for each run of replicates."""

    joint: JointNull
    block: Block
    run: int

    @property
    def resamples(self) -> int:
        return self.block.resamples

    def chunks(self, pool: int) -> Iterator[Floats]:
        root, block = self.joint.root, self.block
        key = block.key("oracle", root.width, block.index, pool)
        most = max(block_size_for(root.m), LANES)
        for number, left in enumerate(range(self.resamples, 0, -most)):
            draws = min(left, most)
            yield as_rows(self.joint.tiles(key, number, draws, block.workspace), range(draws))
