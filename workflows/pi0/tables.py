"""Print the tables of docs/findings/pi0.md from the stores of the specs in this folder."""

import xarray as xr

import mcflow
from mcflow import pi0


def show(title, data, name, rows, columns, digits=2):
    """`name`, with its standard error in brackets."""
    frame = data[[name, f"{name}_se"]].to_dataframe().dropna(subset=name)
    text = frame.apply(
        lambda row: f"{row[name]:.{digits}f} ({row[f'{name}_se']:.{digits}f})", axis=1
    )
    table = text.rename("text").reset_index().pivot(index=rows, columns=columns, values="text")
    print(f"\n{title}\n{table.to_string()}")


def opened(name):
    return mcflow.open(f"results/pi0_{name}.zarr").drop_vars("clipped").load()


grid = opened("slides_grid")
for theta in grid.theta.values:
    slopes = pi0.mse_slope(grid.sel(theta=theta))
    show(f"Slopes at theta = {theta}", slopes, "slope", "estimator", ["support", "s"], 3)
ratios = pi0.efficiency_ratio(grid.sel(n=15_000, support=0.7))
show("n MSE / bound at n = 15,000", ratios, "mse_ratio", "estimator", ["s", "theta"])

by_theta = [cube.squeeze("theta") for _, cube in opened("efficiency").groupby("theta")]
for study in (*by_theta, opened("efficiency_shapes")):
    print(f"\ntheta = {study.theta.item()}")
    slopes = pi0.mse_slope(study.sel(n=slice(10**4, 10**6)))
    show("Slopes, n = 10^4 to 10^6", slopes, "slope", "estimator", ["support", "s"], 3)
    ratios = pi0.efficiency_ratio(study.sel(support=0.7))
    for name in ("mse_ratio", "variance_ratio"):
        show(name, ratios, name, ["estimator", "s"], "n")

dependent = opened("adaptive_bh").squeeze("alpha")
spread = dependent["variance"] ** 0.5
spread = xr.Dataset({"sd": spread, "sd_se": dependent["variance_se"] / (2 * spread)})
for sided in ("one", "two"):
    for data, name, rows in [
        (dependent, "fdr", "procedure"),
        (dependent, "power", "procedure"),
        (dependent, "bias", "estimator"),
        (spread, "sd", "estimator"),
    ]:
        show(f"{name}, {sided}-sided", data.sel(sided=sided), name, rows, ["covariance", "rho"], 4)
