"""What the cube of a probe says."""

import numpy as np
import pandas as pd
import xarray as xr

from mcflow.cube.queries.tables import meanings
from mcflow.inputs import defaults
from mcflow.models.within import Within, described


def is_probe(cube: xr.Dataset) -> bool:
    return "stage" in cube and "candidate" in cube.coords


def candidates(cube: xr.Dataset) -> pd.DataFrame:
    """A row for each candidate."""
    names = {"parameter": "shape", "ratio_se": "se"}
    order = "family", "parameter", "m", "m0", "ratio", "ratio_se", "stage", "upper", "lower"
    table = pd.DataFrame(
        {names.get(name, name): meanings(cube[name]).to_series() for name in order}
    )
    return table.astype({"m0": int} if table["m0"].notna().all() else {}).reset_index()


def violations(cube: xr.Dataset) -> int:
    return int((cube["lower"] > 1).sum())


def ceiling(cube: xr.Dataset) -> float:
    return float(cube["upper"].max(skipna=False))


def leader(cube: xr.Dataset) -> int:
    return int(cube["lower"].idxmax())


def verdict(cube: xr.Dataset) -> str:
    if (cube["replicates"] < cube["replicates_target"]).any() or not cube["lower"].count():
        return "The probe is unfinished, so there is no verdict."
    top = {
        str(name): x.values.item()
        for name, x in cube.sel(candidate=leader(cube)).compute().variables.items()
    }
    best = (
        "{rate} / alpha = {ratio:.5f} +- {ratio_se:.5f} (candidate {candidate}, {family}, m = {m})"
    ).format(rate=rate_of(cube), **top)
    if count := violations(cube):
        found = f"{count} of {int(cube['lower'].count())} leaders violate. The clearest has {best}."
    else:
        found = f"No violation confirmed. The leader has {best}."
    return (
        f"{found} None of the {cube.sizes['candidate']:,} candidates has a ratio above"
        f" {ceiling(cube):.5f}; a smaller excess could have been missed, and so could any model"
        f" that was not drawn. Each claim has {1 - defaults.PROBE_RISK:.1%} confidence."
        f" Searched: {_searched(cube)}."
    )


def rate_of(cube: xr.Dataset) -> str:
    return "FWER" if "fwer" in cube else "FDR"


def _searched(cube: xr.Dataset) -> str:
    keys = {name: values.item() for name, values in cube.coords.items() if not values.dims}
    signals = (
        False if keys.get("conjecture") == "simes" else None if keys.get("null_share") else True
    )
    given = np.empty(0) if (cube["family"] == "given").any() else None
    within = Within(keys.get("within"), keys.get("max_correlation"), given)
    return described(within, keys.get("df"), keys.get("sided", "two"), signals)
