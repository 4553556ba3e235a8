"""A cube's type."""

from typing import TYPE_CHECKING

import xarray as xr

if TYPE_CHECKING:
    from mcflow.cube.accessor import CubeAccessor

    class Cube(xr.Dataset):
        """An `xarray.Dataset`, of which editors know that it has `.mcflow`."""

        mcflow: CubeAccessor

else:
    Cube = xr.Dataset
