"""The largest of several null scores for any Sigma, from draws that are made once.

The draws have a seed of their own, so the procedure is a fixed function of Sigma. Each threshold
errs to the safe side by a few of its standard errors, and is never past Bonferroni's.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mcflow.arrays import Bools, Floats, Ints
from mcflow.contracts import Steps
from mcflow.covariance.joint import JointNull
from mcflow.covariance.roots import DenseRoot
from mcflow.evidence import Normal, Student
from mcflow.kernels import kernel
from mcflow.kernels.vectors import LANES
from mcflow.procedures.counted import count_rules, is_tiled
from mcflow.procedures.tiled import TiledEvidence
from mcflow.randomness import Block

MOST_WORK = 2**30
"""Statistics drawn for one threshold: about half a second."""
TAIL_DRAWS = 2**17
"""Draws past the threshold that are enough."""
POOL_TAIL, POOL_REACH, LEADERS = 4096, 8, 12
"""A step-down keeps so many draws past the threshold, that many times more below it, and the
largest scores of each."""


def single_step(level: float) -> Steps:
    return Steps("up", lambda m, alpha: np.full(m, level))


class Pool(NamedTuple):
    """Draws in groups by where their maximum is, the largest first in each."""

    starts: Ints
    scores: Floats
    places: Ints
    maxima: Floats
    """Of all, ascending."""


class DrawnMaximum:
    def __init__(self, joint: JointNull, law: Normal | Student, alpha: float) -> None:
        self._joint, self._law, self._alpha, self._m = joint, law, alpha, joint.root.m
        width = joint.root.width / 32 if isinstance(joint.root, DenseRoot) else 0
        self._most_draws = MOST_WORK / (self._m * max(width, 1))
        self._pools: dict[float, Pool] = {}

    def _draws(self, purpose: str, count: float) -> Iterator[TiledEvidence]:
        block, size = Block(0, 0, 1), max(min(2**19 // self._m, 2**14) // LANES, 1) * LANES
        for number in range(math.ceil(count / size)):
            tiles = self._joint.tiles(block.key(purpose), number, size, block.workspace)
            yield TiledEvidence(tiles, range(size), self._law, {})

    @cached_property
    def level(self) -> float:
        """The p-value to reach. Among draws that pass a cutoff, the mean number of scores that do
        is m over the effective number of tests, and varies far less than the passing does."""
        level, m = self._alpha / self._m, self._m
        draws, workspace = min(TAIL_DRAWS / self._alpha, self._most_draws), Block(0, 0, 1).workspace
        for stage, share in enumerate((1 / 128, 1 / 128, 1 / 64, 1 / 32, 1 / 8, 1)):
            rule, sums = ((single_step(level), self._alpha),), np.zeros(3)
            for evidence in self._draws(f"maximum {stage}", draws * share):
                truth = None if is_tiled(evidence) else np.ones(m, bool)
                counts = count_rules(rule, evidence, truth, workspace)[0, 0].astype(float)
                sums += np.count_nonzero(counts), counts.sum(), counts @ counts
            if (passed := sums[0]) >= 8:
                mean = sums[1] / passed
                error = math.sqrt(max(sums[2] / passed - mean**2, 0) / passed)
                level = self._alpha / m * max(mean - 3 * error * (share == 1), 1)
        return level if passed >= 30 else self._alpha / m

    def _pool(self, level: float) -> Pool:
        draws, depth = min(POOL_TAIL / self._alpha, self._most_draws / 8), min(LEADERS, self._m)
        floor = float(self._law.score(np.array(min(level * POOL_REACH, self._alpha))))
        parts = [_leaders(one.scores, floor, depth) for one in self._draws("pool", draws)]
        scores, places = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((-scores[:, 0], places[:, 0]))
        starts = np.searchsorted(places[order, 0], np.arange(self._m + 1))
        return Pool(starts, scores[order], places[order], np.r_[floor, np.sort(scores[:, 0])])

    def step_down(self, scores: Floats, level: float) -> Bools:
        """`level` is that of the single step."""
        if level not in self._pools:
            self._pools[level] = self._pool(level)
        first = float(self._law.score(np.array(level)))
        return _step_down(scores, first, self._by_holm, self._pools[level])

    @cached_property
    def _by_holm(self) -> Floats:
        return self._law.score(self._alpha / np.arange(self._m, 0, -1))


@kernel
def _leaders(rows: Floats, floor: float, depth: int) -> tuple[Floats, Ints]:
    """Of each draw that reaches the floor, the largest scores that do, and their places."""
    scores, kept = np.full((len(rows), depth), -np.inf, np.float32), 0
    places = np.zeros((len(rows), depth), np.int32)
    for row in range(len(rows)):
        for j in range(rows.shape[1]):
            score, rank = rows[row, j], depth - 1
            if score >= floor and score > scores[kept, rank]:
                while rank and score > scores[kept, rank - 1]:
                    scores[kept, rank] = scores[kept, rank - 1]
                    places[kept, rank] = places[kept, rank - 1]
                    rank -= 1
                scores[kept, rank], places[kept, rank] = score, j
        kept += scores[kept, 0] > -np.inf
    return scores[:kept].copy(), places[:kept].copy()


@kernel(bare=True)
def _is_rare(score: float, fallen: Ints, is_fallen: Bools, base: int, pool: Pool) -> bool:
    """Whether the draws that are gained by lowering the cutoff to this score are outnumbered by
    those lost with the fallen hypotheses. A score below the floor is not."""
    reached = len(pool.maxima) - np.searchsorted(pool.maxima, score)
    gained, lost, could = reached - base, 0, 0
    for j in fallen:
        could += pool.starts[j + 1] - pool.starts[j]
    # Over the whole pool, these hypotheses hold about the same share of the maxima.
    if score <= pool.maxima[0] or gained * len(pool.maxima) > could * reached:
        return False
    for j in fallen:
        for draw in range(pool.starts[j], pool.starts[j + 1]):
            if pool.scores[draw, 0] < score:
                break
            for rank in range(1, pool.scores.shape[1]):
                if pool.scores[draw, rank] < score:
                    lost += 1
                    break
                if not is_fallen[pool.places[draw, rank]]:
                    break
            else:
                lost += pool.scores.shape[1] == len(is_fallen)
    return bool(lost > gained + 2 * math.sqrt(lost + gained))


@kernel
def _step_down(scores: Floats, first: float, by_holm: Floats, pool: Pool) -> Bools:
    rejected, fallen = np.zeros(scores.shape, np.bool_), np.empty(scores.shape[1], np.int64)
    base = len(pool.maxima) - np.searchsorted(pool.maxima, first)
    for row in range(len(scores)):
        count, cutoff, is_fallen = 0, first, rejected[row]
        while True:
            best, before = -np.inf, count
            for j in range(len(fallen)):
                if scores[row, j] < cutoff:
                    best = max(best, scores[row, j])
                elif not is_fallen[j]:
                    is_fallen[j], fallen[count], count = True, j, count + 1
            if count in (before, len(fallen)):
                break
            if best < by_holm[count] and not _is_rare(best, fallen[:count], is_fallen, base, pool):
                break
            cutoff = min(best, by_holm[count])
    return rejected
