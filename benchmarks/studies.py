"""Designs, metrics, `solve`, and the procedures that know Sigma, each beside its peer.

python -m benchmarks.studies [SECTION...]

The peers are the R packages PUMP, dbh and graphicalMCP. Where R lacks one, its time is NaN.
"""

import math
import subprocess
import sys

import numpy as np
from scipy import stats

import mcflow
from benchmarks.timing import best_time, run_sections
from mcflow.evidence import Evidence
from mcflow.procedures.resampling import MaxT

SECONDS = 1.5
TRIAL = {"kind": "design", "design": "two_sample", "n": 100, "mean": [0.4, 0.35, 0.5]}
TRIAL |= {"covariance": "equicorrelated", "rho": 0.3}


def each(spec):
    """Seconds a replicate, over a whole `mcflow.run` on one core."""
    replicates = 256
    for _ in range(8):
        took = best_time(lambda n=replicates: mcflow.run(spec, workers=1, replicates=n), 1)
        if took > SECONDS and replicates > 256:
            break
        replicates = int(replicates * min(1.2 * SECONDS / max(took - 0.2, 0.01), 200)) + 257
    return took / replicates


def in_r(setup, call):
    """The least of three times, in seconds."""
    code = f"{setup}\ncat('\\n', min(replicate(3, system.time({{{call}}})[['elapsed']])))"
    try:
        done = subprocess.run(["Rscript", "-e", code], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        print(getattr(error, "stderr", error), file=sys.stderr)
        return math.nan
    return float(done.stdout.split()[-1])


def show(what, ours, theirs, peer):
    print(
        f"{what}: {ours * 1e6:.4g} us; {peer} {theirs * 1e6:.4g} us; {theirs / ours:.3g}x",
        flush=True,
    )


def signals(m, **keys):
    return {"m": m, "pi0": 0.8, "effect": 3.0, "covariance": "ar1", "rho": 0.5, **keys}


def t_statistics():
    for m in 10, 1000:
        show(f"t, m = {m}", each({"model": signals(m, df=8)}), each({"model": signals(m)}), "z")


def metrics():
    every = {"power": ["any", "all", "each"], "at_least": 2, "fnr": True, "directional": True}
    for m in 10, 300:
        spec = {"procedures": "holm", "model": signals(m)}
        show(f"every metric, m = {m}", each(spec | {"metrics": every}), each(spec), "the default")


def trial():
    spec = {"procedures": "holm", "metrics": {"power": ["any", "all", "each"]}, "model": TRIAL}
    call = (
        "pump_power(d_m = 'd1.1_m1c', MTP = 'HO', MDES = c(.4, .35, .5), M = 3, nbar = 200,"
        " Tbar = .5, rho = .3, numCovar.1 = 0, R2.1 = 0, tnum = 20000)"
    )
    show("three outcomes, Holm", each(spec), in_r("library(PUMP)", call) / 20_000, "PUMP")
    solving = {"procedures": "holm", "model": TRIAL}
    took = best_time(lambda: mcflow.solve(solving, "n", power_all=0.8, se=0.001))
    print(f"n for a power with the error 0.001: {took:.2f} s")


def dbh():
    for m in 50, 1000:
        model = {"m": m, "m0": m - 10, "effect": 3.5, "covariance": "ar1", "rho": 0.8}
        setup = (
            f"library(dbh); set.seed(1); S <- 0.8^abs(outer(1:{m}, 1:{m}, '-'));"
            f" z <- t(chol(S)) %*% matrix(rnorm({m} * 30), {m}) + 3.5 * (1:{m} > {m} - 10)"
        )
        call = "for (i in 1:30) dBH_mvgauss(z[, i], S, side = 'two', alpha = 0.05, gamma = 0.9)"
        ours = each({"procedures": "dbh", "model": model})
        show(f"dbh, m = {m}", ours, in_r(setup, call) / 30, "R's dbh")


def graphical():
    edges = [[0, 0.5, 0.5, 0], [0.5, 0, 0, 0.5], [0, 1, 0, 0], [1, 0, 0, 0]]
    graph = {"name": "graphical", "weights": [0.5, 0.5, 0, 0], "transitions": edges}
    means = stats.norm.isf(0.025) + stats.norm.ppf([0.8, 0.8, 0.7, 0.9])
    model = {"mean": means, "covariance": np.kron(*[[[1, 0.5], [0.5, 1]]] * 2), "sided": "one"}
    spec = {"alpha": 0.025, "procedures": [graph], "metrics": {"power": ["any", "all", "each"]}}
    setup = (
        "library(graphicalMCP); C <- matrix(c(1, .5, .5, 1), 2); g <- graph_create(c(.5, .5, 0, 0),"
        f" matrix(c({', '.join(map(str, np.ravel(edges)))}), 4, byrow = TRUE))"
    )
    call = (
        "graph_calculate_power(g, 0.025, power_marginal = c(.8, .8, .7, .9), sim_n = 1e5,"
        " sim_corr = kronecker(C, C))"
    )
    show("graphical", each(spec | {"model": model}), in_r(setup, call) / 1e5, "graphicalMCP")


class ByDraws:
    """The oracle of 0.1.0: a thousand draws for each run of replicates."""

    def reject(self, evidence: Evidence, alpha):
        return MaxT("maxt_oracle", "oracle", stepdown=True).reject(evidence, alpha)


def oracle():
    for m, family in (4, "equicorrelated"), (100, "equicorrelated"), (100, "ar1"):
        model = signals(m, covariance=family, pi0=0.75)
        ours, plain, stepped, drawn = (
            each({"procedures": [one], "model": model})
            for one in ("maxt_oracle", "bonferroni", "maxt_oracle_stepdown", ByDraws())
        )
        show(f"maxt_oracle, {family}, m = {m}", ours, plain, "Bonferroni")
        show("  its step-down", stepped, drawn, "by draws")


if __name__ == "__main__":
    run_sections(t_statistics, metrics, trial, dbh, graphical, oracle)
