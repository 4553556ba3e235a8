"""The one reader: from a file to cells that know their line, and are kept as they were typed."""

import csv
import io
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, repeat
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from mcflow.arrays import Floats
from mcflow.errors import InputError, unknown
from mcflow.inputs.paths import checked_path
from mcflow.readers.arrays import holds_arrays, read_arrays
from mcflow.readers.cells import MISSING, is_value, is_whole, number
from mcflow.readers.layout import Layout, find_layout, rows_of, split
from mcflow.readers.lines import MAX_BYTES, Lines, opened, sheet_as_text, stretches
from mcflow.writers import unguard

MAX_LIST_BYTES, STRETCH = 2**32, 2**24
_TOTAL = re.compile(r"(grand )?totals?|sum|mean|average", re.IGNORECASE)

File = str | PathLike[str]
Part = Callable[[Sequence[int], bool], pd.DataFrame]
"""Some columns of consecutive rows, by line and position: as text, or as numbers where they are."""
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Table:
    parts: list[Part]
    width: int
    names: list[str] | None = None
    decimal: str = "."

    @cached_property
    def head(self) -> pd.DataFrame:
        """The first part, which is all of a recording or a matrix."""
        return self.parts[0](range(self.width), False)

    @cached_property
    def _kinds(self) -> list[str]:
        return [dtype.kind for dtype in self.head.dtypes]

    def name(self, column: int) -> str:
        """A column with no name is called by its position, from 1."""
        return (self.names[column] if self.names else "") or str(column + 1)

    def find(self, name: str) -> int:
        """The position of a column, by its name in any letter case."""
        names = [self.name(column) for column in range(self.width)]
        if name.casefold() not in (folded := [known.casefold() for known in names]):
            raise unknown("column", name, names)
        return names.index(name) if name in names else folded.index(name.casefold())

    def is_text(self, column: int) -> bool:
        """Whether it holds words. A column of numbers with a few words in it is faulty instead."""
        if self._kinds[column] in "fiu":
            return False
        filled = [
            text
            for cell in self.head[column].dropna()[:200]
            if (text := str(cell).strip()) not in MISSING
        ]
        values = [cell for cell in filled if is_value(cell.lstrip("<>≤≥= "))]
        return max(2 * len(values), 10 * sum(not is_whole(v) for v in values)) < len(filled)

    def texts(self, column: int) -> pd.Series:
        cells = pd.concat(part([column], True)[column] for part in self.parts).str.strip()
        return cells.map(unguard) if cells.str.startswith("'").any() else cells

    def labels(self, column: int) -> list[str]:
        return self.texts(column).tolist()

    def numbers(self, columns: Sequence[int], read: Callable = number) -> Floats:
        """The values of these columns, with NaN for missing cells."""
        found: list[Floats] = []
        for place, part in enumerate(self.parts):
            chosen: Any = part(columns, False) if place else self.head[list(columns)]
            for column in compress(list(chosen), [t.kind not in "fiu" for t in chosen.dtypes]):
                cells = part([column], True)[column].tolist()
                chosen[column] = values = list(map(read, cells, repeat(self.decimal)))
                for row in [values.index(None)] if None in values else ():
                    mark = f" with '{self.decimal}' as its decimal mark" * is_value(cells[row])
                    what = f"{cells[row]!r:.60} is not a number{mark}"
                    raise self.fault(sum(map(len, found)) + row, column, what)
            found.append(chosen.to_numpy(float, na_value=np.nan))
        every = np.concatenate(found)
        for row, position in np.argwhere(np.isinf(every))[:1] if np.isinf(every).any() else ():
            raise self.fault(row, columns[position], f"{every[row, position]} is not finite")
        return every

    def fault(self, row: int, column: int, what: str) -> InputError:
        line = np.concatenate([part([column], True).index for part in self.parts])[row]
        return InputError(f"{self.head.index.name} {line}, column '{self.name(column)}': {what}")


@contextmanager
def naming(path: File) -> Iterator[None]:
    """Put the file's name in front of whatever is refused."""
    try:
        yield
    except (InputError, pa.ArrowInvalid) as error:
        raise InputError(f"{path}: {error}") from None


def read_table(
    path: File,
    *,
    header: bool | None = None,
    encoding: str | None = None,
    is_list: bool = False,
    variable: str | None = None,
    subject: int | None = None,
    relaid: Callable[[Lines], Lines] = lambda lines: lines,
) -> Table:
    """`relaid` makes a table of the first lines, where they are laid out as something else.
    `variable` picks an array from a file of several, and `subject` a table from a stack."""
    source, limit = checked_path(path), MAX_LIST_BYTES if is_list else MAX_BYTES
    if holds_arrays(source):
        tables = read_arrays(source, variable, limit)
        if subject is None and len(tables) > 1:
            raise InputError(f"it holds a stack of {len(tables)} tables, where one is expected")
        return of_frame(pd.DataFrame(tables[subject or 0].astype(float)), None)
    suffixes = {suffix.lower() for suffix in source.suffixes[-2:]}
    with opened(source, limit) as file:
        if ".parquet" in suffixes:
            frame = pd.read_parquet(file)
            frame = frame.reset_index(drop=isinstance(frame.index, pd.RangeIndex))
            return of_frame(frame, list(map(str, frame.columns)))
        is_sheet = ".xlsx" in suffixes
        text = sheet_as_text(file) if is_sheet else io.TextIOWrapper(file, encoding or "utf-8")
        rest = stretches(text, STRETCH if is_list else limit, limit)
        if (first := next(rest, None)) is None:
            raise InputError("the file is empty")
        lines = relaid(first)
        layout = find_layout(lines, lines.numbers, header=header, may_be_a_list=is_list)
        if skipped := [n for n in range(layout.start) if n != layout.header]:
            top = f"line {lines.numbers[skipped[0]]}: {lines[skipped[0]]!r:.60}"
            log.info("%s: skipped %d line(s) above the data, from %s", path, len(skipped), top)
        body = chain([lines.after(layout.start)], rest)
        is_column = is_list and layout.width == 1 and lines is first
        parts = [_part(stretch, layout) for stretch in (_with_gaps(body) if is_column else body)]
    width, names = layout.width, layout.names
    while width > 1 and not (names and names[width - 1]):
        if any(cell.strip() for part in parts for cell in part([width - 1], True)[width - 1]):
            break
        width -= 1  # every row ends with a separator
    table = Table(parts, width, names and names[:width], layout.decimal)
    if len(parts) == 1 and _TOTAL.fullmatch(split(lines[-1], layout.separator)[0]):
        _check_no_total(table)
    return table


