"""Where machine code is kept. Unlike processors may share the folder, and its disk may be full."""

import hashlib
import pickle
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps


@cache
def _folder() -> str:
    # numba notices edits to a kernel's own file only. A kernel may also call those of this
    # package, so their text is part of the folder's name.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir())
    return str(root / "mcflow" / hashlib.sha256(sources).hexdigest()[:16])


class SharedCache(FunctionCache):
    def __init__(self, function: Any) -> None:
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _folder()
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_DIR = theirs
        stamp = self._impl.locator.get_source_stamp(), numba.__version__
        self._cache_file = _Entries(Path(self.cache_path, self._impl.filename_base), stamp)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


class _Entries:
    """numba numbers its entries in an index with no lock, so two hosts that compile at once may
    get each other's code. Here an entry is named by its signature and processor, with no index."""

    def __init__(self, base: Path, stamp: object) -> None:
        self._base, self._stamp = base, stamp

    def _path(self, key: object) -> Path:
        return Path(f"{self._base}.{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.nbc")

    def save(self, key: object, data: object) -> None:
        partial = Path(f"{self._base}.{uuid.uuid4().hex[:16]}.tmp")
        try:
            partial.write_bytes(dumps(self._stamp) + dumps((key, data)))
            partial.replace(self._path(key))
        finally:
            partial.unlink(missing_ok=True)

    def load(self, key: object) -> object:
        with (
            suppress(OSError, EOFError, pickle.UnpicklingError),
            self._path(key).open("rb") as file,
        ):
            if pickle.load(file) == self._stamp:
                stored, data = pickle.load(file)
                return data if stored == key else None
        return None
