"""Cutting the work that is left into tasks, and putting their results back in order.

The sizes follow measured times, and have no bearing on the numbers.
"""

import heapq
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np

from mcflow.arrays import Floats, Ints
from mcflow.sweep import Sweep
from mcflow.sweep.simulate import Work

SHARING_POINTS = 32
"""Enough neighbours in a lane that their shared noise costs next to nothing."""
MAX_LANE_CELLS = 2**13
MAX_LANE_BYTES = 2**27
SHORTEST_SECONDS = 0.05
LOOK_AHEAD = 512
"""How many unlike points are passed over in search of like ones."""


@dataclass(eq=False)
class Lane:
    """Cells that share blocks of noise, and so advance together."""

    whole: Work
    block_size: int
    kind: Hashable
    """Lanes of one kind are taken to cost the same."""
    merged: int
    early: dict[int, tuple[int, Floats]] = field(default_factory=dict)

    def work(self, start: int, stop: int) -> Work:
        points, columns, done, due = self.whole
        return Work(points, columns, np.clip(done, start, stop), np.clip(due, start, stop))


@dataclass(order=True, frozen=True)
class Task:
    rank: int
    start: int
    stop: int
    lane: Lane = field(compare=False)

    @property
    def work(self) -> Work:
        return self.lane.work(self.start, self.stop)


class Plan:
    def __init__(self, sweep: Sweep, done: Ints, due: Ints) -> None:
        self._sweep, self._done, self._due = sweep, done, due
        self._unsorted = np.flatnonzero((done < due).any(axis=1))
        self._alike: dict[tuple[tuple[int, ...], int], list[int]] = {}
        self._sorted = 0
        self._waiting: list[Task] = []  # a heap: earlier replicates hold up later ones
        self._ranks = count()
        self._cost: dict[Hashable, float] = {}  # seconds a point and replicate

    @property
    def extent(self) -> tuple[float, float]:
        """The replicates of all cells, at the start and at the end."""
        return float(self._done.sum(dtype=float)), float(self._due.sum(dtype=float))

    @property
    def _points_left(self) -> int:
        return self._sorted + self._unsorted.size

    @property
    def is_handed_out(self) -> bool:
        return not (self._waiting or self._points_left)

    def next_task(self, seconds: float, threads: int) -> Task | None:
        if not self._waiting and self._points_left:
            self._open_lanes(seconds)
        if not self._waiting:
            return None
        task = heapq.heappop(self._waiting)
        stop = self._next_stop(task, seconds, threads)
        self._wait(task, stop)
        return replace(task, stop=stop)

    def _next_stop(self, task: Task, seconds: float, threads: int) -> int:
        lane, blocks = task.lane, 1
        if cost := self._cost.get(lane.kind):
            cost *= lane.whole.points.size
            if not self._points_left:  # the end is near: let all finish together
                fair_share = cost * (task.stop - task.start) / (2 * threads)
                seconds = min(seconds, max(fair_share, SHORTEST_SECONDS))
            blocks = max(int(seconds / cost / lane.block_size), 1)
        return min((task.start // lane.block_size + blocks) * lane.block_size, task.stop)

    def lanes(self) -> Iterator[Task]:
        """All the work, as one task for each lane."""
        while self._points_left:
            self._open_lanes(np.inf)
        return iter(self._waiting)

    def finish(
        self, task: Task, sums: Floats, reached: int, seconds: float
    ) -> Iterator[tuple[Work, Floats]]:
        """The results that can now be merged, in order."""
        lane = task.lane
        self._cost[lane.kind] = seconds / (lane.whole.points.size * (reached - task.start))
        self._wait(task, reached)
        lane.early[task.start] = reached, sums
        while lane.merged in lane.early:
            start = lane.merged
            lane.merged, sums = lane.early.pop(start)
            yield lane.work(start, lane.merged), sums

    def _wait(self, task: Task, start: int) -> None:
        if start < task.stop:
            heapq.heappush(self._waiting, Task(task.rank, start, task.stop, task.lane))

    def _open_lanes(self, seconds: float) -> None:
        """Take the next points that are alike, with a lane for each block size among them."""
        if not self._alike:
            self._sort_next_point()
        likeness, alike = next(iter(self._alike.items()))
        (sizes, footprint), first = likeness, alike[0]
        most: float = min(MAX_LANE_CELLS // len(sizes), MAX_LANE_BYTES // footprint)
        wanted = float(SHARING_POINTS)
        if cost := sum(self._cost.get((size, likeness), 0) for size in set(sizes)):
            span = (self._due[first] - self._done[first]).max()
            most = min(most, 4 * seconds / (cost * min(*sizes, span)))
            wanted = max(wanted, seconds / (cost * span))
        limit = max(int(min(wanted, most)), 1)
        while self._unsorted.size and len(alike) < limit and self._sorted < limit + LOOK_AHEAD:
            self._sort_next_point()
        points, alike[:] = np.array(alike[:limit]), alike[limit:]
        self._sorted -= points.size
        if not alike:
            del self._alike[likeness]
        for size in sorted(set(sizes)):
            columns = np.flatnonzero(np.equal(sizes, size))
            done, due = self._done[np.ix_(points, columns)], self._due[np.ix_(points, columns)]
            if (left := done < due).any():
                start, stop = int(done[left].min()), int(due[left].max())
                lane = Lane(Work(points, columns, done, due), size, (size, likeness), start)
                heapq.heappush(self._waiting, Task(next(self._ranks), start, stop, lane))

    def _sort_next_point(self) -> None:
        point, self._unsorted = int(self._unsorted[0]), self._unsorted[1:]
        sweep = self._sweep
        model = sweep.grid.model(point)
        samplers = {key: sweep.sampler(model, method) for key, method in sweep.specimens.items()}
        sizes = tuple(samplers[column[0], len(column)].block_size for column in sweep.columns)
        holds_sigma = "sigma" in sweep.needs or any(s.name == "tail" for s in samplers.values())
        footprint = model.footprint + (8 * model.setting[0] ** 2 if holds_sigma else 0)
        self._alike.setdefault((sizes, max(footprint, 1)), []).append(point)
        self._sorted += 1
