"""What the text of one cell means."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

MISSING = frozenset(
    spelling
    for word in ("", "na", "n/a", "nan", "-nan", "null", "none", "<na>", "#n/a", ".", "-", "--")
    for spelling in (word, word.upper(), word.title())
) | {"NaN"}


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+|\d+)"
    mantissa = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    return re.compile(rf"[+-]?(?:{mantissa}(?:[ed][+-]?\d+)?|inf|infinity)", re.ASCII)


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON = {".": str.maketrans("d", "e", ", '"), ",": str.maketrans(",d", ".e", ". '")}


@lru_cache(2**13)  # a layout is judged by trying the same cells in several ways
def number(cell: str, decimal: str) -> float | None:
    """The cell's value: NaN if it is marked as missing, None if it is text."""
    plain = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").strip().lower()
    if plain in MISSING:
        return math.nan
    return (
        float(plain.translate(_TO_PYTHON[decimal])) if _NUMBER[decimal].fullmatch(plain) else None
    )


def is_value(cell: str) -> bool:
    """Whether the cell is a number, with either decimal mark."""
    return cell not in MISSING and any(number(cell, mark) is not None for mark in ".,")


def is_whole(cell: str) -> bool:
    return cell.lstrip("+-").isdecimal()


def is_clock(values: Sequence[float | None] | np.ndarray) -> bool:
    """Whether they rise in even steps, up to rounding."""
    steps = np.diff(np.asarray(values, float))
    return len(steps) > 3 and bool(steps.min() > 0 and np.ptp(steps) <= 0.05 * steps.mean())


def decimal_marks(cells: Iterable[str]) -> dict[str, int]:
    """For each decimal mark, how many cells are numbers with that mark only."""
    votes = {".": 0, ",": 0}
    for cell in cells:
        fitting = [mark for mark in votes if number(cell, mark) is not None]
        if len(fitting) == 1:
            votes[fitting[0]] += 1
    return votes
