"""A violation at a smaller m than the search finds with one factor: the two signals follow the
mean of the nulls itself, which says more about each null than their common factor does."""

import numpy as np

import mcflow

M0, RHO, MEAN = 210, 0.07387, 4.555

nulls = np.full((M0, M0), RHO) + (1 - RHO) * np.eye(M0)
to_signal = -np.ones(M0) / np.sqrt(nulls.sum())
weights = np.vstack([np.eye(M0), to_signal, to_signal])
model = {
    "covariance": weights @ nulls @ weights.T,
    "mean": np.r_[np.zeros(M0), MEAN, MEAN],
    "sampler": "tail",
}
spec = {"seed": 1, "replicates": 40_000_000, "alpha": 0.05, "model": model}
cube = mcflow.run(spec, "results/conjecture/beyond_one_factor.zarr", workers=1)
print(
    f"m = {M0 + 2}: FDR / alpha = {cube.fdr.item() / 0.05:.5f} +- {cube.fdr_se.item() / 0.05:.5f}"
)
