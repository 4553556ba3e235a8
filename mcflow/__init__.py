"""Distributed Monte Carlo for multiple testing."""

import lazy_loader

from mcflow.cube.registration import register_accessor

__version__ = "0.2.0"

# Each name is imported on first use, so that `import mcflow` does not wait for Dask or numba.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# A star import must not hide the builtin `open`, or the standard library's `statistics`.
__all__ = [name for name in _names if name not in ("open", "statistics")]

register_accessor()
