"""Compiled loops: arrays in, arrays out."""

from mcflow.kernels.jit import kernel

__all__ = ["kernel"]
