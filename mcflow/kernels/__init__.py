"""Compiled loops: arrays in, arrays out."""

from mcflow.kernels.allocator import keep_freed_memory
from mcflow.kernels.jit import kernel, light_kernel, only_once

__all__ = ["kernel", "light_kernel", "only_once"]

keep_freed_memory()
