"""Drawing normal statistics in tiles: shared noise, plus means that may move at random."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from mcflow.arrays import Bools, Floats, Ints
from mcflow.contracts import Sample
from mcflow.covariance.roots import Root
from mcflow.evidence import Evidence, Normal, NullDraws
from mcflow.kernels.tiles import Tiles, draw_pattern
from mcflow.kernels.vectors import LANES
from mcflow.plugins.fingerprint import fingerprint
from mcflow.procedures.tiled import MOST_IN_WHOLE_TILES, TiledEvidence
from mcflow.randomness import Block

Signs = Literal["equal", "alternating", "random"]
Placement = Literal["last", "spread", "random"]
_BLOCK_STATISTICS = 2**21


def tiled_block_size(m: int) -> int:
    """Enough to hide Python's overhead."""
    replicates = max(
        min(_BLOCK_STATISTICS // m, 2**16), min(LANES * MOST_IN_WHOLE_TILES // m, LANES), 1
    )
    return 1 << (replicates.bit_length() - 1)


def fixed_pattern(m: int, m1: int, signs: Signs, placement: Placement) -> Floats:
    """+1 or -1 at the non-nulls, and 0 elsewhere."""
    order = np.arange(m1)
    places = (2 * order + 1) * m // max(2 * m1, 1) if placement == "spread" else m - m1 + order
    pattern = np.zeros(m)
    pattern[places] = 1 - 2 * (order % 2) if signs == "alternating" else 1
    return pattern


@dataclass(frozen=True)
class Means:
    """`effect` times a pattern. Random signs and places are drawn afresh for each replicate, so
    that standard errors cover them."""

    pattern: Floats
    is_null: Bools
    effect: float = 1.0
    signs: Signs = "equal"
    placement: Placement = "last"

    @classmethod
    def of(cls, mu: Floats, is_null: Bools) -> Self:
        return cls(mu.astype(np.float32), is_null)

    @cached_property
    def m0(self) -> int:
        return int(np.count_nonzero(self.is_null))

    @cached_property
    def of_nulls(self) -> str | None:
        """A digest of the nulls' places and means, unless they move."""
        return (
            None
            if self.placement == "random"
            else fingerprint([self.is_null, abs(self.pattern) * self.is_null])
        )

    @cached_property
    def _kinds(self) -> list[Ints]:
        moves = self.placement == "random"
        return [
            np.flatnonzero(kind | moves).astype(np.int32) for kind in (self.is_null, ~self.is_null)
        ]

    def added_to(self, noise: Floats, block: Block, number: int) -> Tiles:
        m, pattern = self.pattern.size, self.pattern

        def draw() -> Floats:
            out = block.workspace.buffer("pattern", noise.shape, np.float32)
            placed = m - self.m0 if self.placement == "random" else -1
            ways = self.signs == "random", self.signs == "alternating"
            draw_pattern(block.key("pattern", m), number, self.pattern, placed, *ways, out)
            return out.reshape(-1)

        if "random" in (self.signs, self.placement):
            key = block.stage, number, noise.shape, self.m0, self.signs, self.placement
            pattern = block.workspace.latest("pattern", key, draw)
        return Tiles(noise, pattern, np.float32(self.effect), *self._kinds)


class TiledSample(Sample):
    def __init__(self, evidence: TiledEvidence, means: Means) -> None:
        vars(self).update(evidence=evidence, _means=means)

    evidence: TiledEvidence
    _means: Means

    @property
    def m0(self) -> int:
        return self._means.m0

    @cached_property
    def is_null(self) -> Bools:
        if self._means.placement != "random":
            return self._means.is_null
        return self._by_row(self.evidence.tiles.pattern == 0)

    def with_negative_nulls(self) -> Sample:
        """For one-sided tests of means that move, where a negative one is null too."""
        tiled = self.evidence
        is_null = self._by_row(tiled.tiles.pattern * self._means.effect <= 0)
        return Sample(Evidence(tiled.statistics, tiled.law, tiled.nulls), is_null)

    def _by_row(self, flags: Bools) -> Bools:
        shape, rows = self.evidence.tiles.noise.shape, self.evidence.rows
        by_row = flags.reshape(shape).mT.reshape(-1, self.evidence.m)
        return np.ascontiguousarray(by_row[rows.start : rows.stop])


def draw_sample(
    root: Root,
    member: Hashable,
    means: Means,
    law: Normal,
    nulls: Mapping[str, NullDraws],
    block: Block,
) -> TiledSample:
    """Cells whose `member` is the same share their coloured noise."""
    number, part = divmod(block.index, max(LANES // (size := tiled_block_size(root.m)), 1))
    count = -(-block.replicates // LANES)

    def draw() -> Floats:
        return root.draw(block.key("noise", root.width), number, count, block.workspace, "noise")

    noise = block.workspace.latest("noise", (number, count, member), draw)
    rows = range(part * size, part * size + block.replicates)
    evidence = TiledEvidence(means.added_to(noise, block, number), rows, law, nulls)
    evidence.nulls_key = means.of_nulls and (number, count, member, means.of_nulls)
    return TiledSample(evidence, means)
