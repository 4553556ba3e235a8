"""A square matrix, such as a covariance."""

import numpy as np

from mcflow.arrays import Floats
from mcflow.errors import InputError
from mcflow.readers.cells import is_value
from mcflow.readers.table import File, Table, naming, read_table


def read_matrix(path: File) -> Floats:
    """The numbers of a square table, with or without names above and beside them."""
    with naming(path):
        table = read_table(path)
        if table.names and len(table.cells) == table.width - 1 and all(map(is_value, table.names)):
            table = read_table(path, header=False)  # a first row such as 1, 2, 3 was data
        columns = list(range(_has_row_names(table), table.width))
        values = table.numbers(columns)
        if len(values) != len(columns):
            raise InputError(f"the matrix has {len(values)} rows and {len(columns)} columns")
        values = values[_row_order(table)]
        if _is_triangle(np.isnan(values)):
            values = np.where(np.isnan(values), values.T, values)
        for row, column in np.argwhere(np.isnan(values))[:1]:
            raise table.fault(_row_order(table)[row], columns[column], "the value is missing")
    return values


def _has_row_names(table: Table) -> bool:
    if table.is_text(0):
        return True
    if table.width != len(table.cells) + 1:
        return False
    counts_up = bool((np.diff(table.numbers([0])[:, 0]) == 1).all())
    return table.labels(0) == table.names[1:] or not table.names[0] if table.names else counts_up


def _row_order(table: Table) -> list[int]:
    """Rows that bear the columns' names in another order are put in the columns' order."""
    rows = {name: row for row, name in enumerate(table.labels(0))}
    names = (table.names or [])[1:]
    if len(rows) == len(table.cells) and sorted(rows) == sorted(names):
        return [rows[name] for name in names]
    return list(range(len(table.cells)))


def _is_triangle(missing: np.ndarray) -> bool:
    above = ~np.tri(len(missing), dtype=bool)
    return np.array_equal(missing, above) or np.array_equal(missing, above.T)
