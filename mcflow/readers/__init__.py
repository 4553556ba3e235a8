"""Users' tables: one reader, three uses of it, and the one CSV writer."""

from mcflow.readers.matrix import read_matrix
from mcflow.readers.p_values import read_p_values
from mcflow.readers.series import read_series
from mcflow.readers.spreadsheet import to_csv

__all__ = ["read_matrix", "read_p_values", "read_series", "to_csv"]
