"""Large cubes, and memory.

python -m benchmarks.scale [cube] [memory] [rules]    (on Linux)
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tomli_w

import mcflow
from benchmarks.timing import best_time, run_sections
from mcflow.store.location import Location
from mcflow.store.writer import writing

# Reports the seconds from the start of the process to its first merged result, then stops.
FIRST_RESULT = """
import re, sys, time, mcflow
from mcflow.store.writer import Writer
add, merged = Writer.add, []
def timed(*arguments):
    add(*arguments)
    merged.append(time.time() - float(sys.argv[4]))
    if merged[-1] > merged[0] + float(sys.argv[3]):
        raise KeyboardInterrupt
Writer.add = timed
try:
    mcflow.run(sys.argv[1], sys.argv[2], workers=1)
except KeyboardInterrupt:
    pass
peak = re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]
print([merged[0], int(peak) / 1024])
"""


def first_result(spec, folder, then_seconds):
    """Seconds until the first result, and the peak MB of the driver with its embedded worker."""
    Path(folder, "spec.toml").write_text(tomli_w.dumps(spec))
    words = [f"{folder}/spec.toml", f"{folder}/cube", str(then_seconds), str(time.time())]
    return json.loads(subprocess.check_output([sys.executable, "-c", FIRST_RESULT, *words]))


def fill(store):
    """Give half the cells incompressible sums, as a long run would."""
    with writing(Location(f"{store}/cube"), mcflow.Sweep.load(f"{store}/spec.toml")) as writer:
        half = np.arange(writer.sweep.shape[0] // 2)
        sums = np.random.default_rng(1).random(writer.sums["main"][half].shape)
        sums[..., :2], sums[..., -2:] = 1, 0
        columns = np.arange(sums.shape[1])
        writer.add("main", half, columns, np.zeros(sums.shape[:2]), sums)
        writer.flush()


def cube():
    effects, rhos = np.linspace(0.1, 5, 100).tolist(), np.linspace(0, 0.99, 100).tolist()
    model = {"m": 20, "pi0": 0.8, "effect": effects, "rho": rhos, "covariance": "ar1"}
    methods = {
        "procedures": ["bh", "by", "holm", "sidak"],
        "alpha": [k / 200 for k in range(1, 26)],
    }
    draws = {"m": 20, "pi0": 0.8, "effect": effects, "covariance": "lkj", "draws": 10_000}
    for name, spec in {
        "10^4 models x 100 rules": {**methods, "model": model},
        "10^6 models x 1 rule": {"model": draws},
    }.items():
        with tempfile.TemporaryDirectory() as folder:
            print(name, "start: {:.1f} s, {:.0f} MB".format(*first_result(spec, folder, 0)))
            fill(folder)
            print(name, "resume: {:.1f} s, {:.0f} MB".format(*first_result(spec, folder, 0)))
            for axis, label in (("effect", 5.0), ("procedure", "bh")):

                def select(store=f"{folder}/cube", where=((axis, label),)):
                    return mcflow.open(store).sel(dict(where))[["fdr", "fdr_se"]].load()

                print(name, f"open and select one {axis}: {best_time(select):.2f} s")
            status = [sys.executable, "-m", "mcflow", "status", f"{folder}/cube"]
            seconds = best_time(lambda status=status: subprocess.check_output(status), 1)
            print(name, f"mcflow status: {seconds:.2f} s")


def memory():
    """The embedded worker shares the driver's process, so each figure bounds both."""
    all_kinds = ["bh", "holm", "hommel", "bky", "storey", "maxt_oracle_stepdown"]
    for m, replicates, procedures in [
        (2, 10**6, ["bh"]),
        (2, 10**9, ["bh"]),
        (100_000, 2000, all_kinds[:2]),
        (100_000, 32, all_kinds),
    ]:
        model = {"m": m, "pi0": 0.5, "effect": 3.0, "covariance": "ar1", "rho": 0.5}
        spec = {"replicates": replicates, "procedures": procedures, "model": model}
        with tempfile.TemporaryDirectory() as folder:
            peak = first_result(spec, folder, 1e9)[1]
        print(
            f"m = {m:<7} {replicates:>13,} replicates, {len(procedures)} procedures: {peak:.0f} MB"
        )


def rules():
    for m, levels, replicates in (10, 5000, 10**6), (10**7, 50, 4):
        model = {"m": m, "pi0": 0.9, "effect": 3.0, "covariance": "ar1", "rho": 0.5}
        methods = {"procedures": ["bh", "holm"], "alpha": np.linspace(0.01, 0.2, levels).tolist()}
        with tempfile.TemporaryDirectory() as folder:
            peak = first_result({"replicates": replicates, "model": model, **methods}, folder, 1e9)[
                1
            ]
        print(f"m = {m:,}, {2 * levels:,} rules: {peak:.0f} MB")


if __name__ == "__main__":
    run_sections(cube, memory, rules)
