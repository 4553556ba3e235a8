"""A square matrix, such as a covariance."""

import re

import numpy as np
import pandas as pd

from mcflow.arrays import Floats
from mcflow.errors import InputError
from mcflow.readers.cells import is_value
from mcflow.readers.lines import Lines
from mcflow.readers.table import File, Table, naming, read_table


def read_matrix(path: File, encoding: str | None = None) -> Floats:
    """The numbers of a square table, with or without names above and beside them.

    Args:
        path: The file.
        encoding: Of the text. The default is UTF-8.

    Example:
        >>> from mcflow.readers import read_matrix
        >>> np.savetxt("sigma.txt", [[1, 0.5], [0.5, 1]])
        >>> read_matrix("sigma.txt").tolist()
        [[1.0, 0.5], [0.5, 1.0]]
    """
    return read_named_matrix(path, encoding).to_numpy(copy=True)


def read_named_matrix(path: File, encoding: str | None = None) -> pd.DataFrame:
    with naming(path):
        table = read_table(path, encoding=encoding, relaid=_filled_out)
        if table.names and len(table.head) == table.width - 1 and all(map(is_value, table.names)):
            # A first row such as 1, 2, 3 was data.
            table = read_table(path, header=False, encoding=encoding, relaid=_filled_out)
        values, rows, columns = square(table)
        for row, column in np.argwhere(np.isnan(values))[:1]:
            raise table.fault(rows[row], columns[column], "the value is missing")
    names = [table.name(column) for column in columns] if table.names else None
    return pd.DataFrame(values, names, names)


def square(table: Table) -> tuple[Floats, list[int], list[int]]:
    """The matrix, and where its rows and columns are. An empty triangle mirrors the other."""
    labels = _label_columns(table)
    columns = [column for column in range(table.width) if column not in labels]
    if len(table.head) != len(columns):
        raise InputError(f"the matrix has {len(table.head)} rows and {len(columns)} columns")
    rows = list(range(len(columns)))
    for label in labels:  # rows that bear the columns' names are put in the columns' order
        named = {name: row for row, name in enumerate(table.labels(label))}
        if sorted(named) == sorted(map(table.name, columns)):
            rows = [named[table.name(column)] for column in columns]
    values, above = table.numbers(columns)[rows], ~np.tri(len(rows), dtype=bool)
    if np.isnan(values[above]).all() or np.isnan(values[above.T]).all():
        values = np.where(np.isnan(values), values.T, values)
    return values, rows, columns


def _filled_out(lines: Lines) -> Lines:
    """A triangle whose rows are each one longer, or one shorter, than the last."""
    gap = re.compile(r"[\s;,]+" if b"." in lines.content else r"[\s;]+")
    steps = set(np.diff([len(gap.split(line.strip())) for line in lines[:3]]).tolist())
    cells = [gap.split(line.strip()) for line in lines] if steps in ({1}, {-1}) else []
    if sorted(map(len, cells)) != list(range(1, len(lines) + 1)):
        return lines
    gaps = [["NA"] * (len(lines) - len(row)) for row in cells]
    pairs = zip(cells, gaps, strict=True) if steps == {1} else zip(gaps, cells, strict=True)
    return Lines.of(("\t".join(left + right) for left, right in pairs), lines.numbers)


def _label_columns(table: Table) -> list[int]:
    texts = [column for column in range(table.width) if table.is_text(column)]
    if texts or table.width != len(table.head) + 1:
        return texts
    if table.names:
        return [0] if not table.names[0] or table.labels(0) == table.names[1:] else []
    return [0] if (np.diff(table.numbers([0])[:, 0]) == 1).all() else []
