"""The definition of efficiency, measured: does n E(estimate - oracle)^2 fall to 0?

A ratio of 1 between MSE and bound could be bias and variance cancelling by chance; this cannot.
Prints the gap over the efficiency bound, with its standard error.
"""

import numpy as np

from mcflow import pi0
from mcflow.models.mixture import Mixture

THETA, SUPPORT, REPLICATES = 0.7, 0.7, 4000
SIZES = [10**4, 10**6, 10**8, 10**10]
rng = np.random.default_rng(7)


def gap(estimator, model):
    cuts = estimator.cuts(model.n)
    finer = np.union1d(cuts, SUPPORT)
    counts = model.counts(rng, finer, REPLICATES // 10)
    oracle = counts[:, np.searchsorted(finer, SUPPORT) + 1 :].sum(axis=1) / (1 - SUPPORT) / model.n
    merged = np.add.reduceat(counts, np.append(0, np.searchsorted(finer, cuts) + 1), axis=1)
    return model.n * (estimator.from_counts(merged, model.n) - oracle) ** 2


print(f"{'estimator':<14}{'s':>5}" + "".join(f"{f'n = {n:.0e}':>18}" for n in SIZES))
for name in ("histogram", "celisse_robin", "one_step"):
    for s in (1, 1.4, 3, 10):
        print(f"{name:<14}{s:>5}", end="")
        for n in SIZES:
            model = Mixture(n=n, theta=THETA, s=s, support=SUPPORT)
            gaps = np.concatenate([gap(pi0.build(name), model) for _ in range(10)])
            gaps /= pi0.variance_bound(THETA, SUPPORT)
            print(f"{gaps.mean():>9.4f} ({gaps.std(ddof=1) / REPLICATES**0.5:.4f})", end="")
        print()
