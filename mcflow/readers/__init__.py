"""Users' tables: one reader, and three uses of it."""

from mcflow.readers.matrix import read_matrix
from mcflow.readers.p_values import read_p_values
from mcflow.readers.series import read_series
from mcflow.writers import to_csv

__all__ = ["read_matrix", "read_p_values", "read_series", "to_csv"]
