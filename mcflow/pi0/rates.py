"""How fast, and how efficiently, estimators converge: functions of a sweep's cube."""

from typing import TYPE_CHECKING

import numpy as np

from mcflow.errors import InputError
from mcflow.pi0.efficiency import variance_bound

if TYPE_CHECKING:
    import xarray as xr


def mse_slope(cube: "xr.Dataset", along: str | None = None) -> "xr.Dataset":
    """The least-squares slope of log MSE on log n. The parametric rate is -1.

    Lists of different lengths share no noise, so the Monte Carlo errors of the points add in
    squares. Unfinished cells are left out.

    Args:
        cube: A sweep of estimators.
        along: The axis of sizes. The default is `n`, or else `m`.

    Returns:
        `slope` and `slope_se`.

    Example:
        >>> model = {"kind": "mixture", "n": [1000, 100_000], "theta": 0.7, "support": 0.7}
        >>> cube = mcflow.run({"estimators": "oracle", "model": model})
        >>> round(mcflow.pi0.mse_slope(cube).slope.item(), 1)
        -1.0
    """
    along = along or ("n" if "n" in cube.coords else "m")
    _require(cube, "mse", along)
    if cube.sizes.get(along, 1) < 2:
        raise InputError(f"a slope needs at least two values of '{along}'")
    mse = cube["mse"].where(cube["mse"] > 0)
    x = cube[along].copy(data=np.log(cube[along].values)).where(mse.notnull())
    centred = x - x.mean(along)
    weights = centred / (centred**2).sum(along).where(mse.count(along) > 1)
    slope = (weights * mse.pipe(np.log)).sum(along, min_count=2)
    variance = ((weights * cube["mse_se"] / mse) ** 2).sum(along, min_count=2)
    return slope.to_dataset(name="slope").assign(slope_se=variance**0.5)


def efficiency_ratio(cube: "xr.Dataset") -> "xr.Dataset":
    """How far estimators are from the efficiency bound.

    Args:
        cube: A sweep of estimators on the `mixture` model.

    Returns:
        `mse_ratio` and `variance_ratio`, each with `_se`: n times the MSE or the variance, over
        the bound. They are NaN at support 1, which has no finite bound.

    Example:
        >>> model = {"kind": "mixture", "n": [1000, 100_000], "theta": 0.7, "support": 0.7}
        >>> cube = mcflow.run({"estimators": "oracle", "model": model})
        >>> round(mcflow.pi0.efficiency_ratio(cube).mse_ratio.mean().item(), 1)
        1.0
    """
    _require(cube, "mse", "n", "theta", "support")
    bound = variance_bound(cube["theta"], cube["support"])
    scale = cube["n"] / bound.where((cube["support"] < 1) & (bound > 0))
    names = {
        f"{name}{error}": f"{name}_ratio{error}"
        for name in ("mse", "variance")
        for error in ("", "_se")
    }
    return (cube[list(names)] * scale).rename(names)


def _require(cube: "xr.Dataset", *names: str) -> None:
    for name in names:
        if name not in cube.variables:
            raise InputError(f"the cube has no '{name}'")
