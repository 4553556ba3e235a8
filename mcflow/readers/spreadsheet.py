"""CSV in which users' text stays text: a spreadsheet would run `=A1` as a formula."""

import re
from typing import Any

import pandas as pd

_FORMULA = r"(?='*\s*[=+\-@])"
_UNGUARDED = re.compile(f"^{_FORMULA}")
_GUARD = re.compile(f"^'{_FORMULA}")


def _guard(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\r", " ")  # the csv module would not quote it, and it would start a row
    return f"'{cell}" if _UNGUARDED.match(cell) else cell


def unguard(name: str) -> str:
    """A name as it was before `to_csv` wrote it."""
    return _GUARD.sub("", name)


def to_csv(frame: pd.DataFrame) -> str:
    """The columns, without the index. Text that looks like a formula gets a leading apostrophe."""
    guarded = frame.rename(columns=_guard)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            guarded.isetitem(position, frame.iloc[:, position].map(_guard).array)
    return guarded.to_csv(index=False, lineterminator="\n")
