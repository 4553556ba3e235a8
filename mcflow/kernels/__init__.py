"""Compiled loops: arrays in, arrays out."""

import numpy as np

from mcflow.kernels.jit import kernel

__all__ = ["kernel"]

# Until it has freed a block this large, glibc hands smaller ones back to the system, and every
# temporary array then pays for fresh pages: three times the cost of `adjust`.
np.empty(2**21)
