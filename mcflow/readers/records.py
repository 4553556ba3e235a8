"""A small table of words and numbers with a header, such as participants or an atlas."""

import io
from collections import Counter

import numpy as np
import pandas as pd

from mcflow.errors import InputError, unknown
from mcflow.inputs.paths import checked_path
from mcflow.readers.cells import MISSING, is_value, number
from mcflow.readers.layout import SEPARATORS, decimal_of, split
from mcflow.readers.lines import Lines, opened, sheet_as_text, stretches
from mcflow.readers.table import File, naming
from mcflow.writers import unguard

_LIMIT = 2**24


def read_records(path: File, encoding: str | None = None) -> pd.DataFrame:
    """Cells as they were typed, or NaN where they are missing; the index holds their lines."""
    source = checked_path(path)
    with naming(path):
        with opened(source, _LIMIT) as file:
            is_sheet = source.suffix.lower() == ".xlsx"
            text = sheet_as_text(file) if is_sheet else io.TextIOWrapper(file, encoding or "utf-8")
            lines = next(stretches(text, _LIMIT + 1, _LIMIT), Lines.of([], np.zeros(0, int)))
            separator = max(SEPARATORS, key=lambda mark: _fit(lines[:1000], mark))
            rows = {
                at: split(line, separator) for at, line in zip(lines.numbers, lines, strict=True)
            }
        width = max(map(_filled, rows.values()), default=0)
        # Titles and remarks are narrower than the header.
        top = next((at for at, row in rows.items() if _filled(row) == width), None)
        body = {at: row for at, row in rows.items() if top and at > top and row[0][:1] != "#"}
        if top is None or not body:
            raise InputError("it has no rows below a header")
        for at, row in body.items():
            if len(row) < width:
                raise InputError(f"line {at} has {len(row)} cell(s) where the header has {width}")
        names = [unguard(name).lstrip("# ") for name in rows[top][:width]]
        if sum(map(is_value, names)) * 2 >= width:
            raise InputError(
                f"line {top} should name the columns, or has more cells than the header"
            )
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"two columns are called '{repeated[0]}'")
    cells = [
        [None if cell in MISSING else unguard(cell) for cell in row[:width]]
        for row in body.values()
    ]
    return pd.DataFrame(cells, pd.Index(body, name="line"), names)


def _fit(lines: list[str], separator: str) -> bool:
    """Whether it cuts most lines into as many cells. Ties go to the first."""
    width, count = Counter(len(split(line, separator)) for line in lines or [""]).most_common(1)[0]
    return width > 1 and 2 * count > len(lines)


def _filled(row: list[str]) -> int:
    return max((place + 1 for place, cell in enumerate(row) if cell), default=0)


def column_named(table: pd.DataFrame, *names: str) -> str | None:
    """The first of these that the table has, in any letter case."""
    folded = {str(column).casefold(): column for column in reversed(table.columns)}
    return next(
        (
            name if name in table else folded[name.casefold()]
            for name in names
            if name.casefold() in folded
        ),
        None,
    )


def column(table: pd.DataFrame, name: str) -> pd.Series:
    """As numbers, if most of its cells are."""
    if (found := column_named(table, name)) is None:
        raise unknown("column", name, map(str, table.columns))
    cells = table[found]
    typed = [cell for cell in cells.dropna() if isinstance(cell, str)]
    if 2 * sum(map(is_value, typed)) <= len(typed):
        return cells
    mark = decimal_of(typed)
    for line, cell in cells.dropna().items():
        if number(str(cell), mark) is None:
            raise InputError(f"line {line}, column '{found}': {cell!r:.60} is not a number")
    return cells.map(lambda cell: number(str(cell), mark), na_action="ignore").astype(float)
