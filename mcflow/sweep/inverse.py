"""Where a simulated curve meets a target.

The noise is the same at every point, so the curve is smooth and can be searched like any function.
The interval holds the points at which the target is within the estimate's own 95% limits.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

Z = 1.959964
ROUGH = 4096
"""Replicates for the search that only finds the neighbourhood."""
_MOST_STEPS = 40
_CLOSE = 0.03
"""In standard errors."""

Curve = Callable[[float, int], tuple[float, float] | None]
"""From a value and replicates to an estimate and its error; None where there is no model."""


class Range(NamedTuple):
    """The unknown is positive, and is searched on a logarithmic scale."""

    start: float
    least: float
    most: float
    is_whole: bool = False


class Found(NamedTuple):
    value: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    nearest: tuple[float, float] | None = None
    """If the target is out of reach: where the curve came closest, and its value there."""


@dataclass
class Search:
    curve: Curve
    target: float
    span: Range

    def solve(self, replicates: int) -> Found:
        rough = min(ROUGH, replicates)
        bracket = self._bracket(self.span.start, 2.0, rough, 0)
        start = self._root(*bracket, rough, 0) if bracket else self._nearest[0]
        if math.isnan(start) or not (bracket := self._bracket(start, 1.03, replicates, 0)):
            return self._unmet(replicates)
        value = self._root(*bracket, replicates, 0)
        low, high = sorted(bracket)
        rises = self._gap(high, replicates, 0) > self._gap(low, replicates, 0)  # type: ignore[operator]
        ends = []
        for side, limit in (1, self.span.least), (-1, self.span.most):
            errors = side * Z * (1 if rises else -1)
            if side < 0 and ((self._gap(value, replicates, errors) or 0) > 0) == rises:
                ends.append(value)  # a whole number can pass the target by more than the error
            elif bracket := self._bracket(value, 1.02, replicates, errors, -side):
                ends.append(self._root(*bracket, replicates, errors))
            else:
                ends.append(min(value, limit) if side > 0 else math.inf)
        return Found(value, ends[0], ends[1])

    def _unmet(self, replicates: int) -> Found:
        """A size that does better than the target even at its least has met it."""
        (x, _), gaps = self._nearest, self._seen
        if self.span.is_whole and len(gaps) > 1:
            least, most = min(gaps), max(gaps)
            error = (self.curve(least, min(ROUGH, replicates)) or (0, 0))[1]
            if abs(gaps[most]) - abs(gaps[least]) > 4 * error or (gaps[least] > 0 and error == 0):
                return Found(least, least, least)
        estimate = None if math.isnan(x) else self.curve(x, replicates)
        return Found(nearest=(x, estimate[0] if estimate else math.nan))

    def __post_init__(self) -> None:
        self._seen: dict[float, float] = {}

    @property
    def _nearest(self) -> tuple[float, float]:
        return min(self._seen.items(), key=lambda pair: abs(pair[1]), default=(math.nan, math.nan))

    def _gap(self, x: float, replicates: int, errors: float) -> float | None:
        if (found := self.curve(x, replicates)) is None or math.isnan(found[0]):
            return None
        self._seen[x] = found[0] - self.target
        # A curve that only touches the target has not passed it.
        return found[0] + errors * (found[1] if found[1] > 0 else 0) - self.target or 1e-300

    def _within(self, x: float) -> float:
        return min(max(round(x) if self.span.is_whole else x, self.span.least), self.span.most)

    def _bracket(
        self, start: float, ratio: float, replicates: int, errors: float, only: int = 0
    ) -> tuple[float, float] | None:
        """Two points on either side, by steps that grow: up and down in turn, or `only` one way."""
        ends = {
            way: (start, self._gap(start, replicates, errors), ratio)
            for way in (1, -1)
            if way != -only
        }
        while ends:
            way = min(ends, key=lambda way: abs(ends[way][1] or math.inf) * (1 + ends[way][2] / 8))
            x, gap, step = ends.pop(way)
            whole = self.span.is_whole
            following = self._within(
                max(x * step, x + whole) if way > 0 else min(x / step, x - whole)
            )
            if following == x:
                continue
            after = self._gap(following, replicates, errors)
            if after is not None and gap is not None and (after > 0) != (gap > 0):
                return x, following
            if after is not None or gap is None:
                ends[way] = following, after, min(step**2, 16)
            elif step > 1.01 and abs(following - x) > whole:  # past the model's own limit
                ends[way] = x, gap, step**0.25
        return None

    def _root(self, one: float, other: float, replicates: int, errors: float) -> float:
        """By the Illinois rule of false position. Of whole numbers, the first past the target."""
        (a, b), kept = sorted((one, other)), 0
        at_a, at_b = (self._gap(x, replicates, errors) or 0 for x in (a, b))
        for _ in range(_MOST_STEPS):
            if b - a <= (1 if self.span.is_whole else 1e-7 * b):
                break
            x = a * (b / a) ** min(max(at_a / (at_a - at_b), 0.02), 0.98)
            x = min(max(round(x), a + 1), b - 1) if self.span.is_whole else x
            if (gap := self._gap(x, replicates, errors)) is None:
                break
            if (
                not self.span.is_whole
                and abs(gap) < _CLOSE * (self.curve(x, replicates) or (0, 0))[1]
            ):
                return x
            if (gap > 0) == (at_b > 0):
                b, at_b, at_a, kept = x, gap, at_a / (2 if kept < 0 else 1), -1
            else:
                a, at_a, at_b, kept = x, gap, at_b / (2 if kept > 0 else 1), 1
        return b
