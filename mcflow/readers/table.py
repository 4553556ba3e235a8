"""The one reader: from a file to cells that know their line."""

import csv
import io
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from mcflow.arrays import Floats
from mcflow.errors import InputError, unknown
from mcflow.readers.cells import MISSING, is_value, is_whole, number
from mcflow.readers.layout import Layout, find_layout, split
from mcflow.readers.lines import filled_lines, read_content
from mcflow.readers.spreadsheet import unguard

_TOTAL = re.compile(r"(grand )?totals?|sum|mean|average", re.IGNORECASE)

File = str | PathLike[str]
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Table:
    cells: pd.DataFrame
    """Indexed by line number and column position. A column is numbers, or text yet to be read."""
    names: list[str] | None = None
    decimal: str = "."

    @property
    def width(self) -> int:
        return self.cells.shape[1]

    def name(self, column: int) -> str:
        """A column with no name is called by its position, from 1."""
        return (self.names[column] if self.names else "") or str(column + 1)

    def find(self, name: str) -> int:
        """The position of a column, by its name in any letter case."""
        names = [self.name(column) for column in range(self.width)]
        folded = [known.casefold() for known in names]
        if name in names:
            return names.index(name)
        if name.casefold() in folded:
            return folded.index(name.casefold())
        raise unknown("column", name, names)

    def is_text(self, column: int) -> bool:
        """Whether it holds words. A column of numbers with a few words in it is faulty instead."""
        cells = self.cells[column]
        if cells.dtype.kind != "O":
            return False
        filled = [cell for cell in map(str.strip, cells.dropna()[:200]) if cell not in MISSING]
        values = list(filter(is_value, filled))
        return 2 * len(values) < len(filled) and 10 * sum(not is_whole(v) for v in values) < len(
            filled
        )

    def labels(self, column: int) -> list[str]:
        cells = self.cells[column].fillna("").astype(str).tolist()
        return [unguard(cell.strip()) for cell in cells]

    def numbers(self, columns: Sequence[int]) -> Floats:
        """The values of these columns, with NaN for missing cells."""
        chosen = self.cells[list(columns)]
        for column, dtype in zip(columns, chosen.dtypes, strict=True):
            if dtype.kind == "O":
                chosen[column] = self._parse(column)
        values = chosen.to_numpy(float)
        for row, position in np.argwhere(np.isinf(values))[:1]:
            raise self.fault(row, columns[position], f"{values[row, position]} is not finite")
        return values

    def fault(self, row: int, column: int, what: str) -> InputError:
        place = f"{self.cells.index.name} {self.cells.index[row]}"
        return InputError(f"{place}, column '{self.name(column)}': {what}")

    def _parse(self, column: int) -> list[float | None]:
        cells = self.cells[column].fillna("").tolist()
        values = [number(cell, self.decimal) for cell in cells]
        if None in values:
            row = values.index(None)
            mark = f" with '{self.decimal}' as its decimal mark" if is_value(cells[row]) else ""
            raise self.fault(row, column, f"{cells[row]!r:.60} is not a number{mark}")
        return values


@contextmanager
def naming(path: File) -> Iterator[None]:
    """Put the file's name in front of whatever is refused."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_table(path: File, *, header: bool | None = None, may_be_a_list: bool = False) -> Table:
    content = read_content(Path(path))
    if content.startswith(np.lib.format.MAGIC_PREFIX):
        return _from_npy(content)
    lines, line_numbers = filled_lines(content)
    try:
        layout = find_layout(lines, line_numbers, header=header, may_be_a_list=may_be_a_list)
        cells = _cells(lines[layout.start :], line_numbers[layout.start :], layout)
    except csv.Error as error:
        raise InputError(f"it is not a table: {error}") from None
    skipped = [n for n in range(layout.start) if n != layout.header]
    if skipped:
        first = f"line {line_numbers[skipped[0]]}: {lines[skipped[0]]!r:.60}"
        log.info("%s: skipped %d line(s) above the data, from %s", path, len(skipped), first)
    width, first_row = layout.width, split(lines[layout.start], layout.separator)
    while not (first_row[width - 1] or (layout.names and layout.names[width - 1])):
        if cells[width - 1].notna().any():
            break
        width -= 1  # every row ends with a separator
    table = Table(cells.iloc[:, :width], layout.names and layout.names[:width], layout.decimal)
    return _without_totals(table, path)


def _without_totals(table: Table, path: File) -> Table:
    """A last row that is called a total or a mean, and is one, is no data."""
    first = table.cells.iloc[-1, 0]
    if len(table.cells) < 3 or not _TOTAL.fullmatch(str(first).strip()):
        return table
    values = table.cells.select_dtypes("number").to_numpy()
    is_given = ~np.isnan(values[-1])
    for summary in (
        np.nansum(values[:-1], axis=0),
        np.nansum(values[:-1], axis=0) / (len(values) - 1),
    ):
        if values.size and np.allclose(values[-1, is_given], summary[is_given], rtol=1e-3):
            log.info("%s: skipped the row '%s' on line %d", path, first, table.cells.index[-1])
            return replace(table, cells=table.cells.iloc[:-1])
    return table


def _from_npy(content: bytes) -> Table:
    try:
        array = np.load(io.BytesIO(content), allow_pickle=False)
    except (ValueError, MemoryError) as error:
        raise InputError(f"cannot read the array: {error}") from None
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiu" or not array.size:
        raise InputError(f"expected a table of real numbers, not {array.dtype} {array.shape}")
    return Table(pd.DataFrame(array.astype(float), pd.RangeIndex(1, len(array) + 1, name="row")))


def _cells(lines: list[str], line_numbers: np.ndarray, layout: Layout) -> pd.DataFrame:
    def check_widths(rows: Sequence[int] | np.ndarray) -> None:
        for row in rows:
            cells = split(lines[row], layout.separator)
            if len(cells) != layout.width:
                raise InputError(
                    f"line {line_numbers[row]} has {len(cells)} cell(s) where other rows have "
                    f"{layout.width}: {lines[row]!r:.60}"
                )

    body = "\n".join(lines)
    if "\n#" in body:
        kept = [
            n
            for n, line in enumerate(lines)
            if line[0] != "#" or len(split(line, layout.separator)) == layout.width
        ]
        lines, line_numbers = [lines[n] for n in kept], line_numbers[kept]
        body = "\n".join(lines)
    check_widths([0])
    # Row names stay as typed, be they "007" or "NA".
    first = split(lines[0], layout.separator)[0]
    is_named = layout.width > 1 and (is_whole(first) or not is_value(first))
    try:
        cells = pd.read_csv(
            io.BytesIO(body.encode()),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal=layout.decimal,
            header=None,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=list(MISSING),
            converters={0: str} if is_named else None,
            low_memory=False,
        )
    except pd.errors.ParserError:
        cells = pd.DataFrame()
    if cells.shape != (len(lines), layout.width):
        check_widths(range(len(lines)))
        raise InputError("it is not a table")
    check_widths(np.flatnonzero(cells[layout.width - 1].isna()))  # pandas pads a short row
    for column, dtype in enumerate(cells.dtypes):
        if dtype in (object, bool):  # pandas made flags of "true", or huge integers
            cells[column] = cells[column].map(str, na_action="ignore")
    if is_named and len(gaps := np.flatnonzero(cells[0].isna())):
        cells[0] = cells[0].astype(object)
        cells.iloc[gaps, 0] = [split(lines[row], layout.separator)[0] for row in gaps]
    return cells.set_axis(pd.Index(line_numbers, name="line"))
