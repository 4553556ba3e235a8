"""From a file to its rows of text, a stretch at a time."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from mcflow.arrays import Ints
from mcflow.errors import InputError
from mcflow.inputs.paths import open_bytes
from mcflow.readers.layout import SEPARATORS

MAX_BYTES, MAX_COLUMNS = 2**28, 100_000
_LATER_SIZE = 2**20
"""The first stretch is long, to judge the layout by; the others stay in the processor's cache."""
_OPEN_QUOTE = re.compile(f'(^|[{SEPARATORS}])"([^"]|"")*$')


@contextmanager
def opened(path: Path, limit: int) -> Iterator[IO[bytes]]:
    if path.suffix.lower() in (".zip", ".xls", ".ods"):
        raise InputError(f"mcflow does not read {path.suffix}; unpack it, or save it as CSV")
    try:
        if str(path) == "-":
            yield sys.stdin.buffer
        else:
            _check_size(path.stat().st_size, limit)
            with open_bytes(path, "r") as file:
                yield file
    except (InputError, MemoryError):
        raise
    except UnicodeError:
        raise InputError(
            "it is not text in this encoding; try --encoding cp1252 or utf-16"
        ) from None
    except Exception as error:  # each format's library has errors of its own
        raise InputError(f"cannot read it: {getattr(error, 'strerror', None) or error}") from None


def sheet_as_text(file: IO[bytes]) -> IO[str]:
    sheets = pd.read_excel(file, None, header=None, dtype=str, keep_default_na=False)
    if len(filled := [name for name, sheet in sheets.items() if sheet.size]) != 1:
        raise InputError(f"it has {len(filled)} sheets with cells; save the one to read on its own")
    return io.StringIO(sheets[filled[0]].to_csv(sep="\t", index=False, header=False))


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"it holds more than {limit >> 20:,} MiB, the limit")


def stretches(file: IO[str], size: int, limit: int) -> Iterator[tuple[list[str], Ints]]:
    """The rows that hold more than separators, and the line on which each starts."""
    first, seen, blank = 1, 0, SEPARATORS + "`"
    while text := file.read(min(_LATER_SIZE, size) if seen else size) + file.readline(size):
        if text.count('"') % 2:  # a cell may go on over the next lines
            while len(text) < 2 * size and (more := file.readline(size)):
                text += more
                if '"' in more:
                    break
        _check_size(seen := seen + len(text), limit)
        if "\0" in text:
            raise UnicodeError
        lines = text.removeprefix("\ufeff").split("\n")
        if '"' in text:
            _join_quoted(lines, first)
        if filled := [n for n, line in enumerate(lines) if line.strip(blank)]:
            last = lines[filled[-1]]
            if max(*map(last.count, "\t;,|"), len(last.split(maxsplit=MAX_COLUMNS))) > MAX_COLUMNS:
                raise InputError(f"it has more than {MAX_COLUMNS:,} columns, the limit")
            yield [lines[n] for n in filled], np.array(filled) + first
        first += len(lines) - 1


def _join_quoted(lines: list[str], number: int) -> None:
    """A line break within quotes becomes a space, and leaves an empty line behind."""
    odd = (n for n, line in enumerate(lines) if line.count('"') % 2)
    for first in odd:
        if _OPEN_QUOTE.search(lines[first]):
            if (last := next(odd, None)) is None:
                raise InputError(f"line {first + number} has a quotation mark that does not close")
            lines[first : last + 1] = [" ".join(lines[first : last + 1])] + [""] * (last - first)
