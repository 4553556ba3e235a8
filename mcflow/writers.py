"""Tables as files, in which users' text stays text: a spreadsheet would run `=A1` as a formula."""

import re
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mcflow.errors import InputError
from mcflow.inputs.paths import open_bytes

MOST_SHEET_ROWS = 2**20 - 1
_SIGNED = r"[\d.,]*(?:[eE][+-]?\d+)?(?:[Ii]nf|nan|-)?$"
_FORMULA = rf"(?='*\s*(?:[=@]|[+-](?!{_SIGNED})))"
_UNGUARDED, _GUARD = re.compile(f"^{_FORMULA}"), re.compile(f"^'{_FORMULA}")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def _guard(cell: str, as_typed: bool) -> str:
    cell = cell.replace("\r", " ")  # a reader would take it for the end of a row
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
    """A table as CSV, in which text that looks like a formula gets a leading apostrophe.

    Args:
        frame: Its columns are written, and not its index.
        separator: Between cells.
        header: Whether to write the columns' names.
        as_typed: The cells are from a file, so one that has the apostrophe gets no second one.

    Example:
        >>> from mcflow.readers import to_csv
        >>> to_csv(pd.DataFrame({"gene": ["=A1"], "p": [0.5]})).split()
        ['gene,p', "'=A1,0.5"]
    """
    return _csv(frame, separator, header, as_typed).decode()


def _csv(frame: pd.DataFrame, separator: str, header: bool, as_typed: bool) -> bytes:
    def cells(values: pd.Series) -> pa.Array:
        if values.dtype in (bool, int, float):
            text = _of_numbers(pa.array(values))
        else:
            text = _quoted(_guarded(_as_text(values), as_typed), separator)
        return text if frame.shape[1] > 1 else pc.replace_substring_regex(text, "^$", '""')

    top = separator.join(cells(pd.Series(map(str, frame.columns), dtype="str")).to_pylist())
    rows = pc.binary_join_element_wise(*(cells(values) for _, values in frame.items()), separator)
    return f"{top}\n".encode() * header + _bytes_of(pc.binary_join_element_wise(rows, "", "\n"))


def _of_numbers(values: pa.Array) -> pa.Array:
    if pa.types.is_boolean(values.type):
        return pc.if_else(values, "True", "False")
    text = values.cast("string")
    if pa.types.is_floating(values.type):  # a whole one must read back as a float
        is_whole = pc.utf8_is_decimal(pc.utf8_ltrim(text, "-"))
        text = pc.binary_join_element_wise(text, pc.if_else(is_whole, ".0", ""), "")
    return text.fill_null("")


def _as_text(values: pd.Series) -> pa.Array:
    text = pa.array(values.astype(object).astype("str") if values.dtype != "str" else values)
    text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    return text.cast("string").fill_null("")


def _guarded(text: pa.Array, as_typed: bool) -> pa.Array:
    """Arrow's patterns cannot look ahead, so they only find the cells that Python must judge."""
    is_odd = pc.invert(pc.ascii_is_alnum(pc.utf8_slice_codeunits(text, 0, 1)))
    is_number = pc.match_substring_regex(text.filter(is_odd), f"^([+-]{_SIGNED}|$)")
    is_odd = pc.replace_with_mask(is_odd, is_odd, pc.invert(is_number))
    if b"\r" in _bytes_of(text):
        is_odd = pc.or_(is_odd, pc.match_substring(text, "\r"))
    guarded = [_guard(cell, as_typed) for cell in text.filter(is_odd).to_pylist()]
    return pc.replace_with_mask(text, is_odd, pa.array(guarded, "string")) if guarded else text


def _quoted(text: pa.Array, separator: str) -> pa.Array:
    marks, content = f'{separator}"\n', _bytes_of(text)
    if not any(mark in content for mark in marks.encode()):
        return text
    within = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, f"[{marks}]"), within, text)


def _bytes_of(text: pa.Array) -> bytes:
    """All the cells, end to end."""
    whole = pa.ListArray.from_arrays([0, len(text)], text)
    return pc.binary_join(whole, "")[0].as_buffer().to_pybytes()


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
                file.write(_csv(part, separator, not place, as_typed))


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
