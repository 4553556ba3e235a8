"""The p-values of a file: a list, a column of a table, or the pairs of a symmetric matrix."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from itertools import chain

import numpy as np
import pandas as pd

from mcflow.arrays import Bools, Floats, Ints
from mcflow.errors import InputError, listed
from mcflow.inputs.containers import ROUNDED_ONE
from mcflow.readers.cells import is_value, number
from mcflow.readers.lines import Lines
from mcflow.readers.matrix import square
from mcflow.readers.table import File, Table, naming, of_frame, read_table

log = logging.getLogger(__name__)
TINY, MOST_DECADES = 1e-300, 10**5
_P = r"(p|pvals?|pvalues?)"
_P_NAME = re.compile(rf"(raw|unadj|unc(orrected)?)?{_P}(raw|unc(orrected)?)?|pr?>.*|sig(\dtailed)?")
_LOG_NAME = re.compile(rf"(neg|minus|m)?log10{_P}")
_STATISTIC_NAME = re.compile(r"[zte](values?|vals?|scores?|stat(istic)?s?|ratio)?|stat(istic)?s?")
_DOUBTFUL = re.compile(r"adj|fdr|fwe|bonf|holm|corr|log|^q|^lp$|^p?bh$|^p\d+$")


@dataclass(frozen=True)
class Tests:
    table: Table
    column: int
    is_kept: Bools
    p: Floats
    """Of the rows that are kept, with NaN where it is missing."""
    tiny: tuple[Ints, Floats]
    """The places and log10 of those that a float cannot hold."""
    name: str = "p"
    """For the column, where the table has no names."""

    def rows(self) -> Iterator[pd.DataFrame]:
        """The rows that are kept, as they were typed."""
        table, done = self.table, 0
        names = table.names or [
            self.name if j == self.column else str(j + 1) for j in range(table.width)
        ]
        for part in table.parts:
            rows = part(range(table.width), True).set_axis(names, axis=1)
            if not table.names and table.width == 1:
                rows.insert(0, "test", np.arange(len(rows)) + done + 1)
            is_kept = self.is_kept[done : (done := done + len(rows))]
            yield rows if is_kept.all() else rows[is_kept]

    def series(self) -> pd.Series:
        """Named by the first column that tells the rows apart, or else from 1."""
        table, index = self.table, pd.Index(range(1, len(self.is_kept) + 1), name="test")
        others = [j for j in range(table.width) if j != self.column]
        texts = [j for j in others if table.is_text(j)]
        keys = [j for j in others[:1] if table.width == 2 or table.head[j].dtype.kind == "i"]
        for j in (
            [j for j in texts if len(texts) == 1 or table.head[j].is_unique] or texts or keys
        )[:1]:
            index = pd.Index(table.texts(j), name=(table.names and table.names[j]) or "test")
        return pd.Series(
            self.p, index if self.is_kept.all() else index[self.is_kept], name=self.name
        )


def read_p_values(
    path: File,
    column: str | None = None,
    *,
    log10: bool = False,
    where: Sequence[str] = (),
    encoding: str | None = None,
) -> pd.Series:
    """The p-values of a file, by the rows' names or from 1. A missing one is NaN.

    Args:
        path: A list, a table or a symmetric matrix.
        column: The name of the column, where it is not evident.
        log10: Whether the column holds -log10 p.
        where: Conditions such as "TEST=ADD", for the rows to keep.
        encoding: Of the text. The default is UTF-8.

    Example:
        >>> from mcflow.readers import read_p_values
        >>> _ = Path("tests.csv").write_text("gene;p\\nBRCA1;0,01\\nTP53;n/a")
        >>> read_p_values("tests.csv").to_dict()
        {'BRCA1': 0.01, 'TP53': nan}
    """
    return read_tests(path, column, log10=log10, where=where, encoding=encoding).series()


def read_tests(
    path: File,
    column: str | None = None,
    *,
    log10: bool = False,
    where: Sequence[str] = (),
    encoding: str | None = None,
) -> Tests:
    """With `log10` the column holds -log10 p. Each of `where` is COLUMN=VALUE."""
    with naming(path):
        table = read_table(path, encoding=encoding, is_list=True, relaid=_as_column)
        table = table if column or _named(table, _P_NAME) else _unfolded(table)
        place = table.find(column) if column else _p_column(table, log10)
        log10 = log10 or place in _named(table, _LOG_NAME)
        values = table.numbers([place], number if log10 else _bound)[:, 0]
        is_kept, most = _kept(table, where, len(values)), MOST_DECADES if log10 else ROUNDED_ONE
        for row in np.flatnonzero(((values < 0) | (values > most)) & is_kept)[:1]:
            hint = "; for -log10 p, add --log10" * bool(not log10 and values[row] > 1)
            raise table.fault(row, place, f"{values[row]} is not in [0, {most:,.0f}]{hint}")
        p = np.minimum(10**-values if log10 else values, 1)[is_kept]
        tiny = np.flatnonzero(p < TINY)
        rows = np.flatnonzero(is_kept)[tiny]
        logs = -values[rows] if log10 else _logs(table, place, rows)
    source = f" from column '{table.name(place)}'" * (table.width > 1) + ", as -log10 p" * log10
    missing = f", of which {np.isnan(p).sum():,} missing and left out" * bool(np.isnan(p).any())
    log.info("%s: %s p-values%s%s", path, f"{len(p):,}", source, missing)
    if table.width == 1 and not table.names and values[0] == 0:
        log.warning("%s: took the 0 at the top for a p-value; remove it if it is a header", path)
    return Tests(table, place, is_kept, p, (tiny[logs > -np.inf], logs[logs > -np.inf]))


def read_statistics(
    path: File, column: str | None, *, where: Sequence[str] = (), encoding: str | None = None
) -> Tests:
    """Statistics or e-values, in the place of `Tests.p`."""
    with naming(path):
        table = read_table(path, encoding=encoding, is_list=True, relaid=_as_column)
        table = table if column or _named(table, _STATISTIC_NAME) else _unfolded(table, "statistic")
        named = _named(table, _STATISTIC_NAME)
        if not column and len(named or (numbers := _of_numbers(table))) != 1:
            choice = listed([table.name(j) for j in named or numbers], 20)
            raise InputError(f"which column holds the statistics? Give --column, one of: {choice}")
        place = table.find(column) if column else (named or numbers)[0]
        if place in _named(table, _P_NAME):
            raise InputError(f"the column '{table.name(place)}' holds p-values; add --given p")
        values = table.numbers([place])[:, 0]
        is_kept = _kept(table, where, len(values))
    source = f" from column '{table.name(place)}'" * (table.width > 1)
    log.info("%s: %s values%s", path, f"{is_kept.sum():,}", source)
    return Tests(
        table, place, is_kept, values[is_kept], (np.zeros(0, int), np.zeros(0)), "statistic"
    )


def _as_column(lines: Lines) -> Lines:
    """A list may run on over lines, as R's `write` leaves it."""
    first, last = lines[0].split(), lines[-1].split()
    if len(first) > max(len(last), 2) and all(is_value(cell) for cell in first):
        rows = [line.split() for line in lines]
        if all(len(row) == len(first) for row in rows[:-1]):
            return Lines.of(chain(*rows), lines.numbers.repeat(list(map(len, rows))))
    return lines


