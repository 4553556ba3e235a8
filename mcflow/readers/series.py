"""A recording: one series for each region."""

import logging
import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from mcflow.arrays import Floats
from mcflow.errors import InputError, unknown
from mcflow.readers.cells import is_clock
from mcflow.readers.table import File, Table, naming, read_table

log = logging.getLogger(__name__)

# What the labels along an axis say that it is. R and pandas number both axes alike.
_NO_MEANING = re.compile(r"(v|x|var|col|column|row|unnamed:)?[ _.]?\d*", re.IGNORECASE)
_TIME = re.compile(
    r"(t|tp|tr|time|time.?point|vol|volume|frame|scan|sample|obs)[ _.=-]?[\d.,]+ ?m?s?"
    r"|\d+[.,]\d+|[\d.,]+ ?m?s|\d+[-/:.]\d\d?[-/:.\d TZ+]*",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"(time|timestamp|time.?point|index|frame|volume|seconds?)([ _(\[].*)?", re.I)


def read_series(
    path: File,
    *,
    regions_in: str | None = None,
    drop: Iterable[str] = (),
    header: bool | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Time points by regions, with the regions' names, or "1", "2", ...; a missing cell is NaN.

    `regions_in` is "columns" or "rows"; it and `header` are found from the file unless given.
    """
    if regions_in not in (None, "columns", "rows"):
        raise unknown("regions_in", regions_in, ["columns", "rows"])
    drop = [drop] if isinstance(drop, str) else list(drop)
    with naming(path):
        table = read_table(path, header=header, encoding=encoding)
        texts = [column for column in range(table.width) if table.is_text(column)]
        row_names = table.labels(texts[0]) if texts else None
        dropped = {table.find(name) for name in drop if table.names and name in table.names}
        columns = sorted(set(range(table.width)) - set(texts) - dropped)
        if columns and _numbers_the_rows(table, columns[0]):
            texts.append(columns.pop(0))
            row_names = row_names or table.labels(texts[-1])
        values = table.numbers(columns)
        if min(values.shape) < 2:
            raise InputError(f"it has {len(values)} row(s) and {len(columns)} column(s) of numbers")
        names = [table.name(j) for j in columns] if table.names else None
        reason = "as asked"
        if regions_in is None:
            regions_in, reason = _orientation(values, names, row_names)
        if regions_in == "rows":
            values, names = values.T, row_names
        frame = pd.DataFrame(values, columns=names or [str(j + 1) for j in range(values.shape[1])])
        frame = _without(frame, [name for name in drop if name not in map(table.name, dropped)])
    log.info(
        "%s: %d time points of %d regions, with regions in %s (%s)",
        *(path, *frame.shape, regions_in, reason),
    )
    if texts:
        log.info("%s: labels, not data, in column %s", path, ", ".join(map(table.name, texts)))
    frame.attrs = {"file": str(path), "regions_in": regions_in}
    return frame


def _without(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    folded = frame.columns.str.casefold().str.lstrip("#")
    is_dropped = np.zeros(len(folded), bool)
    for name in names:
        matches = frame.columns == name if name in frame else folded == name.casefold()
        if not matches.any():
            raise unknown("region", name, frame.columns)
        is_dropped |= matches
    return frame.loc[:, ~is_dropped]


def _numbers_the_rows(table: Table, column: int) -> bool:
    """Whether the first column of numbers is an index or a clock: it rises in even steps."""
    if table.names and column == 0 and not table.names[0]:
        return True
    values = table.numbers([column])[:, 0]
    is_named_so = _CLOCK.fullmatch(table.name(column)) is not None
    return is_clock(values) or (is_named_so and bool((np.diff(values) > 0).all()))


def _meaning(labels: Sequence[str] | None) -> int:
    """1 for names of regions, -1 for times, 0 for labels that could be either."""
    if not labels or all(map(_NO_MEANING.fullmatch, labels)):
        return 0
    if all(_TIME.fullmatch(label) or label.isdecimal() for label in labels):
        return -1
    return int(2 * len(set(labels)) > len(labels))  # a repeated label is a condition or a file


def _orientation(
    values: Floats, names: Sequence[str] | None, row_names: Sequence[str] | None
) -> tuple[str, str]:
    """Where the regions are, and how that is known."""
    if vote := _meaning(names) - _meaning(row_names):
        return "columns" if vote > 0 else "rows", "by the labels"
    rows, columns = values.shape
    # Time is mostly the longer side, and the smoother. Where the two disagree, we ask.
    lead = _smoothness(values) - _smoothness(values.T) if min(rows, columns) >= 40 else 0
    if rows >= columns and (lead > -0.25 or rows >= 5 * columns):
        return "columns", "time is the longer side"
    if columns >= 2 * rows and lead < 0.25:
        return "rows", "time is the longer side"
    raise InputError(
        f"cannot tell whether its {rows} rows or its {columns} columns are the regions; "
        "give --regions-in rows or --regions-in columns"
    )


def _smoothness(values: Floats) -> float:
    """The correlation of each row with the next, once rows and columns are centred."""
    values = np.nan_to_num(values)
    values = values - values.mean(axis=0) - values.mean(axis=1, keepdims=True) + values.mean()
    return float((values[1:] * values[:-1]).sum() / ((values**2).sum() or 1))
