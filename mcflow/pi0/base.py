"""The contract of an estimator, and the batch of p-values that it reads."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.contracts import Needs
from mcflow.evidence import Evidence
from mcflow.inputs.record import Record
from mcflow.kernels import light_kernel

_LONG = 2000


class PValues:
    """Lists of p-values, of shape (replicates, n), with the work that estimators share."""

    def __init__(self, values: Floats) -> None:
        self.values = np.ascontiguousarray(values, float)
        self.n = values.shape[1]
        self._counts: dict[bytes, Ints] = {}

    @classmethod
    def of(cls, evidence: Evidence) -> "PValues":
        return evidence.shared("p-values for pi0", lambda: cls(evidence.p))

    @cached_property
    def ascending(self) -> Floats:
        return np.sort(self.values, axis=1)

    def counts(self, cuts: Floats) -> Ints:
        """How many lie in [0, cuts[0]], (cuts[0], cuts[1]], ..., (cuts[-1], 1]."""
        key = cuts.tobytes()
        if key not in self._counts:
            counts = self._counts[key] = np.zeros((len(self.values), cuts.size + 1), np.int64)
            if cuts.size == 1:
                counts[:, 1] = _count_above(self.values, cuts[0])
                counts[:, 0] = self.n - counts[:, 1]
            else:
                _count_bins(self.values, np.concatenate(([-np.inf], cuts, [np.inf])), counts)
        return self._counts[key]


def _count_above(p: Floats, cut: float) -> Ints:
    """NumPy counts a whole array several times faster than along an axis."""
    if p.shape[1] < _LONG:
        return np.count_nonzero(p > cut, axis=1)
    return np.array([np.count_nonzero(row > cut) for row in p])


@light_kernel
def _count_bins(p: Floats, edges: Floats, counts: Ints) -> None:
    bins, one = counts.shape[1], np.uint64(1)
    for row in range(p.shape[0]):
        for i in range(p.shape[1]):
            # Right at once for equal bins, except on an edge. Unsigned indices skip a sign test.
            value = p[row, i]
            k = np.uint64(min(int(value * bins), bins - 1))
            while value <= edges[k]:
                k -= one
            while value > edges[k + one]:
                k += one
            counts[row, k] += 1


class Estimator(Record):
    """Each field is an option. A subclass gives `formula`, and `standard_error` if one is sound."""

    no_error_because: ClassVar[str] = "no formula for it is known"

    clip: bool = True
    """Whether a sweep clips estimates to [0, 1] before it takes their error."""

    @property
    def needs(self) -> Needs:
        return frozenset()

    def formula(self, p: PValues) -> Floats:
        """The estimate for each list, as defined: it may lie outside [0, 1]."""
        raise NotImplementedError

    def standard_error(self, p: PValues) -> Floats | None:
        """The standard deviation of `formula` over independent p-values. Bias is not in it."""
        return None

    def check_standalone(self) -> None:
        """Refuse to run where no model can fill in what the options leave out."""

    def estimate(self, evidence: Evidence) -> Floats:
        return self.clipped(self.formula(PValues.of(evidence)))

    def clipped(self, estimates: Floats) -> Floats:
        return np.clip(estimates, 0, 1) if self.clip else estimates

    def for_testing(self, evidence: Evidence) -> Floats:
        """What adaptive BH divides its level by. An estimate of 0 would reject everything, so
        it gives way to 1, which is plain BH."""
        estimates = self.estimate(evidence)
        return np.where(estimates > 0, estimates, 1.0)


class Binned(Estimator):
    """An estimator that reads only a histogram, which a model may draw without any p-values."""

    def cuts(self, n: int) -> Floats:
        """The inner edges of the bins, ascending."""
        raise NotImplementedError

    def from_counts(self, counts: Ints, n: int) -> Floats:
        """`formula`, from counts of shape (replicates, bins) whose rows sum to n."""
        raise NotImplementedError

    def counts(self, p: PValues) -> Ints:
        return p.counts(self.cuts(p.n))

    def formula(self, p: PValues) -> Floats:
        return self.from_counts(self.counts(p), p.n)


def equal_cuts(bins: int) -> Floats:
    return np.arange(1, bins) / bins


def tail_counts(counts: Ints) -> Ints:
    """The count in each bin and all those to its right."""
    return counts[:, ::-1].cumsum(axis=1)[:, ::-1]
