"""How every loop is compiled."""

from contextlib import suppress
from functools import partial
from typing import Any

import numba

from mcflow.kernels.cache import SharedCache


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
    with suppress(RuntimeError):  # nowhere is writable: compile once a process
        compiled._cache = SharedCache(function)
    return compiled
