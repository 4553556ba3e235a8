"""The integral of dependence-adjusted BH, enclosed until it is on one side of its limit.

Move statistic i to t, and each other follows a path: rest + slope t, or for t statistics
rest sqrt(df + t^2) + slope t. The integrand is 1{BH at q rejects i} over the estimated number of
rejections. Both parts grow with every score, so on an interval of t the lowest and highest scores
bound it, and the bounds meet where no path crosses a cutoff that matters. The interval with the
widest gap is split until the answer is clear. Intervals are given by the p-values of their ends.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from mcflow.arrays import Floats, Ints
from mcflow.covariance.roots import Ar1Root, BandRoot, BlockRoot, DifferenceRoot, FactorRoot, Root
from mcflow.evidence import NullLaw
from mcflow.kernels import kernel

PRECISION = 1e-11
"""Of alpha / m. What is left undecided then, the far tail too, counts against the hypothesis."""
_TIE = 1 + 1e-10
"""The p-value that sets q lies exactly on its cutoff, and must stay there whatever the rounding."""
_PER_UNIT, _MOST_CELLS = 256, 4096
_LAGS, _BLOCKS, _FACTORS, _PAIRS, _DENSE = range(5)
_HIGH, _LOW, _SIGN, _FIRST, _LAST, _SURE, _AT_Q, _AT_GAMMA, _LOWER, _UPPER = range(10)
"""A cell: its interval; the paths that still matter and the count of those always rejected; the
most that BH rejects at each level; and the bounds on its part of the integral."""


class Setting(NamedTuple):
    alpha: float
    gamma: float
    sure: float
    """At a q up to this, m g <= alpha whatever the paths."""
    limit: float
    """For m g; NaN to compute it in full."""
    df: float
    two_sided: bool


class Table(NamedTuple):
    """The score as cubic pieces in the logit of its p-value."""

    start: float
    pieces: Floats


class Columns(NamedTuple):
    """Sigma, in as few numbers as its structure allows."""

    kind: int
    size: int
    numbers: Floats


@lru_cache(maxsize=64)
def score_table(law: NullLaw, least: float) -> Table:
    start = max(math.floor(math.log(least * PRECISION)) - 1, -700)
    y = law.score(special.expit(x := np.arange(start - 1 / _PER_UNIT, 12, 1 / _PER_UNIT)))
    y += (x - special.logit(law.p_value(y))) * np.gradient(y, x)  # not every SciPy inverts t fully
    through = np.linalg.inv(np.vander([-1.0, 0, 1, 2], increasing=True))
    return Table(float(start), np.lib.stride_tricks.sliding_window_view(y, 4) @ through.T)


def columns_of(root: Root) -> Columns:
    if "columns" not in vars(root):
        kind, size, numbers = _described(root)
        vars(root)["columns"] = Columns(kind, size, np.array(numbers, float, ndmin=2, order="C"))
    return vars(root)["columns"]


def _described(root: Root) -> tuple[int, int, Floats | float]:
    if type(root) is Root:
        return _BLOCKS, 1, 0.0
    if isinstance(root, BlockRoot):
        return _BLOCKS, root.size, root.rho
    if isinstance(root, Ar1Root):
        lags = root.rho ** np.arange(root.m)
        return _LAGS, 0, lags[np.abs(lags) > 1e-30]
    if isinstance(root, BandRoot):
        return _LAGS, 0, root.bands[:, 0] * root.bands[0, 0]
    if isinstance(root, FactorRoot):
        return _FACTORS, 0, root.loadings.T
    if isinstance(root, DifferenceRoot):
        return _PAIRS, 0, np.array(np.tril_indices(root.groups, -1))
    return _DENSE, 0, root.matrix()


@kernel(reorder=True, bare=True)
def _column(columns: Columns, i: int, out: Floats) -> None:
    (kind, size, numbers), m = columns, len(out)
    for j in range(m):
        out[j] = numbers[i, j] if kind == _DENSE else 0.0
    if kind == _LAGS:
        for j in range(max(i - numbers.shape[1] + 1, 0), min(i + numbers.shape[1], m)):
            out[j] = numbers[0, abs(i - j)]
    elif kind == _BLOCKS:
        for j in range(i - i % size, min(i - i % size + size, m)):
            out[j] = numbers[0, 0]
    elif kind == _FACTORS:
        for factor in range(len(numbers)):
            for j in range(m):
                out[j] += numbers[factor, i] * numbers[factor, j]
    elif kind == _PAIRS:
        for j in range(m):
            a, b, c, d = numbers[0, i], numbers[1, i], numbers[0, j], numbers[1, j]
            out[j] = 0.5 * (a == c) + 0.5 * (b == d) - 0.5 * (a == d) - 0.5 * (b == c)


@kernel(inline=True)
def _score(table: Table, p: float) -> float:
    x = (math.log(p / (1 - p)) - table.start) * _PER_UNIT
    piece = min(max(int(x), 0), len(table.pieces) - 1)
    x, c = x - piece, table.pieces
    return c[piece, 0] + x * (c[piece, 1] + x * (c[piece, 2] + x * c[piece, 3]))


@kernel(reorder=True, bare=True)
def _enclose(
    rests: Floats, slopes: Floats, sign: float, a: float, b: float, setting: Setting,
    lows: Floats, highs: Floats,
) -> None:  # fmt: skip
    """Each path's least and greatest score for t from a to b. It turns at most once."""
    df, is_t = setting.df, setting.df < np.inf
    at_a, at_b = (math.sqrt(df + a * a), math.sqrt(df + b * b)) if is_t else (1.0, 1.0)
    for j in range(len(rests)):
        rest, slope = rests[j], sign * slopes[j]
        x, y = rest * at_a + slope * a, rest * at_b + slope * b
        low, high = min(x, y), max(x, y)
        if is_t:
            turns = (rest * (a / at_a) + slope) * (rest * (b / at_b) + slope) < 0
            turn = math.copysign(math.sqrt(df * abs(rest * rest - slope * slope)), rest)
            low, high = min(low, turn if turns else x), max(high, turn if turns else x)
        lows[j] = max(low, -high) if setting.two_sided else low
        highs[j] = max(high, -low) if setting.two_sided else high


