"""The mean over the members of a random family."""

import numpy as np
import xarray as xr

from mcflow.cube.queries.tables import estimates
from mcflow.errors import InputError


def over_draws(cube: xr.Dataset) -> xr.Dataset:
    """Each estimate's mean over `draw`, with an error that covers the choice of members too."""
    if cube.sizes.get("draw", 1) < 2:
        raise InputError("a mean over draws needs two or more; give the model the key `draws`")
    is_inherited = cube.attrs.get("mcflow_format") == 1 or any(
        str(name).endswith("inherited") for name in cube
    )
    means = {}
    for name in estimates(cube):
        values, own = cube[name], cube[f"{name}_se"].mean("draw", skipna=False)
        spread = values.std("draw", ddof=1, skipna=False) / np.sqrt(cube.sizes["draw"])
        # Noise that the draws share does not show in their spread, and does not average out.
        is_shared = (values.max("draw") == values.min("draw")) | is_inherited
        least = own / np.sqrt(cube.sizes["draw"])
        means[name] = values.mean("draw", skipna=False)
        means[f"{name}_se"] = xr.where(is_shared, np.hypot(spread, own), np.maximum(spread, least))
    return xr.Dataset(means)
