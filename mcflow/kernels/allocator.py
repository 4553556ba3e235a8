"""glibc hands freed blocks back to the system, and every temporary array then pays for fresh pages:
up to three times the cost of the work."""

import ctypes
import os
import platform

import numpy as np

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_BLOCK = 2**24


def keep_freed_memory() -> None:
    np.empty(_BLOCK, np.uint8)  # glibc keeps blocks as large as any that it has freed
    # Dask's nanny sets this variable, which switches that off.
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, _BLOCK)
        libc.mallopt(_TRIM_THRESHOLD, 2 * _BLOCK)
