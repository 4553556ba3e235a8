"""Keyed random streams, and the block: the run of replicates that one stream serves."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from mcflow.arrays import Floats
from mcflow.kernels.normals import normals

T = TypeVar("T")
GENERATOR = 2
"""Raise it with any change to a stream's key, to a block's size or to the order of draws."""


def stream(seed: int, purpose: str, *key: int) -> np.random.Generator:
    """The generator for a purpose. Any two different calls give independent streams."""
    return np.random.Generator(np.random.SFC64(np.frombuffer(_hashed(seed, purpose, *key), "<u4")))


def _hashed(*parts: object) -> bytes:
    """To a fixed length, since SeedSequence pads short keys with zeros."""
    return hashlib.sha256("/".join(map(str, parts)).encode()).digest()


@cache
def noise_version() -> str:
    """A witness of the random numbers, which NumPy is free to change between its versions."""
    rng = stream(0, "version")
    draws = [
        rng.binomial([10, 1000, 10**9], 0.3, (50, 3)),
        rng.multinomial(1000, [0.2, 0.3, 0.5], 20),
        rng.chisquare([0.5, 30], (20, 2)) * 1000,
        rng.standard_t(3, 20) * 1000,
        rng.permuted(np.arange(20)),
        rng.random(20) * 1000,
        rng.binomial(300, 0.5, 50_000).sum(),  # NumPy 2.5 changed a rare branch
    ]
    text = str([np.ravel(values).astype(int).tolist() for values in draws])
    return f"{GENERATOR}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"


class Workspace:
    """What the cells of a task pass on to each other: scratch arrays and the latest results."""

    def __init__(self) -> None:
        self._buffers: dict[tuple[str, DTypeLike], np.ndarray] = {}
        self._latest: dict[str, tuple[Hashable, Any]] = {}
        self.repeats: Counter[str] = Counter()

    def buffer(self, name: str, shape: tuple[int, ...], dtype: DTypeLike = float) -> np.ndarray:
        """A scratch array, valid until its name is next asked for. Fresh pages would cost as
        much as the random numbers that fill them."""
        size, held = math.prod(shape), self._buffers.get((name, dtype))
        if held is None or held.size < size:
            # A vector that straddles two lines of the cache takes twice as long to load.
            raw = np.empty(size * np.dtype(dtype).itemsize + 64, np.uint8)
            skipped = -raw.ctypes.data % 64
            held = self._buffers[name, dtype] = raw[skipped : skipped - 64].view(dtype)
        return held[:size].reshape(shape)

    def latest(self, name: str, key: Hashable, make: Callable[[], T]) -> T:
        """`make()`, unless the last call under this name had the same key."""
        if name not in self._latest or self._latest[name][0] != key:
            self._latest[name] = key, make()
        return self._latest[name][1]

    def is_repeated(self, name: str, key: Hashable) -> bool:
        """Whether the last call under this name had the same key, other than None."""
        before, self._latest[name] = self._latest.get(name), (key, None)
        self.repeats[name] += (is_repeat := key is not None and before == (key, None))
        return is_repeat


@dataclass(frozen=True)
class Block:
    """The first `replicates` replicates of block number `index` of a cell.

    A replicate must come out the same whatever `replicates` is: draw row by row, with a stream
    for each purpose, or draw the model's whole `block_size` and cut.
    """

    seed: int
    index: int
    replicates: int
    resamples: int = 1000
    stage: str = "main"
    """Another stage, such as a pilot, has other noise for the same models."""
    workspace: Workspace = field(default_factory=Workspace)

    def rng(self, purpose: str, *shape: int) -> np.random.Generator:
        """Keyed by the noise's shape and never by the cell, so that cells share their noise."""
        return stream(self.seed, f"{GENERATOR}/{self.stage}/{purpose}", self.index, *shape)

    def key(self, purpose: str, *shape: int) -> np.uint64:
        """For `kernels.normals`. It is the same for every block, whose index numbers its stream."""
        hashed = _hashed(self.seed, GENERATOR, self.stage, purpose, *shape)
        return np.uint64(int.from_bytes(hashed[:8]))

    def shared(self, name: str, key: Hashable, make: Callable[[], T]) -> T:
        """`make()` for this block, reused by the cells that follow while `key` stays the same."""
        return self.workspace.latest(name, (self.stage, self.index, self.replicates, key), make)

    def normals(self, purpose: str, *shape: int) -> Floats:
        """Standard normals of shape (replicates, *shape). Shared, so do not write to them."""

        def draw() -> Floats:
            return normals(self.key(purpose, *shape), self.index, self.replicates, *shape)

        return self.shared(purpose, shape, draw)
