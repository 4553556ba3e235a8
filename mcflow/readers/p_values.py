"""A list of p-values, alone or as one column of a table."""

import logging
import re

import numpy as np
import pandas as pd

from mcflow.errors import InputError
from mcflow.readers.table import File, Table, naming, read_table

log = logging.getLogger(__name__)
_P_NAME = re.compile(r"(raw|unadj|uncorrected)?(p|pvals?|pvalues?)(raw|unc|uncorrected)?|pr?[tzf]")


def read_p_values(path: File, column: str | None = None) -> pd.Series:
    """The p-values, indexed by the rows' names or by 1, 2, ...; a missing one is NaN."""
    with naming(path):
        table = read_table(path, may_be_a_list=True)
        is_a_row = column is None and len(table.cells) == 1 and _is_all_p_values(table)
        columns = list(range(table.width)) if is_a_row else [_p_column(table, column)]
        values = table.numbers(columns)
        for row, position in np.argwhere((values < 0) | (values > 1))[:1]:
            raise table.fault(row, columns[position], f"{values[row, position]} is not in [0, 1]")
    p = pd.Series(values.ravel(), pd.RangeIndex(1, values.size + 1, name="test"), name="p")
    if is_a_row and table.names and table.width > 1:
        p.index = pd.Index(table.names, name="test")
    elif not is_a_row and (names := _name_column(table, columns[0])) is not None:
        p.index = pd.Index(table.labels(names), name=(table.names and table.names[names]) or "test")
    source = f" from column '{table.name(columns[0])}'" if table.width > len(columns) else ""
    missing = f", of which {p.isna().sum():,} missing and left out" if p.hasnans else ""
    log.info("%s: %s p-values%s%s", path, f"{len(p):,}", source, missing)
    if table.width == 1 and not table.names and p.iloc[0] == 0:
        log.warning("%s: took the 0 at the top for a p-value; remove it if it is a header", path)
    return p


def _is_all_p_values(table: Table) -> bool:
    return not _named_p(table) and not any(map(table.is_text, range(table.width)))


def _named_p(table: Table) -> list[int]:
    plain = [re.sub("[^a-z]", "", name.lower()) for name in table.names or []]
    return [column for column, name in enumerate(plain) if _P_NAME.fullmatch(name)]


def _p_column(table: Table, name: str | None) -> int:
    if name is not None:
        return table.find(name)
    found = _named_p(table) or [j for j in range(table.width) if not table.is_text(j)]
    if len(found) == 2 and found[0] == 0 and _is_numbering(table):
        return found[1]
    if len(found) > 1 or (not found and table.width > 1):
        listed = ", ".join(map(table.name, (found or range(table.width))[:20]))
        raise InputError(f"which column holds the p-values? Give --column, one of: {listed}")
    return found[0] if found else 0


def _is_numbering(table: Table) -> bool:
    return table.cells[0].dtype.kind == "O" and all(map(str.isdecimal, table.labels(0)))


def _name_column(table: Table, p_column: int) -> int | None:
    texts = (
        column for column in range(table.width) if column != p_column and table.is_text(column)
    )
    first_text = next(texts, None)
    return 0 if first_text is None and p_column and _is_numbering(table) else first_text
