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
        labels = _label_columns(table)
        columns = [column for column in range(table.width) if column not in labels]
        values = table.numbers(columns)
        if len(values) != len(columns):
            raise InputError(f"the matrix has {len(values)} rows and {len(columns)} columns")
        order = _row_order(table, labels, columns)
        values = values[order]
        if _is_triangle(np.isnan(values)):
            values = np.where(np.isnan(values), values.T, values)
        for row, column in np.argwhere(np.isnan(values))[:1]:
            raise table.fault(order[row], columns[column], "the value is missing")
    return values


def _label_columns(table: Table) -> list[int]:
    texts = [column for column in range(table.width) if table.is_text(column)]
    if texts or table.width != len(table.cells) + 1:
        return texts
    if table.names:
        return [0] if not table.names[0] or table.labels(0) == table.names[1:] else []
    return [0] if (np.diff(table.numbers([0])[:, 0]) == 1).all() else []


def _row_order(table: Table, labels: list[int], columns: list[int]) -> list[int]:
    """Rows that bear the columns' names in another order are put in the columns' order."""
    names = [table.name(column) for column in columns]
    for label in labels:
        rows = {name: row for row, name in enumerate(table.labels(label))}
        if sorted(rows) == sorted(names):
            return [rows[name] for name in names]
    return list(range(len(columns)))


def _is_triangle(missing: np.ndarray) -> bool:
    above = ~np.tri(len(missing), dtype=bool)
    return np.array_equal(missing, above) or np.array_equal(missing, above.T)
