"""Applying rules to evidence, and counting what they reject."""

from collections.abc import Mapping, Sequence

import numpy as np

from mcflow.arrays import Bools, Floats
from mcflow.contracts import NULL_DRAWS, Adaptive, Outcomes, Rule, Sample, Steps
from mcflow.evidence import Evidence, NegatedP, Normal, NullDraws
from mcflow.kernels import kernel
from mcflow.procedures.counted import Counted, count_rules, is_tiled
from mcflow.procedures.decisions import Decided
from mcflow.procedures.untabled import MOST_TABLED, count_untabled
from mcflow.randomness import Workspace


def count_outcomes(
    rules: Sequence[Rule], sample: Sample, workspace: Workspace, keep_decisions: bool = False
) -> Outcomes:
    evidence, runs = sample.evidence, np.ones(len(rules), np.int64)
    found: list[tuple[list[int], Floats]] = []
    decisions: dict[int, Decided] = {}
    offered = evidence.nulls
    # Adaptive rules look at far more of the scores, so they are counted apart.
    stepwise: dict[int, tuple[Steps, float]] = {}
    adaptive: dict[int, tuple[Adaptive, float]] = {}
    for row, rule in enumerate(rules):
        evidence.m0 = sample.m0 if "m0" in rule.procedure.needs else None
        if steps := rule.procedure.steps_in(evidence, rule.alpha):
            stepwise[row] = steps, rule.alpha
        elif (way := rule.procedure.adaptive) and (_is_legible(evidence) or not keep_decisions):
            adaptive[row] = way, rule.alpha
        else:
            evidence.nulls = noted = _Noted(offered, rule.procedure.needs & NULL_DRAWS)
            mask = rule.procedure.reject(evidence, rule.alpha)
            evidence.nulls, runs[row] = offered, noted.longest_run
            found.append(([row], _count_rejected(mask, np.atleast_2d(sample.is_null))))
            decisions |= {row: Decided(sample, rule, mask)} if keep_decisions else {}
    evidence.m0 = None
    for group in (stepwise, adaptive):
        if not group:
            continue
        if group is stepwise and len(group) > 1 and len(group) * evidence.m > MOST_TABLED:
            counts = count_untabled(list(stepwise.values()), evidence, sample.is_null)
        else:
            counted: Counted = tuple(group.values())
            seen = legible(counted[0][0], evidence)
            is_null = None if is_tiled(seen) else sample.is_null
            counts = count_rules(counted, seen, is_null, workspace, parts=2 + keep_decisions)
        found.append((list(group), counts[:2]))
        for place, row in enumerate(group) if keep_decisions else ():
            decisions[row] = Decided(sample, rules[row], counts[2, place])
    counts = found[0][1]
    if len(found) > 1:
        counts = np.empty((2, len(rules), evidence.shape[0]))
        for rows, theirs in found:
            counts[:, rows] = theirs
    in_order = [decisions[row] for row in sorted(decisions)]
    return Outcomes(counts[0], counts[1], evidence.m, sample.m0, runs, decisions=in_order)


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


def _is_legible(evidence: Evidence) -> bool:
    """Whether the kernel can find an adaptive rule's cutoffs. For Student's law they are right to
    five digits, which will do for simulated scores."""
    return isinstance(evidence.law, Normal | NegatedP) or is_tiled(evidence)


def legible(way: Steps | Adaptive, evidence: Evidence) -> Evidence:
    if isinstance(way, Steps) or _is_legible(evidence):
        return evidence
    return evidence.shared("as p-values", lambda: Evidence.from_p_values(evidence.p))


@kernel
def _count_rejected(mask: Bools, truth: Bools) -> Floats:
    counts = np.empty((2, 1, len(mask)))
    for row in range(len(mask)):
        truth_row, found, false = min(row, len(truth) - 1), np.int32(0), np.int32(0)
        for i in range(mask.shape[1]):
            found = np.int32(found + mask[row, i])
            false = np.int32(false + (mask[row, i] & truth[truth_row, i]))
        counts[0, 0, row], counts[1, 0, row] = found, false
    return counts
