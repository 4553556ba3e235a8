"""One start of a search: CMA-ES, from a random model or from a neighbour of the best so far.

The climbers here are for the FDR of a step-up procedure on z tests. `audit` has one for the rest.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from cmaes import CMA

from mcflow.conjecture import exact
from mcflow.conjecture.exact.factor_integral import FactorIntegral
from mcflow.conjecture.hunt import space
from mcflow.conjecture.hunt.estimates import estimate_ratio
from mcflow.conjecture.hunt.problem import MARGIN, Peak, Problem
from mcflow.models.groups import Groups
from mcflow.models.random_blocks import random_groups

_PILOT_M = 100
_MOST_M_WITH_SPLIT_NULLS = 1000
_SCREENED = 80

Score = Callable[[Groups, float], float]
"""What is maximised, from a model and its FDR / alpha."""


def break_even(groups: Groups, ratio: float) -> float:
    """The m at which the ratio would be 1 + MARGIN, were only nulls added or taken away."""
    added = gain(groups, ratio)
    return 1 / added if added > 0 else math.inf


def gain(groups: Groups, ratio: float) -> float:
    """What dependence adds to the ratio, for each signal that it takes. A loss is not shared
    out, or more signals would seem to lessen it."""
    share = groups.m0 / groups.m * (1 + MARGIN)
    added, signals = 1 - share / max(ratio, 1e-9), groups.m - groups.m0
    return added / signals if added > 0 else added * signals


def as_is(groups: Groups, ratio: float) -> float:
    return ratio


def relative(groups: Groups, ratio: float) -> float:
    return ratio * groups.m / groups.m0


@dataclass
class Climber:
    """A lone signal among independent nulls has the ratio 1 - 1/m, and would attract most starts.
    So a random start first maximises what dependence adds to m0 / m, and only then the ratio."""

    problem: Problem
    rng: np.random.Generator
    has_time: Callable[[], bool]
    bar: float = 0.0
    """The ratio to beat."""

    def ratio(self, groups: Groups, generation: int) -> float:
        raise NotImplementedError

    def screen(self, draw: Callable[[], Groups], score: Score) -> Groups:
        best, highest = draw(), -math.inf
        for _ in range(_SCREENED):
            if self.has_time():
                groups = draw()
                if (value := score(groups, self.ratio(groups, 0))) > highest:
                    best, highest = groups, value
        return best

    def optimise(
        self, chart: space.Chart | space.MeansChart, score: Score, step: float, resolution: float
    ) -> Groups:
        optimiser = CMA(chart.start(), step, seed=int(self.rng.integers(2**32)))
        for _ in range(30 + 15 * optimiser.dim):
            trials: list[tuple[np.ndarray, float]] = []
            generation = int(self.rng.integers(2**62))
            while len(trials) < optimiser.population_size and self.has_time():
                groups = chart.model_at(point := optimiser.ask())
                trials.append((point, -score(groups, self.ratio(groups, generation))))
            if len(trials) < optimiser.population_size:
                break
            optimiser.tell(trials)
            if np.ptp([value for _, value in trials]) < resolution or optimiser.should_stop():
                break
        return chart.model_at(optimiser.mean)


@dataclass
class ExactClimber(Climber):
    """One factor, with signals that are pure factor: a ladder of them costs the chain no axis."""

    integrals: dict[int, FactorIntegral] = field(default_factory=dict)

    def ratio(self, groups: Groups, generation: int = 0) -> float:
        if groups.m not in self.integrals:  # the cutoffs cost as much as the integral
            tolerance = float(np.clip(groups.m * 3e-8, 1e-5, 1e-3))
            made = exact.integral_for(groups, self.problem.rule, tolerance)
            assert isinstance(made, FactorIntegral)
            self.integrals[groups.m] = made
        integral = replace(self.integrals[groups.m], groups=groups)
        return exact.evaluate(integral).value / self.problem.alpha

    def polish(self, groups: Groups, score: Score, step: float, roughness: float = 1) -> Groups:
        resolution = roughness * float(np.clip(groups.m * 1e-8, 2e-6, 1e-4))
        return self.optimise(space.Chart(groups, pure_signals=True), score, step, resolution)

    def run(self, parent: Groups | None) -> Peak:
        problem = self.problem
        if parent is None:
            groups = self._from_nothing()
        else:
            may_split = ~parent.is_null
            may_split[0] = parent.m <= _MOST_M_WITH_SPLIT_NULLS and parent.is_null.sum() == 1
            groups = space.neighbour(parent, may_split, self.rng)
            groups = self.polish(groups, gain if problem.smallest else as_is, 0.15)
        for _ in range(7 if problem.smallest else 0):
            m = math.ceil(min(break_even(groups, self.ratio(groups)), 3 * groups.m, problem.m))
            m = max(m, groups.m - groups.m0 + int(groups.is_null.sum()))
            if m == groups.m:
                break
            sizes = np.where(groups.is_null, groups.sizes * m / groups.m, groups.sizes)
            groups = self.polish(space.with_sizes(groups, sizes, m), gain, 0.1)
        groups = space.tidied(groups)
        integral = exact.integral_for(groups, problem.rule, max(groups.m * 1e-10, 1e-8))
        rates = exact.evaluate(integral)
        return Peak(groups, rates.value / problem.alpha, rates.error / problem.alpha, True)

    def _from_nothing(self) -> Groups:
        """A large model is first shaped at small m, where trials are quick."""
        problem, rng = self.problem, self.rng
        m, signals = min(problem.m, _PILOT_M), int(rng.integers(1, 3))
        groups = self.screen(
            lambda: space.with_pure_signals(
                random_groups(problem.law, problem.alpha, m, 1, signals, 1, rng)
            ),
            gain,
        )
        groups = self.polish(groups, gain, 0.5, roughness=10)
        while not problem.smallest:
            m = min(8 * groups.m, problem.m)
            groups = space.with_sizes(groups, groups.sizes * m / groups.m, m)
            if m == problem.m:
                return self.polish(groups, as_is, 0.2)
            groups = self.polish(groups, as_is, 0.3, roughness=10)
        return groups


class GeneralClimber(Climber):
    """Any number of factors. Each generation has fresh noise, so none can be fitted."""

    def ratio(self, groups: Groups, generation: int) -> float:
        return estimate_ratio(groups, self.problem.rule, 2048, generation)[
            0
        ] - self.problem.penalty(groups)

    def run(self, parent: Groups | None) -> Peak:
        groups = parent or self._from_nothing()
        groups = space.tidied(self.optimise(space.Chart(groups), as_is, 0.3, 1e-9))
        seed = int(self.rng.integers(2**62))
        return Peak(groups, *estimate_ratio(groups, self.problem.rule, 2**16, seed), False)

    def _from_nothing(self) -> Groups:
        problem, rng = self.problem, self.rng
        blocks, factors = problem.blocks or problem.m, problem.factors or 1
        signals = 0 if problem.conjecture == "simes" else int(blocks ** rng.random())
        groups = self.screen(
            lambda: random_groups(
                problem.law, problem.alpha, problem.m, blocks - signals, signals, factors, rng
            ),
            relative,
        )
        if signals == 0:
            return groups
        return self.optimise(space.Chart(groups, fixed_sizes=True), relative, 0.5, 1e-2)
