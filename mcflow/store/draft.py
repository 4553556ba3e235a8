"""Zarr arrays whose chunks are written before their metadata.

Successive generations of a store name their chunks differently, `c.0.1` and `0.1`. So a new
layout is written beside the old one, and a single write of the root's metadata switches over.
"""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.storage import MemoryStore, StorePath

from mcflow.store.location import Location

Region = tuple[slice, ...]


@dataclass(frozen=True)
class ArraySpec:
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: Any
    dimensions: Sequence[str] | None = None
    attributes: dict[str, Any] = field(default_factory=dict)


class Draft:
    """A group's metadata, held in memory, with arrays that read and write the real store."""

    def __init__(self, location: Location, path: str, generation: int) -> None:
        self._location, self._prefix, self._generation = location, path and f"{path}/", generation
        self._documents: dict[str, Any] = {}
        self._store = MemoryStore(self._documents)

    def add(self, name: str, spec: ArraySpec) -> zarr.Array:
        drafted = zarr.create_array(
            self._store,
            name=name,
            shape=spec.shape,
            chunks=spec.chunks,
            dtype=spec.dtype,
            fill_value=np.nan if spec.dtype is float else None,
            compressors=[ZstdCodec(level=1), Crc32cCodec()],
            chunk_key_encoding={
                "name": "v2" if self._generation % 2 else "default",
                "separator": ".",
            },
            dimension_names=spec.dimensions,
            attributes=spec.attributes,
        )
        path = StorePath(self._location.zarr, self._prefix + name)
        # Every chunk is written, so that a missing one is known to be lost.
        metadata: Any = drafted.metadata
        return zarr.Array(zarr.AsyncArray(metadata, path, {"write_empty_chunks": True}))

    def documents(self, attributes: dict[str, Any]) -> dict[str, bytes]:
        """Each metadata file; the group's own lists all the others."""
        zarr.open_group(self._store).update_attributes(attributes)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Consolidated metadata")
            zarr.consolidate_metadata(self._store)
        return {self._prefix + key: held.to_bytes() for key, held in self._documents.items()}


def is_chunk_of(generation: int, name: str) -> bool:
    return name.replace(".", "").isdigit() if generation % 2 else name.partition(".")[0] == "c"


def chunk_shape(shape: Sequence[int], most: int) -> tuple[int, ...]:
    """Whole trailing axes, up to `most` entries, so that a chunk is a run of consecutive points."""
    chunks = []
    for size in reversed(shape):
        chunks.append(max(min(size, most), 1))
        most //= size
    return tuple(reversed(chunks))


def regions(shape: Sequence[int], chunks: Sequence[int]) -> Iterator[Region]:
    """The chunks of a grid, in the order of their points."""
    starts = product(*(range(0, size, step) for size, step in zip(shape, chunks, strict=True)))
    for corner in starts:
        yield tuple(slice(low, low + step) for low, step in zip(corner, chunks, strict=True))
