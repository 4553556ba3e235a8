"""Graphs from recordings beside TestCor, of groups beside nilearn, and the reader beside pandas.

python -m benchmarks.graphs [testcor | large | group | files]
"""

import resource
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import mcflow
from benchmarks.timing import best_time
from mcflow.models.time_series import TimeSeries
from mcflow.randomness import Block
from mcflow.readers import read_p_values, read_series
from mcflow.statistics import correlation_matrix, upper

PEERS = {"maxt_stepdown": "MaxTinfty", "romano_wolf_stepdown": "BootRW"}
R_CODE = """
suppressMessages(library(TestCor))
x <- as.matrix(read.table("{path}"))
cat(system.time(ApplyFwerCor(x, 0.05, "fisher", "{method}", 1000, stepdown = TRUE))[["elapsed"]])
"""


def recording(d: int, n: int) -> np.ndarray:
    """AR(1) series in four networks."""
    graph = {"graph": "stochastic_block", "communities": 4, "density": 1, "between": 0}
    return TimeSeries(d=d, n=n, process="ar1", phi=0.5, rho=0.3, **graph).series(Block(0, 0, 1))[0]


def peer_seconds(path: Path, method: str) -> float | None:
    if not shutil.which("Rscript"):
        return None
    code = R_CODE.format(path=path, method=method)
    done = subprocess.run(["Rscript", "-e", code], capture_output=True, text=True)
    return None if done.returncode else float(done.stdout.split()[-1])


def testcor(folder: Path) -> None:
    for n in 122, 3600:  # the thesis's rats at wavelet scale 5, roughly, and in full
        series = recording(51, n)
        np.savetxt(folder / "series.txt", series)
        for procedure, method in PEERS.items():
            theirs = peer_seconds(folder / "series.txt", method)
            for independent in False, True:
                options = {"procedure": procedure, "independent": independent}
                ours = best_time(partial(mcflow.infer_graph, series, **options))
                peer = f"TestCor {theirs:.2f} s, {theirs / ours:.0f}x" if theirs else "no TestCor"
                print(f"51 x {n} {procedure} {independent=}: {ours:.3f} s; {peer}", flush=True)


def large(_: Path) -> None:
    for d, n, repeats in (90, 2048, 2), (400, 1200, 1):
        series = recording(d, n)
        for procedure in "holm", *PEERS:
            for option in {}, {"partial": True}, {"independent": True}:
                job = partial(mcflow.infer_graph, procedure=procedure, **option)
                job(series[:50, :5])  # compiles
                seconds = best_time(partial(job, series), repeats)
                print(f"{d} x {n} {procedure} {option}: {seconds:.3f} s", flush=True)
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10:.0f} MiB")


def group(_: Path) -> None:
    """Ours starts from the series; nilearn is handed the subjects' correlations."""
    rng = np.random.default_rng(0)
    series, groups, age = (
        rng.normal(size=(100, 200, 200)),
        np.arange(100) >= 60,
        rng.normal(size=100),
    )
    mcflow.infer_group(series[:, :, :5], groups, age)  # compiles
    ours = best_time(partial(mcflow.infer_group, series, groups, age), 2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
    print(f"100 subjects x 200 regions, 10,000 draws: {ours:.2f} s, {peak:.0f} MiB", flush=True)
    if find_spec("nilearn"):
        from nilearn.mass_univariate import permuted_ols

        z = np.arctanh(upper(correlation_matrix(series)))
        job = partial(permuted_ols, 1.0 * groups[:, None], z, age[:, None], n_perm=10_000)
        theirs = best_time(job, 1)
        print(f"nilearn's permuted_ols {theirs:.1f} s, {theirs / ours:.0f}x")


def files(folder: Path) -> None:
    """pandas needs no detection here: the files are in its default layout."""
    path = folder / "table.csv"
    for name, table, read in (
        ("400 x 1200 series", pd.DataFrame(recording(400, 1200)).add_prefix("roi"), read_series),
        (
            "10^6 p-values",
            pd.DataFrame({"p": np.random.default_rng(0).random(10**6)}),
            read_p_values,
        ),
    ):
        table.to_csv(path, index=False)
        ours = best_time(partial(read, path))
        theirs = best_time(partial(pd.read_csv, path))
        print(f"{name}: {ours:.3f} s; pandas {theirs:.3f} s, {theirs / ours:.2f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        for part in testcor, large, group, files:
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(Path(folder))
