"""From a file to its rows of text, a stretch at a time."""

import io
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from mcflow.arrays import Bools, Ints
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


class Lines(Sequence[str]):
    """Rows of text in one run of UTF-8, since a million strings cost more than their numbers."""

    def __init__(self, content: bytes, numbers: Ints, edges: Ints | None = None) -> None:
        self.content = content
        """Each row ends with a line feed."""
        self.numbers = numbers
        """The line of the file on which each row starts."""
        self._edges = _edges_of(content) if edges is None else edges

    @classmethod
    def of(cls, rows: Iterable[str], numbers: Ints) -> "Lines":
        return cls("\n".join([*rows, ""]).encode(), numbers)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(places := range(len(self))[row], range):
            return [self[place] for place in places]
        return self.content[self._edges[places] : self._edges[places + 1] - 1].decode()

    def __iter__(self) -> Iterator[str]:
        return (line[:-1].decode() for line in io.BytesIO(self.content))

    def after(self, rows: int) -> "Lines":
        skipped = self._edges[rows]
        return Lines(self.content[skipped:], self.numbers[rows:], self._edges[rows:] - skipped)

    def only(self, is_kept: Bools) -> "Lines":
        if is_kept.all():
            return self
        kept = self._bytes[is_kept.repeat(np.diff(self._edges))]
        return Lines(kept.tobytes(), self.numbers[is_kept])

    def with_gaps(self, first: int) -> "Lines":
        """With an empty row for each line that is missing, from line `first` on."""
        if self.numbers[-1] - first < len(self):
            return self
        missing = np.diff(self.numbers, prepend=first - 1) - 1
        content = np.insert(self._bytes, self._edges[:-1].repeat(missing), ord("\n"))
        return Lines(content.tobytes(), np.arange(first, self.numbers[-1] + 1))

    def tally(self, mark: str) -> Ints:
        """How often a character occurs in each row."""
        if mark.encode() not in self.content:
            return np.zeros(len(self), int)
        return np.diff(np.flatnonzero(self._bytes == ord(mark)).searchsorted(self._edges))

    def single_spaced(self) -> "Lines":
        """With one space between words, for any run of spaces and tabs, and none around them."""
        if b" " not in self.content and b"\t" not in self.content:
            return self
        codes = np.frombuffer(self.content.replace(b"\t", b" "), np.uint8)
        codes = codes[(codes != ord(" ")) | ~_is_among(np.roll(codes, -1), " \n")]
        return Lines(codes.tobytes().replace(b"\n ", b"\n").removeprefix(b" "), self.numbers)

    def starts_with(self, marks: str) -> Bools:
        return _is_among(self._bytes[self._edges[:-1]], marks)

    def are_only(self, marks: str) -> Bools:
        """Which rows have no other character."""
        found = self.starts_with(f"{marks}\n")
        rows = np.flatnonzero(found & (np.diff(self._edges) > 1))
        found[rows] = _is_among(self._bytes[self._edges[1:][rows] - 2], marks)
        for row in rows[found[rows]]:
            found[row] = not self[row].strip(marks)
        return found

    @property
    def _bytes(self) -> np.ndarray:
        return np.frombuffer(self.content, np.uint8)


def _edges_of(content: bytes) -> Ints:
    return np.r_[0, np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n")) + 1]


def _is_among(codes: np.ndarray, marks: str) -> Bools:
    return reduce(np.logical_or, (codes == ord(mark) for mark in marks))


def stretches(file: IO[str], size: int, limit: int) -> Iterator[Lines]:
    """The rows that hold more than separators."""
    first, seen = 1, 0
    while text := file.read(min(_LATER_SIZE, size) if seen else size) + file.readline(size):
        if '"' in text and text.count('"') % 2:  # a cell may go on over the next lines
            while len(text) < 2 * size and (more := file.readline(size)):
                text += more
                if '"' in more:
                    break
        _check_size(seen := seen + len(text), limit)
        if "\0" in text:
            raise UnicodeError
        content = text.removeprefix("\ufeff").encode() + b"\n" * (text[-1] != "\n")
        edges = _edges_of(content)
        lines = Lines(content, np.arange(first, first + len(edges) - 1), edges)
        if '"' in text and (lines.tally('"') % 2).any():
            _join_quoted(rows := list(lines), first)
            lines = Lines.of(rows, lines.numbers)
        first += len(lines) - (text[-1] != "\n")
        if lines := lines.only(~lines.are_only(SEPARATORS + "`")):
            last = lines[-1]
            if max(*map(last.count, "\t;,|"), len(last.split(maxsplit=MAX_COLUMNS))) > MAX_COLUMNS:
                raise InputError(f"it has more than {MAX_COLUMNS:,} columns, the limit")
            yield lines


def _join_quoted(lines: list[str], number: int) -> None:
    """A line break within quotes becomes a space, and leaves an empty line behind."""
    odd = (n for n, line in enumerate(lines) if line.count('"') % 2)
    for first in odd:
        if _OPEN_QUOTE.search(lines[first]):
            if (last := next(odd, None)) is None:
                raise InputError(f"line {first + number} has a quotation mark that does not close")
            lines[first : last + 1] = [" ".join(lines[first : last + 1])] + [""] * (last - first)
