"""Paths as users give them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal

from mcflow.errors import InputError


def checked_path(name: str | os.PathLike[str], folder: Path = Path()) -> Path:
    """With `~` expanded, and known to resolve."""
    try:
        path = folder / Path(name).expanduser()
        path.resolve()
    except (RuntimeError, ValueError, OSError) as error:  # no such user, a loop of links, a NUL
        raise InputError(f"cannot use the path {os.fspath(name)!r:.200}: {error}") from None
    return path


@contextmanager
def open_bytes(path: Path, mode: Literal["r", "w"]) -> Iterator[IO[bytes]]:
    """Compressed if the name says so. Unlike fsspec's `open`, it takes a pipe."""
    from fsspec.compression import compr
    from fsspec.utils import infer_compression

    compression = infer_compression(path.name.lower().replace(".bgz", ".gz"))
    with path.open(f"{mode}b") as raw, compr[compression](raw, mode=mode) as file:
        yield file
