"""`mcflow.run` on one core, start-up and store included, beside `baselines`.

python -m benchmarks.sweeps [cells] [sweeps] [others] [dense] [workers] [start]
"""

import multiprocessing
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import mcflow
from benchmarks import baselines
from benchmarks.timing import best_time, run_sections
from mcflow.kernels.normals import fill_normals

SIX = ["bh", "bonferroni", "by", "hochberg", "holm", "sidak"]


def run(replicates, workers=1, procedures=("bh",), alpha=(0.05,), **model):
    """Seconds a replicate, and the cube. The statistics are always drawn in full."""
    model = {"pi0": 0.8, "effect": 3.0, "sampler": "statistics", **model}
    spec = {"replicates": replicates, "procedures": procedures, "alpha": alpha, "model": model}
    cubes = []

    def once(replicates=None):
        with tempfile.TemporaryDirectory() as store:
            cubes.append(mcflow.run(spec, store, workers=workers, replicates=replicates))

    once(2)  # compiles
    return best_time(once, 1) / replicates, cubes[-1]


def baseline(function, m, replicates, *arguments):
    results = []
    seconds = best_time(lambda: results.append(function(m, replicates, *arguments)), 2)
    return seconds / replicates, results[0]


def check_agreement(cube, moments, replicates):
    """A baseline that computed something else would be no baseline."""
    fdr, square = moments[..., 0, 0].ravel(), moments[..., 1, 0].ravel()
    error = np.sqrt((square - fdr**2) / replicates + cube.fdr_se.values.ravel() ** 2)
    assert (abs(cube.fdr.values.ravel() - fdr) <= 6 * error + 3 / replicates).all()


def cells():
    print("One cell of BH: ns a statistic for mcflow, NumPy and SciPy, and the two ratios")
    for m, covariance in [
        (10, "equicorrelated"),
        (100, "equicorrelated"),
        (100, "ar1"),
        (1000, "independent"),
        (1000, "equicorrelated"),
        (7000, "ar1"),
        (100_000, "equicorrelated"),
    ]:
        rho = {} if covariance == "independent" else {"rho": 0.5}
        ours, cube = run(1_500_000_000 // m, m=m, covariance=covariance, **rho)
        few = 20_000_000 // m
        numpy, moments = baseline(
            baselines.numpy_sweep, m, few, covariance, [0.5], [3.0], ["bh"], [0.05]
        )
        check_agreement(cube, moments, few)
        scipy, _ = baseline(baselines.scipy_cell, m, few // 4, covariance, 0.5, 3.0, 0.05)
        times = " ".join(f"{1e9 * time / m:6.2f}" for time in (ours, numpy, scipy))
        print(f"m = {m:<7} {covariance:15} {times} {numpy / ours:5.1f}x {scipy / ours:5.1f}x")


def sweeps():
    print("20 cells x 6 procedures x 2 levels: ns a statistic and cell for mcflow and NumPy")
    rhos, effects, alphas = [0.0, 0.2, 0.5, 0.8], [1.0, 2.0, 2.5, 3.0, 4.0], [0.05, 0.1]
    for m in (10, 100, 1000, 10_000, 100_000):
        model = {"m": m, "covariance": "equicorrelated", "rho": rhos, "effect": effects}
        ours, cube = run(100_000_000 // m, procedures=SIX, alpha=alphas, **model)
        few = 1_000_000 // m
        numpy, moments = baseline(
            baselines.numpy_sweep, m, few, "equicorrelated", rhos, effects, SIX, alphas
        )
        check_agreement(cube, moments, few)
        times = " ".join(f"{1e9 * time / m / 20:6.2f}" for time in (ours, numpy))
        print(f"m = {m:<7} {times} {numpy / ours:5.1f}x")


def others():
    print("One cell of each other procedure at m = 1,000: ns a statistic")
    for name, replicates in {
        "holm": 400_000,
        "storey": 200_000,
        "bky": 200_000,
        "hommel": 100_000,
        "maxt_oracle_stepdown": 10_000,
    }.items():
        ours, _ = run(replicates, procedures=[name], m=1000, covariance="ar1", rho=0.5)
        print(f"{name:22} {1e9 * ours / 1000:6.1f}")


def dense():
    print("Dense Sigma: us a replicate for mcflow, and for its normals and matrix product alone")
    for m in (50, 300, 2000):
        sigma = 0.7 ** abs(np.subtract.outer(range(m), range(m)))
        ours, _ = run(int(2e11 / (m * (m + 150))), covariance=sigma)
        noise, out = np.empty((2, max(2**17 // m, 256), m))
        rng = np.random.Generator(np.random.SFC64(1))

        def floor(rng=rng, noise=noise, sigma=sigma, out=out):
            fill_normals(rng, noise)
            np.matmul(noise, sigma, out=out)

        least = best_time(floor, 20) / len(noise)
        print(f"m = {m:<7} {1e6 * ours:8.3f} {1e6 * least:8.3f} {ours / least:5.2f}x the floor")


def workers():
    """Beside the most that the machine gives: two runs at once, in processes that share nothing."""
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for m in (100, 5000):
            job = partial(_seconds, m)
            rounds = [(job(1), job(2), max(pool.map(job, [1, 1])) / 2) for _ in range(3)]
            one, two, apart = np.min(rounds, axis=0)
            print(f"m = {m:<7} two workers give {one / two:.2f}x one; two runs, {one / apart:.2f}x")


def _seconds(m, workers):
    return run(3 * 10**9 // m, workers, m=m, covariance="ar1", rho=0.5)[0]


def start():
    with tempfile.TemporaryDirectory() as folder:
        spec = Path(folder, "tiny.toml")
        spec.write_text("replicates = 1000\n[model]\nm = 10\n")
        stores = (f"{folder}/{n}" for n in range(9))

        def python(*words):
            subprocess.run([sys.executable, *words], check=True, capture_output=True)

        for name, job in {
            "import mcflow": lambda: python("-c", "import mcflow"),
            "mcflow --help": lambda: python("-m", "mcflow", "--help"),
            "mcflow run, tiny": lambda: python("-m", "mcflow", "run", spec, "-o", next(stores)),
            "mcflow.run, tiny": lambda: mcflow.run(spec, next(stores)),
            "mcflow status": lambda: python("-m", "mcflow", "status", f"{folder}/0"),
            "mcflow show": lambda: python("-m", "mcflow", "show", f"{folder}/0"),
        }.items():
            print(f"{name:20} {best_time(job):.2f} s")


if __name__ == "__main__":
    with threadpool_limits(1):
        run_sections(cells, sweeps, others, dense, workers, start)