@kernel(bare=True)
def _step_up(
    scores: Floats, sure: int, own: float, unit: float, count: int, table: Table
) -> tuple[int, float]:
    """BH with critical values k `unit`, from a count that is not too low. Also its cutoff."""
    while count:
        cutoff, found = _score(table, unit * count), sure
        for j in range(len(scores)):
            found += scores[j] >= cutoff
        if found + (own >= cutoff) >= count:
            return count, cutoff
        count = found + (own >= cutoff)
    return 0, np.inf


@kernel(bare=True)
def _weigh(
    cell: Floats, paths: Floats, used: int, ends: Floats, q: float, setting: Setting, table: Table
) -> int:
    """Bound a cell that has its parent's paths and counts. Returns the room in use after it."""
    m, first, last, sure = ends.shape[1], int(cell[_FIRST]), int(cell[_LAST]), int(cell[_SURE])
    a, b = _score(table, cell[_HIGH]), _score(table, cell[_LOW])
    lows, highs = ends[0, : last - first], ends[1, : last - first]
    _enclose(paths[0, first:last], paths[1, first:last], cell[_SIGN], a, b, setting, lows, highs)
    by_q, by_gamma = q * _TIE / m, setting.gamma * setting.alpha / m
    most, floor = _step_up(highs, sure, np.inf, by_q, int(cell[_AT_Q]), table)
    fewest, ceiling = _step_up(lows, sure, np.inf, by_q, most, table)
    largest, its_floor = _step_up(highs, sure, b, by_gamma, int(cell[_AT_GAMMA]), table)
    least, its_ceiling = _step_up(lows, sure, a, by_gamma, largest, table)
    cell[_HIGH] = min(cell[_HIGH], q / m * most)
    surely = max(min(cell[_HIGH], q / m * fewest) - cell[_LOW], 0)
    cell[_LOWER] = surely / (largest + (b < its_floor))
    cell[_UPPER] = max(cell[_HIGH] - cell[_LOW], 0) / (least + (a < its_ceiling))
    cell[_AT_Q], cell[_AT_GAMMA] = most, largest
    if cell[_LOWER] < cell[_UPPER] and last - first > 16 and used + m <= paths.shape[1]:
        floor, ceiling, cell[_FIRST] = min(floor, its_floor), max(ceiling, its_ceiling), used
        for j in range(last - first):
            if highs[j] >= floor:
                paths[0, used], paths[1, used] = paths[0, first + j], paths[1, first + j]
                used += lows[j] < ceiling
                sure += lows[j] >= ceiling
        cell[_LAST], cell[_SURE] = used, sure
    return used


