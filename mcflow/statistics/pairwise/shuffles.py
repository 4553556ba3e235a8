"""Westfall and Young's draws for correlations: each column is shuffled on its own.

They come from the complete null, whatever the true correlations. Subset pivotality fails for these
tests (Roux 2018, 5.2.1), so the FWER is not assured; they are here to show that.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.statistics.nulls.chunks import chunk_width, spans
from mcflow.statistics.pairwise.pair_test import PairTest


@dataclass
class ShuffleDraws:
    test: PairTest
    rows: Floats
    """Shape (replicates, n, d)."""
    keys: Ints
    resamples: int
    run: int = field(default=1, init=False)

    def chunks(self, pool: int) -> Iterator[Floats]:
        rng, columns = np.random.default_rng(self.keys[pool]), self.rows[pool].T
        for _, draws in spans(self.resamples, chunk_width(8 * columns.size, self.resamples, 64)):
            shuffled = rng.permuted(np.broadcast_to(columns, (draws, *columns.shape)), axis=2)
            yield self.test.of_rows(self.test.tested_rows(shuffled.mT))
