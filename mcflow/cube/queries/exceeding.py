"""A cube beside the proved bounds, and the cells that exceed one."""

import numpy as np
import pandas as pd
import xarray as xr

from mcflow.cube.opening import manifest_of, sweep_of
from mcflow.cube.queries.intervals import interval
from mcflow.cube.queries.tables import tidy, variable
from mcflow.errors import InputError, unknown

Bound = str | float | xr.DataArray


def bound(cube: xr.Dataset, name: Bound = "alpha") -> xr.DataArray:
    """`alpha`, or a bound of `mcflow.conjecture.bounds` for BH, on the cube's coordinates."""
    if not isinstance(name, str):
        return xr.DataArray(name)
    if "alpha" not in cube.coords:
        raise InputError("this cube has no level alpha; give the bound as a number")
    if name == "alpha":
        return cube["alpha"]
    from mcflow.conjecture.bounds import BOUNDS

    if name not in BOUNDS:
        raise unknown("bound", name, ["alpha", *BOUNDS])
    return BOUNDS[name].value(cube["alpha"], *_sizes(cube)).rename(name)


def exceeding(
    cube: xr.Dataset, limit: Bound = "alpha", name: str = "fdr", level: float = 0.95
) -> pd.DataFrame:
    """The cells whose rate is above the limit, all at once with this confidence (Bonferroni)."""
    value, ceiling = variable(cube, name), bound(cube, limit)
    cells = max(int(value.count()), 1)
    table = tidy(cube.assign(bound=ceiling.broadcast_like(value)), [name, "bound"])
    if not (value > ceiling).any():
        return table.assign(lower=np.nan).iloc[:0]
    lower = interval(cube, name, max(1 - 2 * (1 - level) / cells, 1e-9))["lower"]
    table["lower"] = lower.to_numpy().ravel()
    return table[table["lower"] > table["bound"]].reset_index(drop=True)


def _sizes(cube: xr.Dataset) -> tuple[xr.DataArray, xr.DataArray]:
    """m and the mean m0 of each model."""
    is_plain = "scenario" not in cube.coords and not cube.coords.get("effect_sd", np.array(0)).any()
    is_plain &= bool((cube.coords.get("nulls", np.array("fixed")) == "fixed").all())
    if is_plain and "m" in cube.coords and ("m0" in cube.coords or "pi0" in cube.coords):
        m, m0 = cube["m"], cube["m0"] if "m0" in cube else (cube["m"] * cube["pi0"]).round()
        if not {"sided", "signs", "effect"} <= cube.coords.keys():
            return m, m0
        is_negative = (cube["signs"] != "equal") | (cube["effect"] < 0)
        is_negative |= (
            "pattern" in manifest_of(cube)["model_axes"] if "mcflow" in cube.attrs else False
        )
        if not (is_negative & (cube["sided"] == "one")).any():
            return m, m0
    sweep = sweep_of(cube, "model")
    names = [axis.name for axis in sweep.grid.dimensions]

    def count(*labels: object) -> tuple[float, float]:
        model = sweep.model_at(**dict(zip(names, labels, strict=True)))
        return model.setting[0], float(model.mean_m0)

    if not names:
        return xr.DataArray(count()[0]), xr.DataArray(count()[1])
    coordinates = [cube[name] for name in names]
    return xr.apply_ufunc(count, *coordinates, vectorize=True, output_core_dims=[(), ()])
