"""Each estimator of the share of true nulls beside the fastest R function that computes it.

python -m benchmarks.pi0 [N ...]    (needs R with qvalue, limma and fdrtool)
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import mcflow
from benchmarks.timing import best_time
from mcflow.pi0 import ESTIMATORS

ETA0 = "fdrtool::pval.estimate.eta0(p, method = '{}', diagnostic.plot = FALSE{})".format
PEERS = {
    "storey": "qvalue::pi0est(p, lambda = 0.5)",
    "storey_bootstrap": ETA0("bootstrap", ", lambda = seq(0, 0.95, 0.05)"),
    "storey_smoother": "qvalue::pi0est(p)",
    "qvalue_bootstrap": "qvalue::pi0est(p, pi0.method = 'bootstrap')",
    "lowest_slope": ETA0("adaptive", ""),
    "grenander": "fdrtool::grenander(ecdf(p))",
    "longest_interval": "fdrtool::grenander(ecdf(p))",
    # One iteration of its default hundred, which take minutes on long lists.
    "convex": "limma::convest(p, niter = if (length(p) > 1e5) 1 else 100)",
}
R_TIMER = """
p <- readBin(commandArgs(TRUE)[1], "double", file.size(commandArgs(TRUE)[1]) / 8)
best <- function(job) {
  times <- c()
  while (sum(times) < 0.3 || (length(times) < 3 && sum(times) < 1)) {
    start <- Sys.time(); job(); times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  cat(min(times), "\\n")
}
invisible(lapply(c("qvalue", "limma", "fdrtool"), loadNamespace))
"""


def r_times(p):
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder, "p.bin"), Path(folder, "time.R")
        p.tofile(data)
        script.write_text(
            R_TIMER + "".join(f"best(function() {call})\n" for call in PEERS.values())
        )
        output = subprocess.check_output(["Rscript", script, data], text=True)
    return dict(zip(PEERS, map(float, output.split()), strict=True))


def main(sizes):
    print(f"{'n':>9} {'estimator':<17} {'mcflow ms':>10} {'R ms':>10} {'ratio':>8}")
    for n in sizes:
        rng = np.random.default_rng(n)
        p = np.where(rng.random(n) < 0.8, rng.random(n), rng.beta(0.3, 4, n))
        theirs = r_times(p)
        for name in [name for name in ESTIMATORS.homes if name != "oracle"]:
            ours = best_time(partial(mcflow.estimate_pi0, p, name), max(30, 3_000_000 // n))
            peer = theirs.get(name, np.nan)
            print(f"{n:>9} {name:<17} {ours * 1e3:>10.3f} {peer * 1e3:>10.3f} {peer / ours:>8.1f}")


if __name__ == "__main__":
    main([int(float(size)) for size in sys.argv[1:]] or [15_000, 1_000_000])
