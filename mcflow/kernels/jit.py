"""How every loop is compiled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property, partial, update_wrapper
from typing import Any

import numpy as np

MOST_INTERPRETED = 50_000
"""Values. Python takes as long over these as numba takes to load."""
_IS_INTERPRETING = ContextVar("is_interpreting", default=False)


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
    import numba

    from mcflow.kernels.cache import SharedCache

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


class LightKernel:
    """A kernel that is a few passes over a list, and gives the same bits in plain Python. numba
    is not loaded until it is needed."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.py_func = function
        update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Any:
        return (self.py_func if _IS_INTERPRETING.get() else self._compiled)(*arguments)

    @cached_property
    def _compiled(self) -> Any:
        return kernel(self.py_func)

    @property
    def _numba_type_(self) -> Any:
        """What numba asks, when another kernel calls this one."""
        return self._compiled._numba_type_


light_kernel = LightKernel


@contextmanager
def only_once(size: int) -> Iterator[None]:
    """For a process whose whole work is one list of this size: a short one is not compiled for."""
    token = _IS_INTERPRETING.set(size <= MOST_INTERPRETED)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        _IS_INTERPRETING.reset(token)
