"""Error rates of a stepwise procedure in a one-factor model: the chain, integrated over Z."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from mcflow.arrays import Floats, Ints
from mcflow.conjecture.exact.chain import conditional_rates
from mcflow.conjecture.exact.quadrature import integrate
from mcflow.models.groups import Groups

_STEEP = 0.3


def normal_density(z: Floats) -> Floats:
    return np.exp(-z * z / 2) / math.sqrt(2 * math.pi)


@dataclass(frozen=True)
class FactorIntegral:
    groups: Groups
    cutoffs: Floats
    """The critical values on the scale of the scores, for levels 1, ..., m."""
    tolerances: Floats
    """Absolute, for the FDR, the FWER and the mean number of true rejections."""
    order: int
    is_down: bool = False

    @cached_property
    def _negligible(self) -> float:
        return float(self.tolerances[0]) / 100

    @cached_property
    def _reach(self) -> float:
        return float(-special.ndtri(self._negligible))

    @cached_property
    def _some_levels(self) -> Ints:
        return np.unique(np.geomspace(1, self.groups.m, 300).round().astype(int))

    @property
    def _may_jump_anywhere(self) -> bool:
        """In a step-down a whole block may fall, or fail to, at its first level."""
        return self.is_down

    def _crossings(self, group: int, sign: int, levels: Ints) -> tuple[Floats, Floats]:
        """Where a group's centre meets each level's cutoff, and each group's mean count."""
        groups, cutoffs = self.groups, self.cutoffs[levels - 1]
        z = (sign * cutoffs - groups.means[group]) / groups.loadings[group, 0]
        chances = groups.chances(groups.centres(z[:, None]), cutoffs - 1e-12)
        return z, groups.sizes[:, None] * chances

    def _plausible_levels(self, group: int, sign: int) -> Ints:
        z, counts = self._crossings(group, sign, levels := self._some_levels)
        most = counts.sum(axis=0) - counts[group] + self.groups.sizes[group]
        plausible = (np.abs(z) < self._reach + 1) & (most > levels / 2 - 30)
        return np.arange(1, levels[plausible].max(initial=0) + 1)

    def _steep_parts(self, group: int, sign: int) -> Floats:
        """A group of nearly pure factor passes each cutoff within a short stretch of z. Between
        two such stretches lies a bump that could fall between the nodes, so they get panels."""
        width = self.groups.spreads[group] / abs(self.groups.loadings[group, 0])
        z, _ = self._crossings(group, sign, self._plausible_levels(group, sign))
        pitch = width * self.order / 2
        around = np.arange(-math.ceil(12 / self.order), math.ceil(12 / self.order) + 1)
        edges = np.add.outer(np.unique(np.rint(z / pitch)), around) * pitch
        return edges[np.abs(edges) < self._reach]

    def _jumps(self, group: int, sign: int) -> Floats:
        """The crossings that the chain is likely enough to stop at. The integrand jumps there;
        the quadrature would find them too, but slowly."""
        noisy, levels = self.groups.spreads > 0, self._plausible_levels(group, sign)
        z, counts = self._crossings(group, sign, levels)
        needed = levels - counts[~noisy].sum(axis=0)
        if self._may_jump_anywhere:
            return z[np.abs(z) < self._reach]
        stops = np.exp(-special.kl_div(needed, counts[noisy].sum(axis=0)))
        stops /= np.sqrt(1 + 2 * math.pi * np.abs(needed))  # Poisson, by Stirling
        height = normal_density(z) * stops * np.minimum(self.groups.sizes[group] / levels, 1)
        return z[(height / levels > self._negligible) & (np.abs(z) < self._reach)]

    @cached_property
    def _edges(self) -> Floats:
        regular = np.linspace(-self._reach, self._reach, 2 * math.ceil(self._reach) + 1)
        signs = (1, -1) if self.groups.law.two_sided else (1,)
        pure = np.flatnonzero(self.groups.spreads == 0).tolist()
        jumps = [self._jumps(group, sign) for group in pure for sign in signs]
        widths = self.groups.spreads * self.order / 2
        is_steep = (widths > 0) & (widths < _STEEP * abs(self.groups.loadings[:, 0]))
        steep = np.flatnonzero(is_steep).tolist()
        parts = [self._steep_parts(group, sign) for group in steep for sign in signs]
        return np.unique(np.concatenate([regular, *jumps, *parts]))

    def _step_tolerances(self, z: Floats) -> Floats:
        steps = 100 * math.sqrt(self.groups.m)
        return np.minimum(self._negligible / normal_density(z), 1e-2) / steps

    def work(self) -> float:
        """Roughly the multiplications that `rates` needs, from the widths of the windows."""
        groups, z = self.groups, np.linspace(-self._reach, self._reach, 81)
        levels = self._some_levels
        chances = groups.chances(groups.centres(z[:, None, None]), self.cutoffs[levels - 1])
        sizes = groups.sizes[:, None, None]
        variances = sizes * chances * (1 - chances)
        rarity = -np.log(self._step_tolerances(z))[:, None]
        with np.errstate(divide="ignore", over="ignore"):
            skew = rarity / np.log(np.e + rarity / variances)
        widths = np.minimum(2 * np.sqrt(2 * rarity * variances) + skew, sizes).round()
        surplus, slack = (sizes * chances).sum(axis=0) - levels, widths.sum(axis=0) / 2
        if self.is_down:
            visited = ~np.logical_or.accumulate(surplus < -slack - 1, axis=1) & (surplus <= slack)
        else:
            passed = np.logical_or.accumulate((surplus > slack)[:, ::-1], axis=1)[:, ::-1]
            visited = ~passed & (surplus >= -slack)
        with np.errstate(over="ignore"):
            states = np.where(visited, (1 + widths).prod(axis=0), 0)
            per_node = (states * np.minimum(widths, 12).sum(axis=0)) @ np.diff(levels, prepend=0)
        panels = np.histogram(self._edges, len(z), (-self._reach, self._reach))[0] + 0.5
        return float(per_node @ panels) * (2 * self.order + 1)

    def _given(self, z: Floats) -> Floats:
        """The three values given each z, and the probability that was discarded."""
        groups = self.groups
        order = np.lexsort((groups.sizes, groups.spreads == 0))  # the longest axis innermost
        axes = max(1, int((groups.spreads > 0).sum()))
        described = groups.sizes[order], groups.spreads[order], groups.is_null[order], axes
        centres = groups.means[order] + z[:, None] * groups.loadings[order, 0]
        rule = self.cutoffs, groups.law.two_sided, self.is_down
        return conditional_rates(centres, self._step_tolerances(z), *described, *rule)

    def rates(self) -> tuple[Floats, Floats]:
        """The three values and their errors."""
        groups = self.groups

        def integrand(z: Floats) -> Floats:
            if np.isnan((given := self._given(z))[0, 0]):
                raise MemoryError
            return given * normal_density(z)[:, None]

        values, errors = integrate(
            integrand, self._edges, np.r_[self.tolerances / 2, 1], self.order
        )
        discarded = (values[3] + 2 * self._negligible) * np.array([1, 1, groups.m - groups.m0])
        rounding = 1e-14 * math.sqrt(groups.m) * values[:3]
        rounding += 2e-16 * groups.m * self.is_down  # its chances are differences from 1
        return values[:3], 2 * (errors[:3] + discarded) + rounding  # the first is an estimate
