"""One start of a search for any procedure, rate, law and class of Sigma."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from mcflow.conjecture import exact
from mcflow.conjecture.hunt import space
from mcflow.conjecture.hunt.climb import Climber, as_is
from mcflow.conjecture.hunt.estimates import EvenNoise, even_ratio
from mcflow.conjecture.hunt.problem import Peak, Problem
from mcflow.errors import InputError
from mcflow.models.groups import Groups
from mcflow.models.random_blocks import random_groups

MOST_BLOCKS = 6
_MOST_WORK = 2e10
_HOPELESS = 0.03
"""A rough peak this far below the best so far is not refined."""
_PURE = 0.9995
"""A search approaches a singular Sigma slowly, so a loading this long is tried at 1."""


def points_for(m: int, statistics: int) -> int:
    """A power of two, for about so many statistics."""
    return 1 << max(statistics // m, 2048).bit_length() - 1


def measured(problem: Problem, groups: Groups, seed: int, repeats: int, points: int) -> Peak:
    """Exactly, if the engine takes the model and is quick."""
    with suppress(InputError):
        integral = exact.planned(exact.one_factor_groups(groups, problem.alpha), problem.rule, 1e-7)
        if integral.work() < _MOST_WORK:
            rates = exact.evaluate(integral)
            found = (
                (rates.value, rates.error)
                if problem.rate == "fdr"
                else (rates.fwer, rates.fwer_error)
            )
            return Peak(groups, found[0] / problem.alpha, found[1] / problem.alpha, True)
    return Peak(
        groups, *even_ratio(groups, problem.rule, problem.rate, points, repeats, seed), False
    )


@dataclass
class AuditClimber(Climber):
    """The noise is fixed for each stage of a climb, so what is climbed is a smooth surface."""

    noise: EvenNoise | None = None

    def ratio(self, groups: Groups, generation: int = 0) -> float:
        assert self.noise
        held = self.problem.held_to.held(groups)
        return self.noise.ratio(held) - self.problem.penalty(held)

    def run(self, parent: Groups | None) -> Peak:
        groups = self._from_nothing() if parent is None else self._beside(parent)
        self._draw_noise(groups, 2**12)
        if is_singular := not groups.spreads.any():  # its peaks are narrow, and in the means
            groups = self._climbed(groups, 0.3, 3e-3, fixed_loadings=True)
        elif parent is None or self.rng.random() < 0.6:
            groups = self._climbed(groups, 0.5, 3e-3)
        self._draw_noise(groups, 2**15)
        if self.ratio(groups) > self.bar - _HOPELESS:
            is_held = is_singular and self.rng.random() < 0.6
            groups = self._climbed(groups, 0.05, 2e-4, fixed_loadings=is_held)
        if not self.problem.held_to.is_fixed:
            groups = self._finished(groups)
        return measured(self.problem, groups, self._seed(), 8, points_for(groups.m, 2**16))

    def _seed(self) -> int:
        return int(self.rng.integers(2**62))

    def _draw_noise(self, like: Groups, statistics: int) -> None:
        problem, points = self.problem, points_for(like.m, statistics)
        self.noise = EvenNoise(like, problem.rule, problem.rate, points, self._seed())

    def _climbed(
        self, groups: Groups, step: float, resolution: float, fixed_loadings: bool = False
    ) -> Groups:
        chart: space.Chart | space.MeansChart
        chart = space.Chart(groups, fixed_loadings=fixed_loadings, is_closed=True)
        if self.problem.held_to.is_fixed:
            chart = space.MeansChart(groups, *self.problem.held_to.directions(groups))
        if len(chart.start()) < 2:
            return groups
        return self.optimise(chart, as_is, step, resolution)

    def _finished(self, groups: Groups) -> Groups:
        held_to = self.problem.held_to
        groups = held_to.held(groups)
        if self.problem.within == "many_to_one":
            return replace(groups, means=groups.means.round(4))
        groups = space.tidied(groups, may_flip=not held_to)
        lengths = np.linalg.norm(groups.loadings, axis=1, keepdims=True)
        pure = held_to.held(
            replace(groups, loadings=groups.loadings / np.where(lengths > _PURE, lengths, 1))
        )
        return pure if self.ratio(pure) > self.ratio(groups) - 1e-4 else groups

    def _beside(self, parent: Groups) -> Groups:
        """The same model, or one with a block more or fewer; for the smallest m, fewer tests."""
        problem, rng = self.problem, self.rng
        if problem.held_to.is_fixed:
            return parent
        if problem.smallest and parent.m > len(parent.sizes):
            m = int(rng.integers(max(len(parent.sizes), parent.m // 2), parent.m))
            return space.with_sizes(parent, parent.sizes * m / parent.m, m)
        if problem.factors or len(parent.sizes) >= MOST_BLOCKS or parent.m0 == parent.m:
            return parent
        return space.neighbour(parent, np.ones(len(parent.sizes), bool), rng)

    def _from_nothing(self) -> Groups:
        problem, rng, m = self.problem, self.rng, self.problem.m
        if problem.smallest:
            m = round(2 * (m / 2) ** rng.random() ** 2)
        has_signals = rng.random() < 0.75 if problem.has_signals is None else problem.has_signals
        factors = problem.factors or int(rng.choice([1, 1, 1, 2, 2, 3]))
        blocks = problem.blocks or (
            m
            if problem.factors
            else min(m, MOST_BLOCKS, 1 + int(rng.geometric(0.25 if m <= MOST_BLOCKS else 0.5)))
        )
        if problem.has_ladder:  # its results are exact, and two-sided they tie with no signal
            has_signals = has_signals or problem.sided == "two"
            factors, blocks = 1, blocks if m <= 12 else 2
        factors = 1 if problem.within == "many_to_one" else max(factors, 2 * problem.avoids_ties)
        signals = int(rng.integers(1, blocks)) * has_signals
        is_singular = has_signals and not problem.held_to and rng.random() < 0.5
        factors = problem.factors or (1 if is_singular else factors)
        signals = blocks - 1 if is_singular and rng.random() < 0.7 else signals

        def draw() -> Groups:
            if problem.held_to.is_fixed:
                return problem.held_to.with_random_means(
                    problem.law, problem.alpha, m, has_signals, rng
                )
            groups = random_groups(
                problem.law, problem.alpha, m, blocks - signals, signals, factors, rng
            )
            if rng.random() < 0.5:  # few nulls, where adaptive procedures gain the most
                groups = replace(groups, sizes=rng.permutation(groups.sizes))
            if is_singular:  # a signal is then lost just where a null, at minus its cutoff, is not
                means = np.where(
                    groups.is_null, 0, rng.uniform(1.4, 2.05, len(groups.sizes)) * cutoff
                )
                groups = replace(
                    groups, means=means, loadings=np.eye(factors)[0] + 0 * groups.loadings
                )
            return groups

        cutoff = max(float(problem.law.score(np.array(problem.alpha / m))), 1)
        self._draw_noise(draw(), 2**12)
        return self.screen(draw, as_is)
