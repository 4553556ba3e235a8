"""The tables of docs/findings/graphs.md, from the stores results/graphs_NAME.zarr.

python workflows/graphs/tables.py NAME...
"""

import sys

import numpy as np
import xarray as xr

import mcflow


def show(values, rows):
    table = values.squeeze(drop=True).to_series()
    columns = [level for level in table.index.names if level not in rows]
    print(table.unstack(columns).to_string(float_format="{:.3f}".format), end="\n\n")


for name in sys.argv[1:]:
    cube = mcflow.open(f"results/graphs_{name}.zarr")
    print(name)
    match name:
        case "validity":
            for procedure in cube["procedure"].values:
                print(procedure)
                show(cube["fwer"].sel(procedure=procedure), ["process"])
        case "white_power":
            ratio = cube["power"].sel(independent=False) / cube["power"].sel(independent=True)
            show(ratio, ["d", "n", "procedure"])
        case "autocorrelation":
            show(cube["fwer"], ["process", "phi"])
        case "bursts":
            show(cube["fwer"], ["n", "phi"])
        case "cleaning" | "cleaning_filters" | "cleaning_short" | "cleaning_large":
            show(cube["fwer"], ["d", "n", "phi", "filter", "confounds"])
        case "cleaning_strong":
            show(cube["fwer"], ["filter", "confounds", "confound_process"])
        case "cleaning_power":
            cube = cube.compute()
            rates = xr.DataArray(0.05), cube["fwer"], cube["power"]
            along = [[], ["alpha"], ["alpha"]]
            calibrated = xr.apply_ufunc(np.interp, *rates, input_core_dims=along, vectorize=True)
            for values in cube["fwer"].sel(alpha=0.05), cube["power"].sel(alpha=0.05), calibrated:
                show(values, ["filter", "confounds", "declared"])
        case "recording":
            show(cube["fwer"], ["procedure"])
