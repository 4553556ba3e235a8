"""How every loop is compiled, and where the machine code is kept."""

import hashlib
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import platformdirs


@cache
def _cache_folder() -> str:
    # numba notices edits to a kernel's own file only. A kernel may also call those of this
    # package, so their text is part of the folder's name.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir())
    return str(root / "mcflow" / hashlib.sha256(sources).hexdigest()[:16])


def kernel(
    function: Any = None, /, *, reorder: bool = False, bare: bool = False, inline: bool = False
) -> Any:
    """Compile on first use, releasing the GIL so that a worker keeps its heartbeat.

    `reorder` lets sums be vectorised; unlike full fastmath, it keeps NaN and infinity. A `bare`
    kernel makes no array, and so need not count references to those that it is given, which would
    cost more than a short list's work. One that is inlined is bare too.
    """
    if function is None:
        return partial(kernel, reorder=reorder, bare=bare, inline=inline)
    compiled = numba.njit(
        nogil=True,
        forceinline=inline,
        _nrt=not (bare or inline),
        error_model="numpy",
        fastmath={"reassoc", "contract", "nsz"} if reorder else False,
    )(function)
    folder, theirs = _cache_folder(), numba.config.CACHE_DIR
    numba.config.CACHE_DIR = folder
    with suppress(RuntimeError):  # nowhere is writable: compile once a process
        compiled.enable_caching()
    numba.config.CACHE_DIR = theirs
    return compiled
