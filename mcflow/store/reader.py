"""A store for readers, which fails with the reason where plain Zarr would give NaN or garbage."""

import asyncio
from typing import Any, Self

import google_crc32c
from zarr.abc.store import Store
from zarr.core.buffer import Buffer
from zarr.storage import WrapperStore

from mcflow.store.location import Location, StoreError
from mcflow.store.manifest import ROOT, layout_of, read_manifest


class CheckedStore(WrapperStore[Store]):
    def __init__(self, store: Store, location: Location, layout: object) -> None:
        super().__init__(store)
        self._location, self._layout = location, layout
        self._root_seen: Any = None

    def _with_store(self, store: Store) -> Self:
        return type(self)(store, self._location, self._layout)

    async def get(self, key: str, *arguments: Any, **options: Any) -> Buffer | None:
        with self._location.reporting("read"):
            chunk = await super().get(key, *arguments, **options)
            if key.endswith(ROOT) or key.startswith("."):
                return chunk
            if await asyncio.to_thread(self._has_moved_on):
                raise StoreError(
                    f"{self._location.name} has been extended or replaced; open it again"
                )
        content = b"" if chunk is None else chunk.to_bytes()
        if not content or google_crc32c.value(content[:-4]).to_bytes(4, "little") != content[-4:]:
            raise StoreError(
                f"{self._location.name}/{key} is {'damaged' if chunk is not None else 'missing'};"
                " run the sweep again to repair the store"
            )
        return chunk

    def _has_moved_on(self) -> bool:
        try:
            stamp = self._location.fs.ukey(f"{self._location.root}/{ROOT}")
        except FileNotFoundError:
            return True
        if stamp != self._root_seen:
            manifest = read_manifest(self._location)
            if manifest is None or layout_of(manifest) != self._layout:
                return True
            self._root_seen = stamp
        return False
