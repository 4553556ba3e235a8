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

MOST_TESTS = 1000
_TRIAL, _CONFIRMING = 2**20, 2**24
_STRETCHES = np.array([0.97, 1.03, 1.09])


def following_the_mean(groups: Groups, stretch: float) -> Groups:
    """From one block of nulls and signals of pure factor. The nulls' own noise now sums to 0."""
    n, shared = groups.m0, min(abs(groups.loadings[0, 0]) * stretch, 0.999999)
    own = (np.eye(n) - 1 / n) * math.sqrt((1 - shared**2) * n / (n - 1))
    signals, sign = ~groups.is_null, np.sign(groups.loadings[0, 0])
    loadings = np.block(
        [
            [np.full((n, 1), sign * shared), own],
            [groups.loadings[signals], np.zeros((signals.sum(), n))],
        ]
    )
    means = np.r_[np.zeros(n), groups.means[signals]]
    sizes = np.r_[np.ones(n, np.int64), groups.sizes[signals]]
    return Groups(sizes, means, loadings * (1 - 1e-15), means == 0, groups.law)


def smaller(problem: Problem, best: Peak) -> Peak:
    """A violation with fewer tests, confirmed on fresh numbers; or `best`, if none is."""
    rng, groups = stream(problem.seed, "dense"), best.groups
    if groups.m > MOST_TESTS or groups.is_null.sum() > 1 or groups.m0 < 2:
        return best
    climber, seeds = ExactClimber(problem, rng, lambda: True), rng.integers(2**62, size=9).tolist()
    trials = [
        estimate_ratio(following_the_mean(groups, stretch), problem.rule, _TRIAL, seeds[0])[0]
        for stretch in _STRETCHES
    ]
    fine = np.linspace(_STRETCHES[0], _STRETCHES[-1], 25)
    stretch = fine[np.polyval(np.polyfit(_STRETCHES, trials, 2), fine).argmax()]
    model = following_the_mean(groups, stretch)
    ratio, se = estimate_ratio(model, problem.rule, _CONFIRMING // 4, seeds[1])
    for seed in seeds[2:5]:
        m = math.ceil(min(break_even(model, ratio - (STANDARD_ERRORS + 1) * se / 2), best.groups.m))
        if m >= best.groups.m:
            break
        sizes = np.where(groups.is_null, m - (groups.m - groups.m0), groups.sizes)
        groups = space.tidied(climber.polish(replace(groups, sizes=sizes), gain, 0.02))
        if groups.m != m or groups.m0 < 2:
            break
        model = following_the_mean(groups, stretch)
        peak = Peak(model, *estimate_ratio(model, problem.rule, _CONFIRMING, seed), False)
        log.info("Following the mean: ratio = %.6f +- %.0e at m = %d", peak.ratio, peak.error, m)
        if peak.violates:
            return peak
        ratio, se = peak.ratio, 2 * peak.error
    return best
