"""Where a store lives, a folder or a URL, and how its objects are read and written."""

import asyncio
import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import fsspec
from zarr.abc.store import Store
from zarr.core.buffer import Buffer
from zarr.storage import FsspecStore, LocalStore

from mcflow.errors import InputError, McflowError
from mcflow.inputs.paths import checked_path

PARTIAL = ".partial"


class StoreError(McflowError):
    """The disk or the object store failed."""


class Location:
    def __init__(self, store: str | os.PathLike[str]) -> None:
        self.name = os.fspath(store).removeprefix("file://").rstrip("/") or "/"
        self.is_local = "://" not in self.name
        if self.is_local:
            self.fs, self.root = (
                fsspec.filesystem("file"),
                checked_path(self.name).resolve().as_posix(),
            )
            return
        if any(mark in self.name for mark in "@?"):
            raise InputError("a store's URL must hold no credentials; set them in the environment")
        try:
            # A cached listing would hide another writer's lease.
            self.fs, self.root = fsspec.url_to_fs(self.name, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise InputError(f"cannot use {self.name}: {error}") from None

    @property
    def url(self) -> str:
        return self.root if self.is_local else self.name

    @cached_property
    def zarr(self) -> Store:
        if self.is_local:
            return _DurableStore(self.root)
        return FsspecStore.from_url(self.name, {"use_listings_cache": False})

    def read(self, key: str) -> bytes | None:
        try:
            return self.fs.cat_file(f"{self.root}/{key}")
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, key: str, content: bytes) -> None:
        """All or nothing."""
        if self.is_local:
            _write_durably(Path(self.root, key), content)
        else:
            self.fs.pipe_file(f"{self.root}/{key}", content)

    def remove(self, keys: list[str]) -> None:
        paths = [f"{self.root}/{key}" for key in keys]
        if self.is_local:
            for path in paths:
                Path(path).unlink(missing_ok=True)
        elif paths:
            self.fs.rm(paths)

    def names(self, folder: str = "") -> list[str]:
        """What a folder holds, one level deep."""
        parent = f"{self.root}/{folder}".rstrip("/")
        try:
            paths = [path.rstrip("/") for path in self.fs.ls(parent, detail=False)]
        except (FileNotFoundError, NotADirectoryError):
            return []
        return [path.rpartition("/")[2] for path in paths if path != parent]

    def check_no_links(self) -> None:
        """Writing through a link to a folder would reach outside the store."""
        for folder, names, _ in os.walk(self.root) if self.is_local else ():
            for path in (Path(folder, name) for name in names):
                if path.is_symlink():
                    raise InputError(f"{path} is a link to a folder, which a store never holds")

    def sync_folders(self, folders: list[str]) -> None:
        """Make the names in these folders survive a power cut."""
        for folder in folders if self.is_local and os.name == "posix" else ():
            handle = os.open(Path(self.root, folder), os.O_RDONLY)
            try:
                os.fsync(handle)
            except OSError as error:  # some network file systems cannot sync a folder
                if error.errno not in (errno.EINVAL, errno.ENOTSUP):
                    raise
            finally:
                os.close(handle)

    @contextmanager
    def reporting(self, doing: str, advice: str = "") -> Iterator[None]:
        """Turn the failures of a disk or an object store into one message."""
        try:
            yield
        except Exception as error:
            origin = type(error).__module__.partition(".")[0]
            if not isinstance(error, OSError) and origin not in ("botocore", "aiohttp"):
                raise
            cause = getattr(error, "strerror", None) or error
            raise StoreError(f"cannot {doing} {self.name}: {cause}. {advice}".strip()) from error


class _DurableStore(LocalStore):
    """Zarr's own writes are atomic, but may still be in the page cache when a node dies."""

    async def set(self, key: str, value: Buffer, *_: Any) -> None:
        await asyncio.to_thread(_write_durably, self.root / key, value.to_bytes())


def _write_durably(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(uuid.uuid4().hex + PARTIAL)
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
