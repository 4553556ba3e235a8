"""A sweep: its spec, and the grid of cells that the spec spans."""

from mcflow.sweep.spec import Sweep

__all__ = ["Sweep"]
