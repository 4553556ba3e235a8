"""From a file to its rows of text."""

import io
import lzma
import re
import zlib
from pathlib import Path

import numpy as np
from fsspec.implementations.local import LocalFileSystem

from mcflow.arrays import Ints
from mcflow.errors import InputError
from mcflow.readers.layout import SEPARATORS

MAX_BYTES = 256 * 2**20
MAX_COLUMNS = 100_000
_OPEN_QUOTE = re.compile(f'(^|[{SEPARATORS}])"([^"]|"")*$')


def read_content(path: Path) -> bytes:
    if path.suffix.lower() == ".zip":
        raise InputError("an archive may hold several files; unpack it")
    too_large = InputError(f"it holds more than {MAX_BYTES >> 20} MiB, the limit")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise too_large
        with LocalFileSystem().open(path.absolute(), "rb", compression="infer") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"cannot read it: {getattr(error, 'strerror', None) or error}") from None
    if len(content) > MAX_BYTES:
        raise too_large
    return content


def filled_lines(content: bytes) -> tuple[list[str], Ints]:
    """The rows that hold more than separators, and the line on which each starts."""
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError("it is neither UTF-8 text nor .npy; save it as CSV in UTF-8") from None
    lines, blank = text.split("\n"), SEPARATORS + "`"
    if '"' in text:
        _join_quoted(lines)
    filled = [n for n, line in enumerate(lines) if line.strip(blank)]
    if not filled:
        raise InputError("the file is empty")
    last = lines[filled[-1]]
    if max(*map(last.count, "\t;,|"), len(last.split(maxsplit=MAX_COLUMNS))) > MAX_COLUMNS:
        raise InputError(f"it has more than {MAX_COLUMNS:,} columns, the limit")
    return [lines[n] for n in filled], np.array(filled) + 1


def _join_quoted(lines: list[str]) -> None:
    """A line break within quotes becomes a space, and leaves an empty line behind."""
    odd = (n for n, line in enumerate(lines) if line.count('"') % 2)
    for first in odd:
        if _OPEN_QUOTE.search(lines[first]):
            last = next(odd, None)
            if last is None:
                raise InputError(f"line {first + 1} has a quotation mark that does not close")
            lines[first : last + 1] = [" ".join(lines[first : last + 1])] + [""] * (last - first)
