"""The tables of docs/findings/graphs.md, from the stores results/graphs_NAME.zarr.

python workflows/graphs/tables.py NAME...
"""

import sys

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
        case "recording":
            show(cube["fwer"], ["procedure"])
