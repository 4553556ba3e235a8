"""The block models that a search ranges over: their neighbours, and their coordinates for an
optimiser. Group 0 is always null, and makes the sizes up to m."""

from dataclasses import dataclass, replace

import numpy as np

from mcflow.arrays import Bools, Floats
from mcflow.covariance.structured import unit_rows
from mcflow.models.groups import Groups

_STRETCH = 3.0
"""A coordinate is this times atanh |loading|, so that a step of 1 matters about as much as it does
for a mean or for the logarithm of a size."""


def with_pure_signals(groups: Groups) -> Groups:
    loadings = np.where(groups.is_null[:, None], groups.loadings, unit_rows(groups.loadings))
    return replace(groups, loadings=loadings)


def with_sizes(groups: Groups, sizes: Floats, m: int) -> Groups:
    """Sizes as near to these as whole numbers that add up to m allow."""
    spare = np.maximum(np.round(sizes[1:]) - 1, 0)
    room = m - len(sizes)
    if spare.sum() > room:
        spare = np.floor(spare * room / spare.sum())
    return replace(groups, sizes=(1 + np.r_[room - spare.sum(), spare]).astype(np.int64))


def neighbour(groups: Groups, may_split: Bools, rng: np.random.Generator) -> Groups:
    """The model as it is, or with a group dropped, or with a new one beside an old one."""
    rows, sizes, m = np.arange(len(groups.sizes)), groups.sizes.astype(float), groups.m
    move, chosen = rng.choice(["split", "grow", "drop", "keep"]), int(rng.choice(rows[may_split]))
    if move == "drop" and chosen > 0 and (groups.is_null[chosen] or (~groups.is_null).sum() > 1):
        rows, sizes = np.delete(rows, chosen), np.delete(sizes, chosen)
    elif move in ("split", "grow") and len(rows) < m:
        part = sizes[chosen] * rng.uniform(0, 0.5)
        sizes[chosen] -= part * (move == "split")
        rows, sizes = np.r_[rows, chosen], np.r_[sizes, part]
    means, loadings = groups.means[rows], groups.loadings[rows]
    if len(rows) > len(groups.sizes) and rng.random() < 0.2:
        loadings[-1] *= -1
    return with_sizes(replace(groups, means=means, loadings=loadings, is_null=means == 0), sizes, m)


@dataclass(frozen=True)
class Chart:
    """Unconstrained coordinates for the models of the same shape as `origin`."""

    origin: Groups
    pure_signals: bool = False
    fixed_sizes: bool = False
    fixed_loadings: bool = False
    is_closed: bool = False
    """Whether a loading reaches the length 1, as the sine of its coordinate, so that Sigma may be
    singular."""

    @property
    def _turns(self) -> Bools:
        """The groups whose loadings are free."""
        return (self.origin.is_null | (not self.pure_signals)) & (not self.fixed_loadings)

    @property
    def _resizes(self) -> bool:
        return not self.fixed_sizes and len(self.origin.sizes) < self.origin.m

    def start(self) -> Floats:
        loadings = self.origin.loadings[self._turns]
        lengths = np.linalg.norm(loadings, axis=1, keepdims=True).clip(1e-12, 1 - 1e-12)
        stretched = (
            loadings * _STRETCH * (np.arcsin if self.is_closed else np.arctanh)(lengths) / lengths
        )
        sizes = np.log(self.origin.sizes[1:]) if self._resizes else np.empty(0)
        point = np.r_[stretched.ravel(), self.origin.means[~self.origin.is_null], sizes]
        return np.pad(point, (0, max(2 - len(point), 0)))  # CMA-ES needs two dimensions

    def model_at(self, point: Floats) -> Groups:
        origin = self.origin
        ends = np.cumsum([self._turns.sum() * origin.factors, (~origin.is_null).sum()])
        stretched, signals, log_sizes = np.split(point, ends)
        stretched = stretched.reshape(-1, origin.factors)
        lengths = np.linalg.norm(stretched, axis=1, keepdims=True).clip(1e-12)
        loadings, means = origin.loadings.copy(), origin.means.copy()
        angles = lengths / _STRETCH
        reach = np.sin(angles) if self.is_closed else np.tanh(np.minimum(angles, 7))
        loadings[self._turns] = stretched * reach / lengths
        signs = np.where(origin.law.two_sided & (signals < 0), -1, 1)
        means[~origin.is_null] = signs * np.abs(signals).clip(1e-3, 1e3)
        model = replace(origin, means=means, loadings=loadings)
        if not self._resizes:
            return model
        return with_sizes(
            model, np.r_[0, np.exp(np.minimum(log_sizes[: len(origin.sizes) - 1], 30))], origin.m
        )


@dataclass(frozen=True)
class MeansChart:
    """Where Sigma is fixed: the means are `directions` times the point."""

    origin: Groups
    directions: Floats
    point: Floats

    def start(self) -> Floats:
        return np.r_[self.point, 0]  # CMA-ES needs two dimensions

    def model_at(self, point: Floats) -> Groups:
        means = self.directions @ (point if self.origin.law.two_sided else np.abs(point))[:-1]
        return replace(self.origin, means=means, is_null=means == 0)


def distance_from_ties(groups: Groups) -> float:
    """Simes's inequality is an equality where each correlation is 0, 1 or -1: for the identity, for
    rank one, and for independent clusters. This is the root mean square distance from those."""
    between = np.abs(groups.loadings @ groups.loadings.T)
    pairs = np.outer(groups.sizes, 1.0 * groups.sizes) - np.diag(groups.sizes)
    return float(np.sqrt(np.average(np.minimum(between, 1 - between) ** 2, weights=pairs)))


def tidied(groups: Groups, may_flip: bool = True) -> Groups:
    """The same law, rounded, with positive means and the first loading of each null positive."""
    loadings = groups.loadings * np.where(groups.loadings[0] < 0, -1, 1)
    if groups.law.two_sided and may_flip:  # then a block may change its sign
        loadings[np.where(groups.is_null, loadings[:, 0], groups.means) < 0] *= -1
        groups = replace(groups, means=np.abs(groups.means))
    loadings = np.trunc(loadings * 1e6) / 1e6  # towards 0, to stay valid
    return replace(groups, means=groups.means.round(4), loadings=loadings)
