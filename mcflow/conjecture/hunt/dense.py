"""Beyond one factor, for the smallest m: signals that follow the mean of the nulls itself.

That mean says as much about each null as a common factor would, with less correlation among the
nulls, which is what lowers the FDR.
"""

import logging
import math
from dataclasses import replace

import numpy as np

from mcflow.conjecture.hunt import space
from mcflow.conjecture.hunt.climb import ExactClimber, break_even, gain
from mcflow.conjecture.hunt.estimates import estimate_ratio
from mcflow.conjecture.hunt.problem import STANDARD_ERRORS, Peak, Problem
from mcflow.models.groups import Groups
from mcflow.randomness import stream

log = logging.getLogger(__name__)

MOST_TESTS, _TRIES = 1000, 3
_WORK = 10**12
"""Replicates times m^2, for one estimate: about a minute."""


def following_the_mean(groups: Groups) -> Groups:
    """From one block of nulls and signals of pure factor. The nulls keep their correlation, and
    the factor becomes their standardised mean."""
    n, loading, signals = groups.m0, groups.loadings[0, 0], ~groups.is_null
    shared = math.copysign(math.sqrt(loading**2 + (1 - loading**2) / n), loading)
    own = (np.eye(n) - 1 / n) * math.sqrt(1 - loading**2)
    of_signals = [groups.loadings[signals], np.zeros((signals.sum(), n))]
    loadings = np.block([[np.full((n, 1), shared), own], of_signals])
    means = np.r_[np.zeros(n), groups.means[signals]]
    sizes = np.r_[np.ones(n, np.int64), groups.sizes[signals]]
    return Groups(sizes, means, loadings * (1 - 1e-15), means == 0, groups.law)


def smaller(problem: Problem, best: Peak) -> Peak:
    """A violation with fewer tests, confirmed on fresh numbers; or `best`, if none is."""
    rng, groups, found = stream(problem.seed, "dense"), best.groups, best
    if groups.m > MOST_TESTS or groups.is_null.sum() > 1 or groups.spreads[~groups.is_null].any():
        return best
    climber, signals = ExactClimber(problem, rng, lambda: True), groups.m - groups.m0
    m, replicates = groups.m - max(groups.m // 25, 1), min(_WORK // groups.m**2, 2**27)
    for _ in range(_TRIES):
        if not signals + 2 <= m < found.groups.m:
            break
        sizes = np.where(groups.is_null, m - signals, groups.sizes)
        polished = climber.polish(replace(groups, sizes=sizes), gain, 0.02)
        model, seed = following_the_mean(space.tidied(polished)), int(rng.integers(2**62))
        peak = Peak(model, *estimate_ratio(model, problem.rule, replicates, seed), False)
        log.info("Following the mean: ratio = %.6f +- %.0e at m = %d", peak.ratio, peak.error, m)
        found, safe = (
            peak if peak.violates else found,
            peak.ratio - (STANDARD_ERRORS + 1) * peak.error,
        )
        m = math.ceil(min(break_even(model, safe), found.groups.m))
    return found
