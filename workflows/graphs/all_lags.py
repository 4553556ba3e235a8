"""The default test beside the effective sample size from all lags, on the same series.

python workflows/graphs/all_lags.py [RECORDING...]
"""

import sys

import numpy as np
from scipy import stats

import mcflow
from mcflow.models.time_series import TimeSeries
from mcflow.randomness import Block
from mcflow.readers import read_series


def all_lags(series):
    """Holm on Student's t with n / (1 + 2 sum_k a_i(k) a_j(k)) rows, the sum taken by Parseval."""
    n, d = series.shape
    power = np.abs(np.fft.fft(stats.zscore(series), 2 * n, axis=0)) ** 2 / n
    pairs = np.triu_indices(d, 1)
    df, r = np.minimum(n, 2 * n * n / (power.T @ power)[pairs]) - 2, np.corrcoef(series.T)[pairs]
    return mcflow.adjust(2 * stats.t.sf(np.abs(r) * np.sqrt(df / (1 - r**2)), df), "holm") <= 0.05


def default(series):
    return mcflow.infer_graph(series, regressed=0)["significant"].to_numpy()


is_linked = np.eye(24, k=1, dtype=bool)[np.triu_indices(24, 1)]
for process, phi, rho in [
    ("white", 0, 0.22),
    ("ar1", 0.5, 0.28),
    ("ar1", 0.9, 0.5),
    ("ar2", 0.9, 0.5),
    ("long_memory", 0, 0.45),
    ("band_passed", 0, 0.4),
    ("filtered", 0, 0.4),
    ("bursty", 0.5, 0.35),
]:
    model = TimeSeries(d=24, n=300, process=process, phi=phi, graph="chain", rho=rho)
    samples = model.series(Block(seed=6, index=0, replicates=500))
    for test in default, all_lags:
        found = np.array([test(series) for series in samples])
        fwer, power = found[:, ~is_linked].any(axis=1).mean(), found[:, is_linked].mean()
        print(f"{process:12} phi {phi:<4} rho {rho:<5} {test.__name__:9} {fwer=:.3f} {power=:.3f}")
for path in sys.argv[1:]:
    series = read_series(path).drop(columns=["WM", "Vent", "Brain"], errors="ignore").to_numpy()
    print(path, {test.__name__: int(test(series).sum()) for test in (default, all_lags)})
