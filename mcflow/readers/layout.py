"""Where the table is in a text file, and how it is written, judged from a sample of its lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from mcflow.arrays import Ints
from mcflow.errors import InputError
from mcflow.readers.cells import MISSING, decimal_marks, is_clock, is_value, is_whole, number
from mcflow.writers import unguard

SEPARATORS = "\t;,| "
_SAMPLED_CHARACTERS = 20_000
_UNIT = re.compile(r"[(\[].*[)\]]|a\.?u\.?|%|[mµu]?[sv]|hz|units?|-+", re.IGNORECASE)

Row = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    width: int
    start: int
    """The position of the first row of data among the lines."""
    header: int | None
    names: Row | None


def rows_of(lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip(" ") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def split(line: str, separator: str) -> Row:
    return [cell.strip() for cell in next(rows_of([line], separator), [""])] or [""]


def find_layout(
    lines: Sequence[str], line_numbers: Ints, *, header: bool | None, may_be_a_list: bool
) -> Layout:
    """`lines` has no empty ones. `may_be_a_list` reads `0,5` as one number, not as two."""
    plain = [line for line in lines[:: max(1, len(lines) // 1000)] if line[0] != "#"]
    sample = _spread(plain if re.search(r"\d", "".join(plain[1:])) else lines)
    separator = max(SEPARATORS, key=lambda mark: _fit(sample, mark, may_be_a_list))
    rows = [row for line in sample if any(map(is_value, row := split(line, separator)))]
    if not rows:
        raise InputError("it has no rows of numbers")
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    rows = [row for row in rows if len(row) == width]
    numeric = [j for j in range(width) if 2 * sum(is_value(row[j]) for row in rows) >= len(rows)]

    above: list[Row] = []
    for line in lines:
        row = split(line, separator)
        if _is_data(row, numeric or range(width), width):
            break
        above.append(row)
    others = [other for other in rows if other != row]
    position = None if header is False else _header_among(above, line_numbers, width, numeric)
    if position is None and (_is_numbering(row, others) if header is None else header):
        position = len(above)
        above.append(row)
    if len(above) == len(lines):
        raise InputError("it has no rows of numbers")
    names = None if position is None else _names(above[position], width, numeric)
    decimal = decimal_of([row[j] for row in rows for j in numeric])
    return Layout(separator, decimal, width, len(above), position, names)


def _spread(lines: Sequence[str]) -> Sequence[str]:
    """Lines spread over the file, so that a long preamble or a sorted column cannot mislead."""
    wanted = max(5, _SAMPLED_CHARACTERS // len(lines[len(lines) // 2]))
    return lines[:: max(1, len(lines) // wanted)]


def _fit(sample: Sequence[str], separator: str, may_be_a_list: bool) -> tuple[int, bool]:
    """The right separator leaves the most fractions whole. Ties go to the first that cuts."""
    if separator != " " and 2 * sum(separator in line for line in sample) < len(sample):
        return -1, False
    rows = [split(line, separator) for line in sample]
    values = [c for row in rows if may_be_a_list or len(row) > 1 for c in row if is_value(c)]
    return sum(not is_whole(cell) for cell in values), bool(values)


def _is_data(row: Row, numeric: Sequence[int], width: int) -> bool:
    """Most of its cells are numbers, so a row with one typing error is not taken for a title."""
    is_remark = row[0].startswith("#") and row[0] not in MISSING and not row[0].endswith("!")
    if is_remark and (len(row) != width or 0 in numeric):
        return False
    if width > 1 and all(_UNIT.fullmatch(cell) for cell in row if cell):
        return False
    if len(row) != width:
        return all(map(is_value, row)) and not all(map(is_whole, row))
    cells = [row[j] for j in numeric if row[j]]
    numbers = sum(cell in MISSING or _starts_as_number(cell) for cell in cells)
    return numbers == len(cells) > 0 or 2 * numbers >= len(numeric)


def _starts_as_number(cell: str) -> bool:
    return is_value(cell.strip("<>≤≥=~*%() ")) or cell.startswith("#")


def _is_numbering(row: Row, others: list[Row]) -> bool:
    """Whether a first row of numbers is a header: times, 0, 1, 2, or an atlas's codes."""
    has_corner = not is_value(row[0])
    codes = row[has_corner:]
    if others and any(is_clock([number(code, mark) for code in codes]) for mark in ".,"):
        return True
    if not others or not codes or not all(map(str.isdecimal, codes)):
        return False
    counts = [int(code) - int(codes[0]) for code in codes] == list(range(len(codes)))
    if counts and codes[0] in "01" and (len(codes) > 2 or not row[0]):
        return True
    wholes = [is_whole(cell) for other in others for cell in other[1:]]
    is_unlike_data = 4 * sum(wholes) < len(wholes) and len(set(codes)) == len(codes)
    return is_unlike_data and (len(codes) > 2 or codes == ["0", "1"])


def _names(row: Row, width: int, numeric: Sequence[int]) -> Row | None:
    """The row as one name for each column, if it has one for most columns of numbers."""
    if row[0] == "#" and len(row) > width:
        row = row[1:]
    elif (
        row[0].startswith("#") and not re.match(r"#\d", row[0]) and row[-1][:1] != "#"
    ):  # AFNI's "#1 #2" are names
        row = [row[0].lstrip("# "), *row[1:]]
    if len(row) == width - 1 and len(row) >= max(numeric, default=0):
        # Either R left out the corner above the row names, or the rows end with a separator.
        row = ["", *row] if width - 1 in numeric else [*row, ""]
    if len(row) < width or any(row[width:]):
        return None
    named = [bool(row[j]) for j in numeric if j or row[0] or len(numeric) == 1]
    if 2 * sum(named) <= len(named):
        return None
    return [unguard(name) for name in row[:width]]


def _header_among(
    above: list[Row], line_numbers: Ints, width: int, numeric: Sequence[int]
) -> int | None:
    """The row with the most distinct names, nearest the data: not a title, groups or units."""
    distinct = {
        position: len({names[j] for j in numeric if names[j] and not _UNIT.fullmatch(names[j])})
        for position, row in enumerate(above)
        if (names := _names(row, width, numeric))
    }
    best = max(reversed(distinct), key=distinct.__getitem__, default=None)
    if best and width > 1 and distinct.get(best - 1) == distinct[best]:
        first, second = line_numbers[best - 1 : best + 1]
        if second == first + 1 and len(above[best - 1]) == width and above[best - 1][0][:1] != "#":
            raise InputError(
                f"line {first} and line {second} could each be the header, since neither has "
                "numbers; remove one, or put an empty line between a title and the header"
            )
    return best


def decimal_of(cells: list[str]) -> str:
    votes = decimal_marks(cells)
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    for cell in cells:
        if "," in cell and is_value(cell):
            raise InputError(
                f"'{cell}' may have a decimal comma or a thousands comma; "
                "save the numbers without thousands separators, or with other than three decimals"
            )
    return "."
