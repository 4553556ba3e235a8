"""Tables as files, in which users' text stays text: a spreadsheet would run `=A1` as a formula."""

import csv
import io
import re
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from mcflow.errors import InputError
from mcflow.inputs.paths import open_bytes

MOST_SHEET_ROWS = 2**20 - 1
_FORMULA = r"(?='*\s*(?:[=@]|[+-](?![\d.,]*(?:[eE][+-]?\d+)?(?:[Ii]nf|nan|-)?(?:\0|$))))"
_UNGUARDED, _GUARD = re.compile(f"^{_FORMULA}"), re.compile(f"^'{_FORMULA}")
_ANY_UNGUARDED = re.compile(f"\0{_FORMULA}")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def _guard(cell: str, as_typed: bool) -> str:
    cell = cell.replace("\r", " ")  # the csv module would not quote it, and it would start a row
    return f"'{cell}" if _UNGUARDED.match(cell) and not (as_typed and cell[0] == "'") else cell


def unguard(name: str) -> str:
    """A name as it was before `to_csv` wrote it."""
    return _GUARD.sub("", name)


def for_xml(cell: Any) -> Any:
    """XML has no way to hold a control character, so it is spelt out."""
    return (
        _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], cell) if isinstance(cell, str) else cell
    )


def to_csv(
    frame: pd.DataFrame, separator: str = ",", header: bool = True, as_typed: bool = False
) -> str:
    """The columns, without the index. Text that looks like a formula gets a leading apostrophe,
    unless it is `as_typed` in a file and has one already."""
    columns, is_plain = [], frame.shape[1] > 1
    for name, values in frame.items():
        cells = [str(name)] * header + _as_text(values)
        joined = "\0" + "\0".join(cells)
        if "\r" in joined or _ANY_UNGUARDED.search(joined):
            cells = [_guard(cell, as_typed) for cell in cells]
        is_plain &= not any(mark in joined for mark in (separator, '"', "\n"))
        columns.append(cells)
    if is_plain:  # several times faster
        return "\n".join([*map(separator.join, zip(*columns, strict=True)), ""])
    writer = csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n")
    writer.writerows(zip(*columns, strict=True))
    return text.getvalue()


def _as_text(values: pd.Series) -> list[str]:
    cells = values.tolist()
    if (
        values.dtype.kind == "O"
        and pd.api.types.infer_dtype(values.to_numpy(), skipna=False) == "string"
    ):
        return cells
    return ["" if cell is None or cell is pd.NA or cell != cell else str(cell) for cell in cells]


def write_table(parts: Iterable[pd.DataFrame], path: Path | None, as_typed: bool = False) -> None:
    """Consecutive rows, in the form that the name says; with no path, as CSV on stdout."""
    suffixes = [suffix.lower() for suffix in path.suffixes] if path else []
    if path and suffixes[-1:] == [".xlsx"]:
        _write_workbook(_typed(pd.concat(parts)), path)
    elif path and suffixes[-1:] == [".parquet"]:
        table = _typed(pd.concat(parts))
        if table.columns.has_duplicates:
            raise InputError(f"{path}: Parquet cannot hold two columns of one name")
        table.to_parquet(path, index=False)
    elif suffixes[-1:] in ([".xls"], [".ods"], [".json"], [".npy"], [".zip"], [".bgz"]):
        raise InputError(f"{path}: a table is written as .csv, .tsv, .xlsx or .parquet")
    else:
        separator = "\t" if {".tsv", ".tab"} & {*suffixes[-2:]} else ","
        with open_bytes(path, "w") if path else nullcontext(sys.stdout.buffer) as file:
            for place, part in enumerate(parts):
                file.write(to_csv(part, separator, not place, as_typed).encode())


def _typed(table: pd.DataFrame) -> pd.DataFrame:
    """Text becomes numbers where that loses nothing: not 007, 1e-400, or 250.1 beside 250.10."""
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            cells = table.iloc[:, position].fillna("").astype(str)
            numbers = pd.to_numeric(cells, errors="coerce")
            is_empty = cells.isin(["", "NA"])
            is_lost = numbers.isna() | cells.str.match(r"-?0\d|\d{16}|.*[eE]-(?:[3-9]\d\d|\d{4})")
            is_sound = (is_empty | ~is_lost).all() and numbers.nunique() == cells[
                ~is_empty
            ].nunique()
            table.isetitem(position, (numbers if is_sound else cells).array)
    return table


def _write_workbook(table: pd.DataFrame, path: Path) -> None:
    if len(table) > MOST_SHEET_ROWS or table.shape[1] > 2**14:
        raise InputError(f"{path}: a sheet holds {MOST_SHEET_ROWS:,} rows of {2**14:,} columns")
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        table.map(for_xml).rename(columns=for_xml).to_excel(book, index=False)
        for cell in (cell for row in book.book.active for cell in row if cell.data_type in "fe"):
            cell.data_type = "s"
