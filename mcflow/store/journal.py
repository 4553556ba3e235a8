"""What lets a search resume: an append-only file with a line of JSON for each result."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mcflow.errors import InputError
from mcflow.store.location import Location
from mcflow.store.manifest import JOURNAL


class Journal:
    """With no path, the entries are kept in memory only."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self.entries: list[dict[str, Any]] = []
        if path is None or not path.exists():
            return
        content = path.read_bytes()
        self.entries = _entries(content if content[:1] in b"{" else content + b"\n", str(path))
        os.truncate(path, content.rfind(b"\n") + 1)

    def append(self, entry: dict[str, Any]) -> None:
        self.entries.append(entry)
        if self._path is not None:
            with self._path.open("a") as file:
                file.write(json.dumps(entry) + "\n")


@contextmanager
def open_journal(path: str | Path | None) -> Iterator[Journal]:
    if path is None:
        yield Journal()
        return
    lock = FileLock(f"{path}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is writing {path}") from None
    try:
        yield Journal(Path(path))
    finally:
        lock.release()


def probe_rows(location: Location) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The settings and the estimates of a probe of format 1, which was a journal."""
    settings, *entries = _entries(location.read(JOURNAL) or b"", location.name) or [{}]
    return settings, [row | {"stage": entry["stage"]} for entry in entries for row in entry["rows"]]


def _entries(content: bytes, name: str) -> list[dict[str, Any]]:
    entries = []
    for number, line in enumerate(content.split(b"\n")[:-1], 1):  # a kill may cut the last short
        try:
            entries.append(dict(json.loads(line)))
        except (ValueError, TypeError):
            raise InputError(f"{name}, line {number}: not an entry of a journal") from None
    return entries