def of_frame(frame: pd.DataFrame, names: list[str] | None) -> Table:
    if not frame.size:
        raise InputError("it has no rows of numbers")
    frame = frame.set_axis(range(frame.shape[1]), axis=1)
    frame.index = pd.RangeIndex(1, len(frame) + 1, name="row")

    def part(rows: pd.DataFrame) -> Part:
        return lambda columns, as_text: (
            rows[list(columns)].astype(str).fillna("") if as_text else rows[list(columns)]
        )

    starts = range(0, len(frame), 2**20)
    return Table([part(frame.iloc[at : at + 2**20]) for at in starts], frame.shape[1], names)


def _check_no_total(table: Table) -> None:
    """A last row that is called a total or a mean, and is one, may be data all the same."""
    values = table.head.select_dtypes("number").dropna(axis=1, how="all").to_numpy(float)
    sums, is_given = np.nansum(values[:-1], axis=0), ~np.isnan(values[-1])
    for summary in (sums, sums / max(len(values) - 1, 1)) if is_given.any() else ():
        if np.allclose(values[-1, is_given], summary[is_given], rtol=1e-3, atol=0):
            what = "this row sums up the others; remove it, or rename it if it is data"
            raise table.fault(len(values) - 1, 0, what)


def _with_gaps(body: Iterator[Lines]) -> Iterator[Lines]:
    """In a single column, an empty line is an empty cell."""
    last = None
    for lines in body:
        yield lines.with_gaps(last + 1 if last else lines.numbers[0])
        last = lines.numbers[-1]


def _part(lines: Lines, layout: Layout) -> Part:
    plain, mark = _plainly_parted(lines, layout.separator)
    widths = plain.tally(mark) + 1
    is_row = (widths == layout.width) | ~lines.starts_with("#")
    for row in np.flatnonzero((widths != layout.width) & is_row)[:1]:
        raise InputError(
            f"line {lines.numbers[row]} has {widths[row]} cell(s) where other rows have "
            f"{layout.width}: {lines[row]!r:.60}"
        )
    plain = plain.only(is_row)
    content, index = plain.content, pd.Index(plain.numbers, name="line", copy=False)
    names = list(map(str, range(layout.width)))
    reading = arrow_csv.ReadOptions(
        column_names=names, block_size=len(content) + 1, use_threads=False
    )
    parsing = arrow_csv.ParseOptions(delimiter=mark, quote_char=False, ignore_empty_lines=False)

    def part(columns: Sequence[int], as_text: bool) -> pd.DataFrame:
        chosen = [names[column] for column in columns]
        if not (content and chosen):
            return pd.DataFrame("", index, list(columns), "str")
        converting = arrow_csv.ConvertOptions(
            include_columns=chosen,
            column_types=dict.fromkeys(chosen, pa.string()) if as_text else None,
            null_values=list(MISSING),
            strings_can_be_null=not as_text,
            true_values=[],
            false_values=[],
            decimal_point=layout.decimal,
        )
        cells = arrow_csv.read_csv(pa.py_buffer(content), reading, parsing, converting)
        frame = pa.table(list(map(_number_or_text, cells.columns)), chosen).to_pandas()
        frame.index, frame.columns = index, pd.Index(columns)
        return frame

    return part


def _plainly_parted(lines: Lines, separator: str) -> tuple[Lines, str]:
    """The same cells with no quotation marks, and the one character that is between them."""
    if b'"' not in lines.content:
        return lines.single_spaced() if separator == " " else lines, separator
    mark = next((chr(code) for code in range(31, 13, -1) if code not in lines.content), "\x01")
    rows = [mark.join(row).replace("\r", " ") for row in rows_of(lines, separator)]
    if len(rows) != len(lines):
        raise csv.Error("a quotation mark does not close")
    return Lines.of(rows, lines.numbers), mark


def _number_or_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if cells.type in (pa.int64(), pa.float64(), pa.null()):
        return cells.cast(pa.float64()) if cells.type == pa.null() else cells
    return pc.ascii_ltrim(cells.cast(pa.string()), " ")


def read_numbers(path: File, encoding: str | None = None, skip_text: bool = False) -> pd.DataFrame:
    """Columns of numbers as they stand, with NaN for missing cells."""
    table = read_table(path, encoding=encoding)
    # R and pandas write the rows' numbers under an empty name.
    places = [j for j in range(table.width) if not table.names or table.names[j]]
    places = [j for j in places if not (skip_text and table.is_text(j))]
    return pd.DataFrame(table.numbers(places), columns=list(map(table.name, places)))