def _unfolded(table: Table, name: str = "p") -> Table:
    """One row of p-values as a column, and a symmetric matrix as its pairs."""
    if len(table.head) == 1 < table.width and not any(map(table.is_text, range(table.width))):
        p = table.parts[0](range(table.width), True).iloc[0].tolist()
        frame = pd.DataFrame({"test": [table.name(j) for j in range(table.width)], name: p})
        return Table(of_frame(frame, None).parts, 2, ["test", name], table.decimal)
    with suppress(InputError):
        values, _, columns = square(table)
        if len(values) > 2 and np.array_equal(values, values.T, equal_nan=True):
            names, (i, j) = (
                np.array([table.name(c) for c in columns]),
                np.triu_indices(len(values), 1),
            )
            pairs = pd.DataFrame({"first": names[i], "second": names[j], name: values[i, j]})
            return of_frame(pairs, list(pairs.columns))
    return table


def _named(table: Table, pattern: re.Pattern[str]) -> list[int]:
    plain = [re.sub("[^a-z0-9>]", "", name.lower()) for name in table.names or []]
    test = pattern.search if pattern is _DOUBTFUL else pattern.fullmatch
    return [column for column, name in enumerate(plain) if test(name)]


def _of_numbers(table: Table) -> list[int]:
    """Of two, a first one of whole numbers names the rows."""
    found = [j for j in range(table.width) if not table.is_text(j)] or [*range(table.width)]
    return found[len(found) == 2 and found[0] == 0 and table.head[0].dtype.kind == "i" :]


def _p_column(table: Table, log10: bool) -> int:
    named = (not log10 and _named(table, _P_NAME)) or _named(table, _LOG_NAME)
    found = named or _of_numbers(table)
    if len(found) > 1 or not (named or log10 or found[0] not in _named(table, _DOUBTFUL)):
        choice = listed([table.name(j) for j in found], 20)
        raise InputError(f"which column holds the raw p-values? Give --column, one of: {choice}")
    return found[0]


def _bound(cell: str, decimal: str) -> float | None:
    """Of "<.001" or ">.9", the largest p-value that it allows."""
    value = number(cell.lstrip("<≤>≥= "), decimal)
    return 1.0 if value is not None and value <= 1 and cell.lstrip()[:1] in (">", "≥") else value


def _logs(table: Table, column: int, rows: Ints) -> Floats:
    cells, logs = (
        table.texts(column).iloc[rows].tolist() if rows.size else [],
        np.full(len(rows), -np.inf),
    )
    for place, row in enumerate(rows):
        with suppress(InvalidOperation):
            logs[place] = Decimal(cells[place].lstrip("<≤= ").replace(",", ".")).log10()
        if -np.inf < logs[place] < -MOST_DECADES:
            raise table.fault(row, column, f"it is below 1e-{MOST_DECADES}, the limit")
    return logs


def _kept(table: Table, where: Sequence[str], rows: int) -> Bools:
    wanted: dict[int, set[str]] = {}
    for name, _, value in (condition.partition("=") for condition in where):
        wanted.setdefault(table.find(name.strip()), set()).add(value.strip())
    for column in set(_named(table, re.compile("test"))) - wanted.keys():
        kinds = table.head[column].dropna().unique().tolist()
        if len(kinds) > 1 and {"ADD", "DOM", "REC", "ALLELIC"} & set(kinds):
            raise InputError(
                f"its rows are tests of {listed(kinds)}; say which are the family, as with"
                f" --where {table.name(column)}={kinds[0]}"
            )
    is_kept = np.ones(rows, bool)
    for column, values in wanted.items():
        cells = (part([column], True)[column].str.strip().isin(values) for part in table.parts)
        is_kept &= np.concatenate(list(cells))
    if not is_kept.any():
        raise InputError(f"no row has {' and '.join(where)}")
    return is_kept
