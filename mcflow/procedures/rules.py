"""Applying rules to evidence, and counting what they reject."""

import threading
from collections.abc import Mapping, Sequence

import numpy as np
from cachetools import LRUCache, cached

from mcflow.arrays import Bools, Floats, Ints
from mcflow.contracts import NULL_DRAWS, Outcomes, Rule, Sample, Steps
from mcflow.evidence import Evidence, NullDraws, NullLaw
from mcflow.kernels import kernel
from mcflow.kernels.counting import count_stepwise, scratch_size
from mcflow.randomness import Workspace

CACHE_BYTES = 2**25
Stepping = tuple[tuple[Steps, float], ...]


def cutoffs(steps: Steps, alpha: float, m: int, law: NullLaw) -> Floats:
    """The critical values on the scale of the scores, for levels 0 (infinity) to m."""
    # Rounding must not make a cutoff rise, or an iteration might never end.
    return np.minimum.accumulate(np.r_[np.inf, law.score(steps.critical_values(m, alpha))])


def step(steps: Steps, evidence: Evidence, alpha: float) -> Bools:
    """Which hypotheses a stepwise procedure rejects."""
    stepping, (replicates, m) = ((steps, alpha),), evidence.shape
    everything, counts = np.ones((1, m), bool), np.empty((2, 1, replicates))
    _count_stepwise(stepping, evidence, everything, np.full(replicates, m), Workspace(), counts)
    table = _tables(stepping, m, evidence.law)[0][0]
    return evidence.scores >= table[counts[0].T.astype(int)]


def count_outcomes(
    rules: Sequence[Rule], sample: Sample, workspace: Workspace, keep_decisions: bool = False
) -> Outcomes:
    evidence, truth = sample.evidence, np.atleast_2d(sample.is_null)
    replicates = evidence.shape[0]
    counts, runs = np.empty((2, len(rules), replicates)), np.ones(len(rules), np.int64)
    m0 = np.empty(replicates, np.int64)
    m0[:] = np.count_nonzero(truth, axis=1) if len(truth) > 1 else np.count_nonzero(truth)
    stepping = {
        row: (procedure.steps, alpha)
        for row, (procedure, alpha) in enumerate(rules)
        if procedure.steps and not keep_decisions
    }
    if stepping:
        theirs = counts if len(stepping) == len(rules) else np.empty((2, len(stepping), replicates))
        _count_stepwise(tuple(stepping.values()), evidence, truth, m0, workspace, theirs)
        if theirs is not counts:
            counts[:, list(stepping)] = theirs
    decisions, offered = [], evidence.nulls
    for row, rule in enumerate(rules):
        if row not in stepping:
            evidence.nulls = noted = _Noted(offered, rule.procedure.needs & NULL_DRAWS)
            mask = rule.procedure.reject(evidence, rule.alpha)
            evidence.nulls, runs[row] = offered, noted.longest_run
            _count_rejected(mask, truth, counts[0, row], counts[1, row])
            decisions += [(sample, rule, mask)] * keep_decisions
    nulls = m0 if len(truth) > 1 else int(m0[0])
    return Outcomes(counts[0], counts[1], evidence.m, nulls, runs, decisions=decisions)


class _Noted(dict[str, NullDraws]):
    """Null draws that note who reads them, since a user's procedure need not say so."""

    def __init__(self, nulls: Mapping[str, NullDraws], declared: frozenset[str]) -> None:
        super().__init__(nulls)
        self._read = {*declared}

    def __getitem__(self, name: str) -> NullDraws:
        self._read.add(name)
        return super().__getitem__(name)

    @property
    def longest_run(self) -> int:
        return max((null.run for name, null in self.items() if name in self._read), default=1)


def _count_stepwise(
    stepping: Stepping,
    evidence: Evidence,
    truth: Bools,
    m0: Ints,
    workspace: Workspace,
    out: Floats,
) -> None:
    m, law = evidence.m, evidence.law
    noise, shift = (np.ascontiguousarray(part, float) for part in evidence.parts)
    if len(truth) > 1 or not truth[0, : m0[0]].all():
        ordered = workspace.buffer("nulls first", noise.shape)
        _put_nulls_first(noise, shift, truth, ordered)
        noise, shift = ordered, np.zeros(m)
    scratch = workspace.buffer("scores", (scratch_size(m),))
    count_stepwise(noise, shift, law.two_sided, m0, *_tables(stepping, m, law), scratch, out)


@cached(
    LRUCache(CACHE_BYTES, lambda held: min(held[0].nbytes + 2**12, CACHE_BYTES)),
    lock=threading.Lock(),
)
def _tables(stepping: Stepping, m: int, law: NullLaw) -> tuple[Floats, Bools]:
    tables = np.empty((len(stepping), m + 2))
    for row, (steps, alpha) in zip(tables, stepping, strict=True):
        row[:-1] = cutoffs(steps, alpha, m, law)
    tables[:, -1] = tables[:, -2]
    return tables, np.array([steps.direction == "down" for steps, _ in stepping])


@kernel
def _put_nulls_first(noise: Floats, shift: Floats, truth: Bools, out: Floats) -> None:
    replicates, m = noise.shape
    for row in range(replicates):
        is_null, front, back = truth[min(row, len(truth) - 1)], 0, m - 1
        for i in range(m):
            out[row, np.uint64(front if is_null[i] else back)] = noise[row, i] + shift[i]
            front += is_null[i]
            back -= not is_null[i]


@kernel
def _count_rejected(mask: Bools, truth: Bools, total: Floats, false: Floats) -> None:
    for row in range(len(mask)):
        truth_row, all_count, false_count = min(row, len(truth) - 1), 0, 0
        for i in range(mask.shape[1]):
            all_count += mask[row, i]
            false_count += mask[row, i] & truth[truth_row, i]
        total[row], false[row] = all_count, false_count
