"""Compiled loops: arrays in, arrays out."""

from mcflow.kernels.allocator import keep_freed_memory
from mcflow.kernels.jit import kernel

__all__ = ["kernel"]

keep_freed_memory()
