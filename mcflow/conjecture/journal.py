"""What lets a search or a probe resume: an append-only file with a line of JSON for each result."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mcflow.errors import InputError


class Journal:
    """With no path, the entries are kept in memory only."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self.entries: list[dict[str, Any]] = []
        if path is None or not path.exists():
            return
        *lines, torn = path.read_bytes().split(b"\n")
        for number, line in enumerate(lines, 1):
            try:
                self.entries.append(dict(json.loads(line)))
            except (ValueError, TypeError):
                raise InputError(f"{path}, line {number}: not an entry of a journal") from None
        os.truncate(path, path.stat().st_size - len(torn))  # what a kill cut short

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
