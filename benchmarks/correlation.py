"""Correlation tests on one core, beside TestCor's SimuFwer where R has it.

Our times are those of a whole `mcflow.run`, with its cluster and store, after compiling.
"""

import argparse
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import mcflow

PEERS = {"holm_sidak": "Sidak", "maxt_stepdown": "MaxTinfty", "romano_wolf_stepdown": "BootRW"}
SIZES = ["10x100", "6x60", "10x25", "10x2000", "15x400", "26x200", "40x80"]
STUDY = Path(__file__).parents[1] / "workflows" / "correlation" / "four_graphs.toml"
TESTCOR = """
gamma <- diag({d}); gamma[abs(row(gamma) - col(gamma)) == 1] <- 0.3
seconds <- function(count) system.time(
    TestCor::SimuFwer(gamma, {n}, count, 0.1, "empirical", "{method}", 1000, stepdown = TRUE)
)[["elapsed"]]
invisible(seconds(1))
count <- 2
while ((taken <- seconds(count)) < 0.3) count <- count * 4
cat(taken / count)
"""


def run_seconds(spec, replicates):
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        mcflow.run(spec, Path(folder, "cube.zarr"), workers=1, replicates=replicates)
        return time.perf_counter() - start


def chain(d, n, procedures):
    model = {"kind": "correlation", "d": d, "n": n, "graph": "chain", "rho": 0.3}
    return {"seed": 1, "replicates": 1, "alpha": 0.1, "procedures": procedures, "model": model}


def ours(d, n, procedure):
    """Seconds a replicate, in a run of more than a second."""
    spec, replicates = chain(d, n, [procedure]), 64 if "stepdown" in procedure else 100_000
    while (taken := run_seconds(spec, replicates)) < 1:
        replicates = int(replicates * min(2 / taken, 10))
    return taken / replicates


def rscript(code):
    """What R prints; nothing if it fails, with its error on stderr."""
    return subprocess.run(["Rscript", "-e", code], stdout=subprocess.PIPE, text=True).stdout


def compare(sizes):
    has_peer = shutil.which("Rscript") and rscript('cat(system.file(package = "TestCor"))')
    if not has_peer:
        print("R has no TestCor here, so only mcflow is timed.")
    run_seconds(chain(10, 100, list(PEERS)), 64)
    print(f"{'d':>4}{'n':>6}  {'procedure':22}{'mcflow, us':>12}{'TestCor, us':>13}{'ratio':>8}")
    for size in sizes:
        d, n = map(int, size.split("x"))
        for procedure, method in PEERS.items():
            mine = ours(d, n, procedure)
            line = f"{d:4}{n:6}  {procedure:22}{mine * 1e6:12.2f}"
            if has_peer and (theirs := rscript(TESTCOR.format(d=d, n=n, method=method))):
                line += f"{float(theirs) * 1e6:13.0f}{float(theirs) / mine:7.0f}x"
            print(line, flush=True)


def study():
    run_seconds(STUDY, 1)
    seconds = run_seconds(STUDY, 256)
    print(f"256 replicates of {STUDY.name}: {seconds:.1f} s")
    print(f"100,000 at that rate: {seconds / 256 * 100_000 / 3600:.2f} core-hours")


def memory():
    spec = chain(200, 500, ["maxt_stepdown", "romano_wolf_stepdown"])
    run_seconds(spec, 1)
    seconds = run_seconds(spec, 8) / 8
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts kilobytes
    print(f"d = 200, n = 500, both step-downs: {seconds:.2f} s a replicate, {peak:.0f} MB at peak")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", default=SIZES, metavar="DxN")
    parser.add_argument("--only", choices=["memory", "testcor", "study"])
    arguments = parser.parse_args()
    # Memory goes first, since a process's peak never falls.
    parts = {"memory": memory, "testcor": lambda: compare(arguments.sizes), "study": study}
    for name, part in parts.items():
        if arguments.only in (None, name):
            part()


if __name__ == "__main__":
    main()