@kernel(bare=True)
def _integral(
    cells: Floats, paths: Floats, ends: Floats, q: float, setting: Setting, table: Table
) -> float:
    """An upper bound on m g, or a lower one if that is past the limit."""
    m, size = ends.shape[1], 1 + setting.two_sided
    least, scale, used, settled = PRECISION * setting.alpha / m, m / size, m, 0.0
    for side in range(size):
        for place, value in enumerate(
            (q, least, 1.0 - 2 * side, 0.0, m - 1.0, 0.0, 1.0 * m, 1.0 * m)
        ):
            cells[side, place] = value
        used = _weigh(cells[side], paths, used, ends, q, setting, table)
    while True:
        lower, gaps, widest, place = 0.0, 0.0, 0, 0
        while place < size:
            gap = cells[place, _UPPER] - cells[place, _LOWER]
            if gap <= least / _MOST_CELLS:
                settled, size = settled + cells[place, _UPPER], size - 1
                for field in range(cells.shape[1]):
                    cells[place, field] = cells[size, field]
                continue
            if gap > cells[widest, _UPPER] - cells[widest, _LOWER]:
                widest = place
            lower, gaps, place = lower + cells[place, _LOWER], gaps + gap, place + 1
        lower, upper = (settled + lower) * scale, (settled + lower + gaps) * scale + least * m
        if lower > setting.limit:
            return lower
        if upper <= setting.limit or gaps <= least or size == _MOST_CELLS:
            return upper
        for field in range(cells.shape[1]):
            cells[size, field] = cells[widest, field]
        high, low = cells[size, _HIGH], cells[size, _LOW]
        cells[widest, _LOW] = cells[size, _HIGH] = max(math.sqrt(high) * math.sqrt(low), high / 4)
        used = _weigh(cells[widest], paths, used, ends, q, setting, table)
        used = _weigh(cells[size], paths, used, ends, q, setting, table)
        size += 1


@kernel(reorder=True)
def contributions(
    statistics: Floats, rows: Ints, places: Ints, p: Floats, setting: Setting, table: Table,
    columns: Columns,
) -> tuple[Floats, Ints]:  # fmt: skip
    """m g and the estimated rejections, for candidates that are each row's smallest p-values."""
    m, first = statistics.shape[1], 0
    loads, estimates = np.zeros(len(p)), np.empty(len(p), np.int64)
    cells, paths, ends = np.empty((_MOST_CELLS, 10)), np.empty((2, 8 * m + 4096)), np.empty((2, m))
    while first < len(p):
        z, last = statistics[rows[first]], np.searchsorted(rows, rows[first], "right")
        order, q, base = first + np.argsort(p[first:last]), np.inf, 0
        for rank in range(last - first, 0, -1):
            k = order[rank - 1]
            i, q = places[k], min(q, p[k] * m / rank)
            base = max(base, rank * (q <= setting.gamma * setting.alpha))
            estimates[k] = rank > base
            if q > max(setting.sure, PRECISION * setting.alpha / m):
                _column(columns, i, paths[1, :m])
                scale = 1 / math.sqrt(setting.df + z[i] ** 2) if setting.df < np.inf else 1.0
                own = z[i]
                for j in range(m):
                    paths[0, j] = (z[j] - paths[1, j] * own) * scale
                paths[0, i], paths[1, i] = paths[0, m - 1], paths[1, m - 1]
                loads[k] = _integral(cells, paths, ends, q, setting, table)
        estimates[first:last] += base
        first = last
    return loads, estimates
