"""A sample of z or t statistics that is still in tiles. Counting reads those; rows are made only
for a procedure that asks."""

from collections.abc import Hashable, Mapping
from functools import cached_property

import numpy as np

from mcflow.arrays import Floats
from mcflow.evidence import Evidence, Normal, NullDraws, Student
from mcflow.kernels.tiles import Tiles, write_rows
from mcflow.kernels.vectors import LANES

MOST_IN_WHOLE_TILES = 2**20
"""Past this m, the rows of a whole tile would take too much memory, so a block is part of one."""


class TiledEvidence(Evidence):
    def __init__(
        self, tiles: Tiles, rows: range, law: Normal | Student, nulls: Mapping[str, NullDraws]
    ) -> None:
        self.tiles, self.rows, self.law, self.nulls, self._memo = tiles, rows, law, nulls, {}
        self.nulls_key: Hashable = None
        """If set, it is equal for evidence whose true nulls have the same statistics."""

    @property
    def has_whole_tiles(self) -> bool:
        return self.tiles.noise.shape[1] <= MOST_IN_WHOLE_TILES

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.rows), self.tiles.noise.shape[1]

    def own(self, name: str) -> Floats:
        """Making them again costs less than a copy."""
        if name == "p" and isinstance(self.law, Student):
            return self.p.copy()
        tails = (name == "p") * (1 + self.law.two_sided)
        return (
            self.p.copy() if tails and "p" in vars(self) else as_rows(self.tiles, self.rows, tails)
        )

    @cached_property
    def statistics(self) -> Floats:  # type: ignore[override]
        return self.own("statistics")

    @cached_property
    def p(self) -> Floats:
        return self.law.p_value(self.scores) if isinstance(self.law, Student) else self.own("p")


def as_rows(tiles: Tiles, rows: range, tails: int = 0) -> Floats:
    out = np.empty(len(rows) * tiles.noise.shape[1] + LANES)
    write_rows(tiles, rows.start, tails, out)
    return out[:-LANES].reshape(len(rows), -1)
