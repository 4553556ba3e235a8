"""`mcflow.run` on one core, start-up and store included, beside release 0.1.0 and `baselines`.

python -m benchmarks.sweeps [cells] [sweeps] [others] [dense] [avx2] [probe] [workers] [start]
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import mcflow
from benchmarks import baselines
from benchmarks.timing import best_time, run_sections
from benchmarks.versions import ROOT, Version, both_versions

SIX = ["bh", "bonferroni", "by", "hochberg", "holm", "sidak"]
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}


def spec(procedures=("bh",), alpha=(0.05,), **model):
    """The statistics are always drawn in full."""
    model = {"pi0": 0.8, "effect": 3.0, "sampler": "statistics", **model}
    return {"procedures": procedures, "alpha": alpha, "model": model}


def check_agreement(one, one_se, other, other_se, floor=0.0):
    """A baseline that computed something else would be no baseline."""
    assert (
        abs(np.ravel(one) - np.ravel(other))
        <= 6 * np.hypot(np.ravel(one_se), np.ravel(other_se)) + floor
    ).all()


def compare(versions, label, keys, units, numpy=None):
    """Nanoseconds a unit, and the ratios."""
    (ours, *found), (theirs, *released) = (version.time(keys) for version in versions)
    check_agreement(*found, *released, floor=1e-3)
    line = f"{label:34} {1e9 * ours / units:8.2f} release {1e9 * theirs / units:8.2f}"
    line += f" {theirs / ours:5.1f}x"
    if numpy:
        m, few, results = keys["model"]["m"], numpy[0], []
        seconds = best_time(lambda: results.append(baselines.numpy_sweep(m, *numpy)), 2) / few
        fdr, square = results[0][..., 0, 0], results[0][..., 1, 0]
        check_agreement(*found, fdr, np.sqrt((square - fdr**2) / few), floor=3 / few)
        line += f"  NumPy {1e9 * seconds / units:6.1f} {seconds / ours:5.1f}x"
    print(line, flush=True)


CELLS = [
    (10, "equicorrelated"),
    (100, "equicorrelated"),
    (100, "ar1"),
    (370, "block"),
    (1000, "independent"),
    (1000, "equicorrelated"),
    (2300, "toeplitz"),
    (4950, "pairwise"),
    (7000, "ar1"),
    (26_000, "factor"),
    (100_000, "equicorrelated"),
    (100_000, "ar1"),
]


def cells(sizes=CELLS, **settings):
    print("One cell of BH: ns a statistic")
    with both_versions(**settings) as versions:
        for m, covariance in sizes:
            rho = {} if covariance in ("independent", "pairwise") else {"rho": 0.5}
            numpy = 20_000_000 // m, covariance, [0.5], [3.0], ["bh"], [0.05]
            has_baseline = covariance in ("independent", "equicorrelated", "ar1") and not settings
            pi0 = 0.98 if covariance == "pairwise" else 0.8  # one of its 100 groups is shifted
            keys = spec(m=m, covariance=covariance, pi0=pi0, **rho)
            compare(versions, f"m = {m:,}, {covariance}", keys, m, has_baseline and numpy)


def avx2():
    print("With the compiler held to AVX2")
    cells(
        [(10, "equicorrelated"), (100, "ar1"), (1000, "equicorrelated"), (100_000, "ar1")], **AVX2
    )


def sweeps():
    print("20 models x 6 procedures x 2 levels: ns a statistic and model")
    rhos, effects, alphas = [0.0, 0.2, 0.5, 0.8], [1.0, 2.0, 2.5, 3.0, 4.0], [0.05, 0.1]
    with both_versions() as versions:
        for m in (10, 35, 100, 1000, 10_000, 100_000):
            keys = spec(SIX, alphas, m=m, covariance="equicorrelated", rho=rhos, effect=effects)
            numpy = 1_000_000 // m, "equicorrelated", rhos, effects, SIX, alphas
            compare(versions, f"m = {m:,}", keys, 20 * m, numpy)


def others():
    print("One cell of other procedures, AR(1): ns a statistic")
    with both_versions() as versions:
        for m in (1000, 30):
            for name in ("storey", "bky", "hommel", "plug-in"):
                compare(
                    versions, f"m = {m:,}, {name}", spec([name], m=m, covariance="ar1", rho=0.5), m
                )
        moving = spec(m=1000, covariance="ar1", rho=0.5, signs="random", placement="random")
        compare(versions, "m = 1,000, random signs and places", moving, 1000)
        compare(versions, "m = 50, tail", spec(m=50, covariance="ar1", rho=0.5, sampler="tail"), 50)
        print("Correlation tests, d = 10, n = 100: ns a replicate")
        model = {"kind": "correlation", "d": 10, "n": 100, "graph": "chain", "rho": 0.3}
        for name in ("maxt_stepdown", "romano_wolf_stepdown"):
            compare(versions, name, {"procedures": [name], "alpha": 0.1, "model": model}, 1)


def dense():
    print("Dense Sigma: ns a statistic")
    with both_versions() as versions:
        for m in (50, 300, 777, 2000):
            sigma = 0.7 ** abs(np.subtract.outer(range(m), range(m))) * 0.8 + 0.2
            compare(versions, f"m = {m:,}", spec(covariance=sigma), m)


def probe():
    with both_versions() as versions, tempfile.TemporaryDirectory() as folder:

        def run(version, *words):
            store = tempfile.mkdtemp(dir=folder)
            command = [
                sys.executable,
                "-P",
                "-m",
                "mcflow",
                "probe",
                "-o",
                store,
                "--workers",
                "1",
                *words,
            ]
            subprocess.run(command, env=version.environment, check=True, capture_output=True)

        for version in versions:
            run(version, "--candidates", "10", "--leaders", "1")  # compiles
        for words in ("--candidates 5000 --block-m 50", "--candidates 1000"):
            ours, theirs = (best_time(partial(run, v, *words.split()), 1) for v in versions)
            print(f"probe {words:32} {ours:.1f} s, release {theirs:.1f} s, {theirs / ours:.1f}x")


def workers():
    """Beside the most that the machine gives: two runs at once, in processes that share nothing."""
    versions = Version(ROOT), Version(ROOT)
    with ThreadPoolExecutor(2) as pool:
        for m in (100, 5000):
            keys = spec(m=m, covariance="ar1", rho=0.5)
            one, two = (versions[0].time(keys, count, 6)[0] for count in (1, 2))
            apart = (
                max(pool.map(lambda version, keys=keys: version.time(keys, 1, 6)[0], versions)) / 2
            )
            print(f"m = {m:<7} two workers give {one / two:.2f}x one; two runs, {one / apart:.2f}x")
    for version in versions:
        version.process.communicate()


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
        demo = "-m", "mcflow", "run", ROOT / "workflows/demo.toml", "--replicates", "100", "-o"
        os.environ["NUMBA_CACHE_DIR"] = f"{folder}/cache"
        first, second = (best_time(partial(python, *demo, f"{folder}/{n}"), 1) for n in "ab")
        print(f"compiling the demo   {first - second:.1f} s")


if __name__ == "__main__":
    with threadpool_limits(1):
        run_sections(cells, sweeps, others, dense, avx2, probe, workers, start)
