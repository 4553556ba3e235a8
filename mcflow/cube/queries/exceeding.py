"""A cube beside the proved bounds, and the cells that exceed one."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mcflow.cube.naming import about
from mcflow.cube.opening import manifest_of, sweep_of
from mcflow.cube.queries.intervals import interval
from mcflow.cube.queries.tables import narrow, tidy, variable
from mcflow.errors import InputError, unknown
from mcflow.procedures.guarantees import GUARANTEES, RATES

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
    cube: xr.Dataset, limit: Bound = "alpha", name: str | None = None, level: float = 0.95
) -> pd.DataFrame:
    """The cells whose rate is above the limit, all at once with this confidence (Bonferroni).

    With no `name`, each procedure is held at alpha to the `rate` that it controls. One that states
    none, and any against another limit, is held to its FDR.
    """
    ceiling = bound(cube, limit)
    if name or not isinstance(limit, str) or limit != "alpha" or "procedure" not in cube.coords:
        name = name or "fdr"
        return _above(cube, ceiling, name, level, int(variable(cube, name).count()))
    cells, tables = int(variable(cube, "fdr").count()), []
    for (rate, *at), labels in by_rate(cube).items():
        part = cube.sel(procedure=labels) if "procedure" in cube.dims else cube
        part = narrow(part, {at[0]: at[1]} if at else {})
        tables.append(_above(part, ceiling, rate, level, cells, "fdr").assign(rate=rate))
    table = pd.concat([one for one in tables if len(one)] or tables[:1], ignore_index=True)
    last = ["bound", "lower", "rate"]
    return table[[*table.columns.drop(last), *last]]


def _above(
    cube: xr.Dataset, ceiling: xr.DataArray, name: str, level: float, cells: int, *beside: str
) -> pd.DataFrame:
    value, shown = variable(cube, name), [*dict.fromkeys([*beside, name]), "bound"]
    table = tidy(cube.assign(bound=ceiling.broadcast_like(value)), shown)
    if not (value > ceiling).any():
        return table.assign(lower=np.nan).iloc[:0]
    lower = interval(cube, name, max(1 - 2 * (1 - level) / max(cells, 1), 1e-9))["lower"]
    table["lower"] = lower.to_numpy().ravel()
    return table[table["lower"] > table["bound"]].reset_index(drop=True)


def by_rate(cube: xr.Dataset) -> dict[tuple[Any, ...], list[str]]:
    """The store has each procedure's rate. An older one has only its name."""
    recorded, found = about(cube).get("identities", {}).get("procedure", {}), defaultdict(list)
    for label in np.ravel(cube["procedure"]).tolist():
        named, identity = GUARANTEES.get(label.partition("(")[0]), recorded.get(label, {})
        is_ours = named and "code" not in identity and not RATES[named.rate]
        rate, *at = identity.get("controls") or [named.rate if named and is_ours else "fdr"]
        is_held = rate in cube and (not at or at[1] in np.ravel(cube.coords.get(at[0], [])))
        found[(rate, *at) if is_held else ("fdr",)].append(label)
    return found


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
