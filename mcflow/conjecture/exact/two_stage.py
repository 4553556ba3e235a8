"""Error rates of a two-stage procedure in a one-factor model.

A first step-up counts r; Storey's has every critical value at lambda. A second step-up, whose
critical values depend on r, decides. For each r, the counts are pushed through the cutoffs of both,
from the lowest up. A state that stops the second carries its outcome on, and counts only if the
first then stops at r.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcflow.arrays import Bools, Floats, Ints
from mcflow.conjecture.exact.factor_integral import FactorIntegral
from mcflow.contracts import Adaptive
from mcflow.kernels import kernel, kinds

MOST_TESTS, MOST_STATES = 300, 10**5
_OPEN, _CLOSED, _FDP, _ANY, _TRUE = range(5)


def ladders(way: Adaptive, m: int, alpha: float) -> Floats:
    """The critical values of the second stage for r = 0, ..., m, and then those of the first."""
    k, r = np.arange(1, m + 1), np.arange(m + 1)[:, None]
    if way.kind == kinds.STOREY:
        second = np.minimum(alpha * k * (1 - way.ceiling) / (1 + m - r), way.ceiling)
        return np.vstack([second, np.full(m, way.ceiling)])
    q = alpha if way.at_odds else alpha / (1 + alpha)
    return np.vstack([np.minimum(q * k / np.maximum(m - r, 1), 1), q * k / m])


@dataclass(frozen=True)
class TwoStageIntegral(FactorIntegral):
    """`cutoffs` has the rows of `ladders`, end to end."""

    @property
    def _may_jump_anywhere(self) -> bool:
        return True

    @cached_property
    def _distinct(self) -> Ints:
        return np.unique(self.cutoffs.round(13), return_index=True)[1] + 1

    def _plausible_levels(self, group: int, sign: int) -> Ints:
        return self._distinct

    def work(self) -> float:
        groups = self.groups
        if (states := np.prod(groups.sizes + 1.0)) > MOST_STATES:
            return math.inf
        return float(len(self._edges) * (2 * self.order + 1) * groups.m**2 * states * 300)

    def _given(self, z: Floats) -> Floats:
        groups, table = self.groups, self.cutoffs.reshape(-1, self.groups.m)
        counts = np.indices((groups.sizes + 1).tolist()).reshape(len(groups.sizes), -1)
        described = groups.sizes, counts, counts.sum(axis=0), counts[groups.is_null].sum(axis=0)
        order = np.argsort(
            both := np.hstack([table[:-1], np.tile(table[-1], (len(table) - 1, 1))])[:, ::-1],
            kind="stable",
        )
        events, cutoffs = 2 * groups.m - 1 - order, np.take_along_axis(both, order, 1)
        tolerances = self._step_tolerances(z) / counts.shape[1] / groups.m**1.5
        return np.array(
            [
                _rates(groups.chances(centres[:, None, None], cutoffs), events, *described, least)
                for centres, least in zip(groups.centres(z[:, None]).T, tolerances, strict=True)
            ]
        )


@kernel
def _rates(
    chances: Floats,
    events: Ints,
    sizes: Ints,
    counts: Ints,
    totals: Ints,
    false: Ints,
    least: float,
) -> Floats:
    """events[r] lists the cutoffs in order: k - 1 for the second stage's k-th, and m + k - 1 for
    the first's. chances[group, r] are those of reaching them."""
    m, out = len(events) - 1, np.zeros(4)
    states, is_live = np.zeros((len(totals), 5)), np.zeros(len(totals), np.bool_)
    binomial = np.zeros((sizes.max() + 1, sizes.max() + 1))
    for r in range(m + 1):
        states[:], is_live[:], before = 0, False, np.ones(len(sizes))
        states[-1, _OPEN], is_live[-1] = 1, True
        for place in range(2 * m):
            is_first, k = divmod(events[r, place], m)
            if is_first and k + 1 < r:
                continue
            stride = len(totals)
            for group in range(len(sizes)):
                stride, now = stride // (sizes[group] + 1), chances[group, r, place]
                if now < before[group]:
                    _thin(states, is_live, counts[group], stride, now / before[group], binomial)
                    before[group] = now
            is_over = True
            for state in np.flatnonzero(is_live):
                row, is_met = states[state], totals[state] > k
                if is_met and not is_first:
                    mass, share = row[_OPEN], false[state] / totals[state]
                    row[_OPEN], row[_CLOSED] = 0, row[_CLOSED] + mass
                    row[_FDP], row[_ANY] = row[_FDP] + mass * share, row[_ANY] + mass * (share > 0)
                    row[_TRUE] += mass * (totals[state] - false[state])
                is_faint = row[_OPEN] + row[_CLOSED] < least
                out[3] += is_faint * (row[_OPEN] + row[_CLOSED])
                if is_faint or (is_first and is_met != (k + 1 == r)):
                    row[:], is_live[state] = 0, False
                is_over &= not is_live[state]
            if is_over:
                break
        out[:3] += states[:, _FDP:].sum(axis=0)
    return out


@kernel(bare=True)
def _thin(
    states: Floats, is_live: Bools, counts: Ints, stride: int, kept: float, binomial: Floats
) -> None:
    """In place, since each state moves only to earlier ones."""
    binomial[0, 0], filled = 1, 0
    for state in range(len(states)):
        if not is_live[state]:
            continue
        n = counts[state]
        for row in range(filled + 1, n + 1):
            binomial[row, 0] = binomial[row - 1, 0] * kept
            for lost in range(1, row + 1):
                binomial[row, lost] = binomial[row - 1, lost] * kept + binomial[
                    row - 1, lost - 1
                ] * (1 - kept)
        filled = max(filled, n)
        for lost in range(1, n + 1):
            is_live[state - lost * stride] = True
            for part in range(5):
                states[state - lost * stride, part] += binomial[n, lost] * states[state, part]
        for part in range(5):
            states[state, part] *= binomial[n, 0]
