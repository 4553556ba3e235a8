"""What the metrics of procedures are made from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mcflow.arrays import Bools, Floats, Ints
from mcflow.contracts import Outcomes


@dataclass(frozen=True)
class Counts:
    """The per-replicate quantities of some rules, each computed when a metric asks."""

    outcomes: Outcomes
    baseline: "Counts | None" = None

    @cached_property
    def total(self) -> Floats:
        return np.asarray(self.outcomes.rejections, float)

    @cached_property
    def false(self) -> Floats:
        return np.asarray(self.outcomes.false_rejections, float)

    @cached_property
    def true(self) -> Floats:
        return self.total - self.false

    @cached_property
    def wrong(self) -> Floats:
        """Non-nulls that were rejected with the wrong sign."""
        return np.array([decision.wrong_signs() for decision in self.outcomes.decisions])

    @cached_property
    def rejected(self) -> Bools:
        return np.array([decision.rejected for decision in self.outcomes.decisions])

    @property
    def m1(self) -> Ints | int:
        return self.outcomes.m - self.outcomes.m0

    @cached_property
    def fdp(self) -> Floats:
        return self.false / np.maximum(self.total, 1)

    @property
    def fdr_terms(self) -> Floats:
        return self.fdp if self.outcomes.fdp is None else self.outcomes.fdp

    @property
    def fwer_terms(self) -> Floats:
        weighted = self.outcomes.any_false
        return np.minimum(self.false, 1) if weighted is None else weighted

    def indicator(self, event: Bools) -> Floats:
        return event + 0 * self.false  # keeps the NaN of what was not observed


def rows_of(outcomes: Outcomes, rows: Ints) -> Outcomes:
    """The outcomes of some rules; NaN for a row of -1."""
    chosen = {
        name: np.where(rows[:, None] < 0, np.nan, values[rows])
        for name, values in vars(outcomes).items()
        if isinstance(values, np.ndarray) and values.ndim == 2
    }
    runs = np.where(rows < 0, 1, outcomes.runs[rows])
    decisions = [outcomes.decisions[row] for row in rows] if outcomes.decisions else ()
    return replace(outcomes, **chosen, runs=runs, decisions=decisions)  # type: ignore[arg-type]
