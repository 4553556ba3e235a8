"""A recording: one series for each region."""

import logging
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mcflow.arrays import Floats
from mcflow.errors import InputError, unknown
from mcflow.readers.cells import is_clock
from mcflow.readers.table import File, Table, naming, read_table

log = logging.getLogger(__name__)

_SAMPLED_FILES = 6
_FINEST_ATLAS = 1100

# What the labels along an axis say that it is. R and pandas number both axes alike.
_NO_MEANING = re.compile(r"(v|x|var|col|column|row|unnamed:)?[ _.]?\d*", re.IGNORECASE)
_TIME = re.compile(
    r"(t|tp|tr|time|time.?point|vol|volume|frame|scan|sample|obs)[ _.=-]?[\d.,]+ ?m?s?"
    r"|\d+[.,]\d+|[\d.,]+ ?m?s|\d+[-/:.]\d\d?[-/:.\d TZ+]*",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"(time|timestamp|time.?point|index|frame|volume|seconds?)([ _(\[].*)?", re.I)


class _Parsed(NamedTuple):
    values: Floats
    names: list[str] | None
    row_names: list[str] | None
    left_to_drop: list[str]
    label_columns: list[str]

    @property
    def vote(self) -> int:
        """Positive if the labels put the regions in columns, negative if in rows."""
        return _meaning(self.names) - _meaning(self.row_names)


def read_series(
    path: File,
    *,
    regions_in: str | None = None,
    drop: Iterable[str] = (),
    header: bool | None = None,
    encoding: str | None = None,
    variable: str | None = None,
    subject: int | None = None,
    unlabelled: str | None = None,
) -> pd.DataFrame:
    """A recording, as time points by regions. A missing cell is NaN.

    Args:
        path: The file.
        regions_in: "columns" or "rows". The default is found from the file.
        drop: The names of regions to leave out.
        header: Whether the first row has names. The default is found from the file.
        encoding: Of the text. The default is UTF-8.
        variable: The array's name, in a .npz or .mat file.
        subject: Which table of a stack, from 0.
        unlabelled: `regions_in`, but only for a file whose labels do not tell.

    Example:
        >>> from mcflow.readers import read_series
        >>> mcflow.example_recording().T.to_csv("recording.csv")
        >>> read_series("recording.csv").shape
        (600, 20)
    """
    if regions_in not in (None, "columns", "rows"):
        raise unknown("regions_in", regions_in, ["columns", "rows"])
    with naming(path):
        parsed = _parsed(path, drop, header, encoding, variable, subject)
        values, names, reason = parsed.values, parsed.names, "as asked"
        if regions_in is None and parsed.vote:
            regions_in, reason = "columns" if parsed.vote > 0 else "rows", "by the labels"
        elif regions_in is None:
            reason = "as in the whole study" if unlabelled else "time is the longer side"
            regions_in = unlabelled or _by_shape(values)
        if regions_in == "rows":
            values, names = values.T, parsed.row_names
        frame = pd.DataFrame(values, columns=names or [str(j + 1) for j in range(values.shape[1])])
        frame = _without(frame, parsed.left_to_drop)
    source = str(path) if subject is None else f"{path}, subject {subject + 1}"
    log.info(
        "%s: %d time points of %d regions, with regions in %s (%s)",
        *(source, *frame.shape, regions_in, reason),
    )
    if parsed.label_columns:
        log.info("%s: labels, not data, in column %s", path, ", ".join(parsed.label_columns))
    frame.attrs = {"file": source, "regions_in": regions_in}
    return frame


def orientation_of_study(tables: Sequence[tuple[File, int | None]], **reading: Any) -> str | None:
    """Where the regions are in those files whose labels do not tell, from a sample of them.

    Subjects differ in their time points and not in their regions. Failing that, the shapes decide.
    """
    if reading.pop("regions_in", None):
        return None
    unlabelled = []
    for path, subject in tables[:: -(-len(tables) // _SAMPLED_FILES)]:
        with suppress(InputError):  # it is refused when its turn comes
            if not (parsed := _parsed(path, subject=subject, **reading)).vote:
                unlabelled.append(parsed.values)
    rows, columns = ({values.shape[side] for values in unlabelled} for side in (0, 1))
    if (len(rows) > 1) != (len(columns) > 1) and len(unlabelled) > 2:
        return "columns" if len(rows) > 1 else "rows"
    answers, questions = set(), []
    for values in unlabelled:
        try:
            answers.add(_by_shape(values))
        except InputError as question:
            questions.append(question)
    if len(answers) > 1 and (len(rows) == 1 or len(columns) == 1):
        return "columns" if len(columns) == 1 else "rows"
    if questions and not answers:
        raise InputError(f"{tables[0][0]} and the others: {questions[0]}")
    return answers.pop() if len(answers) == 1 else None


def _parsed(
    path: File,
    drop: Iterable[str] = (),
    header: bool | None = None,
    encoding: str | None = None,
    variable: str | None = None,
    subject: int | None = None,
) -> _Parsed:
    drop = [drop] if isinstance(drop, str) else list(drop)
    table = read_table(path, header=header, encoding=encoding, variable=variable, subject=subject)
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
    left = [name for name in drop if name not in map(table.name, dropped)]
    return _Parsed(values, names, row_names, left, list(map(table.name, texts)))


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


def _by_shape(values: Floats) -> str:
    """Time is mostly the longer side, and the smoother. Where that is in doubt, we ask."""
    rows, columns = values.shape
    lead = _smoothness(values) - _smoothness(values.T) if min(rows, columns) >= 40 else 0
    if rows >= columns and (lead > -0.25 or rows >= 5 * columns):
        return "columns"
    # A short scan on a fine atlas is wide too.
    is_clear = (
        rows < 40
        or columns > _FINEST_ATLAS
        or (lead < -0.25 and (rows < 100 or columns >= 4 * rows))
    )
    if columns >= 2 * rows and lead < 0.25 and is_clear:
        return "rows"
    raise InputError(
        f"cannot tell whether its {rows} rows or its {columns} columns are the regions; "
        "give --regions-in rows or --regions-in columns"
    )


def _smoothness(values: Floats) -> float:
    """The correlation of each row with the next, once rows and columns are centred."""
    values = np.nan_to_num(values)
    values = values - values.mean(axis=0) - values.mean(axis=1, keepdims=True) + values.mean()
    return float((values[1:] * values[:-1]).sum() / ((values**2).sum() or 1))
