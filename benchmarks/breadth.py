"""Every public function and command, on a small input and a large one, beside a peer if any.

python -m benchmarks.breadth [lists cubes figures audits recordings commands]
"""

import io
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from itertools import count

import numpy as np
import pandas as pd
import tomli_w
import xarray as xr
from scipy import special
from statsmodels.stats.multitest import fdrcorrection, multipletests

import mcflow
from benchmarks.timing import best_time, run_sections
from mcflow import graphs, plots, readers

rng, stores = np.random.default_rng(2027), (f"{number}.zarr" for number in count())


def seconds(job):
    """The best of about half a second of calls, after one that compiles."""
    job()
    first = best_time(job, 1)
    return min(first, best_time(job, int(np.clip(0.5 / first, 1, 2000))))


def row(name, inputs, ours, peer=None):
    cells = []
    for given in inputs:
        time = seconds(partial(ours, given))
        ratio = f"{seconds(partial(peer, given)) / time:6.1f}x" if peer else ""
        cells.append(f"{1e3 * time:12.3f} ms {ratio:8}")
    print(f"{name:34}", *cells, flush=True)


def p_values(m):
    return np.where(rng.random(m) < 0.85, rng.random(m), rng.beta(0.2, 9, m))


def spec(points, replicates=1000, seed=0):
    model = {"m": 30, "pi0": 0.7, "effect": np.linspace(1, 4, points // 4).tolist()}
    model |= {"covariance": "ar1", "rho": [0, 0.3, 0.6, 0.9]}
    return {"seed": seed, "replicates": replicates, "procedures": ["holm", "bh"], "model": model}


def trial(outcomes):
    model = {"kind": "design", "design": "two_sample", "m": outcomes, "m0": 0, "effect": 0.45}
    return {"procedures": "holm", "model": model | {"covariance": "ar1", "rho": 0.4}}


def recording(regions, points):
    noise = rng.standard_normal((points + 1, regions)) + 0.3 * rng.standard_normal((points + 1, 1))
    return pd.DataFrame(100 + noise[1:] + 0.6 * noise[:-1]).add_prefix("roi")


def lists():
    """37 and 230,000 p-values. The peer is statsmodels."""
    both = p_values(37), p_values(230_000)
    row("adjust, bh", both, mcflow.adjust, fdrcorrection)
    names = "bonferroni sidak holm holm-sidak simes-hochberg fdr_by fdr_tsbky fdr_tsbh fdr_gbs"
    for name in [*names.split(), "hommel"]:
        sizes = (both[0], both[1][:5000]) if name == "hommel" else both
        ours = partial(mcflow.adjust, procedure=name)
        row(f"adjust, {name}", sizes, ours, partial(multipletests, method=name))
    z = [-special.ndtri(p / 2) for p in both]
    row("reject, bh", z, mcflow.reject, lambda z: fdrcorrection(2 * special.ndtr(-abs(z))))
    ar1 = {"covariance": "ar1", "rho": 0.5}
    row("reject, dbh", (z[0], z[1][:5000]), partial(mcflow.reject, procedure="dbh", sigma=ar1))
    row("reject, dunnett", (z[0][:4], z[0]), partial(mcflow.reject, procedure="dunnett", df=30))
    row("qvalues", both, mcflow.qvalues)
    row("estimate_pi0", both, mcflow.estimate_pi0)
    for p in both:
        pd.DataFrame({"p": p}).rename(index="g{}".format).to_csv(f"{p.size}.csv")
    row("read_p_values", ["37.csv", "230000.csv"], readers.read_p_values, pd.read_csv)
    frames = [pd.read_csv(name) for name in ("37.csv", "230000.csv")]
    row("to_csv", frames, readers.to_csv, partial(pd.DataFrame.to_csv, index=False))


def cubes():
    """8 and 4,000 models. The peers are xarray and pandas."""
    row("run, in memory", (8, 4000), lambda points: mcflow.run(spec(points)))
    row("run, to a store", (8, 4000), lambda points: mcflow.run(spec(points), next(stores)))
    made = [[next(stores), next(stores)] for _ in range(2)]
    for points, pair in zip((8, 4000), made, strict=True):
        for seed, store in enumerate(pair):
            mcflow.run(spec(points, seed=seed), store)
    paths = [pair[0] for pair in made]
    row("open", paths, lambda x: mcflow.open(x).load(), lambda x: xr.open_zarr(x).load())
    row("merge", made, mcflow.merge)
    both = [mcflow.open(path).load() for path in paths]
    row("table", both, lambda cube: cube.mcflow.table(), xr.Dataset.to_dataframe)
    row("latex", both, lambda cube: cube.mcflow.latex("fdr"), _latex_of_pandas)
    for name in "markdown", "interval", "bound", "exceeding":
        arguments = ["fdr"] * (name == "markdown")
        row(name, both, lambda cube, n=name, a=arguments: getattr(cube.mcflow, n)(*a))
    cells = [cube.isel(rho=1, effect=1) for cube in both]
    for name in "model", "covariance", "mean", "replay":
        row(name, cells, lambda cell, name=name: getattr(cell.mcflow, name)())
    row("solve, 3 and 30 outcomes", (3, 30), lambda m: mcflow.solve(trial(m), power=0.8))


def _latex_of_pandas(cube):
    return cube["fdr"].to_series().unstack("procedure").to_latex()


def saved(plot):
    def job(given):
        plot(given, figure := plots.Figure())
        figure.savefig(io.BytesIO(), format="png")

    return job


def figures():
    """Drawn and saved: cubes of 8 and 4,000 models, and graphs of 23 and 370 regions."""
    both = [mcflow.run(spec(points)) for points in (8, 4000)]
    row("plot", both, saved(lambda cube, figure: cube.mcflow.plot("fdr", figure=figure)))
    row(
        "heat_map", both, saved(lambda c, figure: plots.heat_map(c, "fdr", "effect", "rho", figure))
    )
    row("sigma", (np.eye(20), np.eye(2000)), saved(plots.sigma))
    found = [mcflow.infer_graph(recording(d, 900)) for d in (23, 370)]
    row("graph", found, saved(plots.graph))


def audits():
    """One-factor models of 53 and 5,003 tests."""
    both = [[(m, 0, 0.35), (3, 4.4, -1)] for m in (50, 5000)]
    row("exact_fdr", both, mcflow.exact_fdr)
    row("limit_fdr", both, mcflow.limit_fdr)
    row("exact_table, 4 and 40 cells", (4, 40), lambda size: mcflow.exact_table(_exact(size)))
    row("probe, 30 and 300 candidates", (30, 300), lambda n: mcflow.probe(candidates=n, m=7))
    row("search for 1 s, m = 3 and 30", (3, 30), partial(mcflow.search, seconds=1))
    small = [[(m, 0, "7/10"), (1, 10.75, -1)] for m in (59, 590)]
    row("certify, m = 60 and 591", small, partial(mcflow.certify, alpha=1e-8))


def _exact(size):
    model = {"m": 12, "m0": 9, "effect": np.linspace(1, 4, size).tolist()}
    return {"model": model | {"covariance": "equicorrelated", "rho": 0.4}}


def recordings():
    """23 regions by 170 points, and 370 by 2,400. The peer is NumPy with statsmodels."""
    both = recording(23, 170), recording(370, 2400)
    row("infer_graph", both, mcflow.infer_graph)
    row("infer_graph, independent", both, partial(mcflow.infer_graph, independent=True), _textbook)
    samples = [[recording(d, 170) for _ in range(n)] for d, n in ((23, 14), (130, 140))]
    row("infer_group, 14 and 140 subjects", samples, mcflow.infer_group)
    found = list(map(mcflow.infer_graph, both))
    for name in "edge_table", "to_matrix", "to_networkx", "summary":
        row(name, found, getattr(graphs, name))
    for name, frame in zip(("small.csv", "large.csv"), both, strict=True):
        frame.to_csv(name, index=False)
    row("read_series", ("small.csv", "large.csv"), readers.read_series, pd.read_csv)
    copies = [[shutil.copy("small.csv", f"sub-{k}.csv") for k in range(n)] for n in (4, 40)]
    row("infer_graphs, 4 and 40 files", copies, mcflow.infer_graphs)


def _textbook(series):
    r = np.corrcoef(series.to_numpy().T)[np.triu_indices(series.shape[1], 1)]
    p = 2 * special.ndtr(-np.sqrt(len(series) - 3) * np.arctanh(abs(r)))
    return multipletests(p, method="holm-sidak")  # its plain Holm stops to collect garbage


def _shell(line, size):
    words = line.format(size, new=next(stores)).replace("mcflow", f"{sys.executable} -m mcflow")
    subprocess.run(words, shell=True, check=True, capture_output=True)


def commands():
    """Whole commands, start-up included, on inputs like those above. The peer is Rscript."""
    for size, (m, points, d, n) in {"s": (3170, 8, 23, 170), "l": (10**6, 4000, 370, 2400)}.items():
        np.savetxt(f"{size}.p", p := p_values(m), "%.8g")
        np.savetxt(f"{size}.z", -special.ndtri(p / 2), "%.6f")
        recording(d, n).to_csv(f"{size}.csv", index=False)
        for k in range(8 if size == "s" else 80):
            recording(30, 170).to_csv(f"{size}-sub-{k}.csv", index=False)
        specs = {"": spec(points), "t": trial(d // 7), "e": _exact(d // 6)}
        for kind, keys in specs.items():
            with open(f"{size}{kind}.toml", "wb") as file:  # noqa: PTH123
                tomli_w.dump(keys, file)
        mcflow.run(spec(points), f"{size}.zarr")
        mcflow.run(spec(points, seed=1), f"{size}1.zarr")
    in_r = {
        "adjust {0}.p": 'p=scan("{0}.p"); q=p.adjust(p, "BH"); write.csv(cbind(p, q, q <= .05))',
        "pi0 {0}.p": 'qvalue::pi0est(scan("{0}.p"))$pi0',
    }
    lines = [
        "--help",
        "keys",
        *in_r,
        "pi0 {0}.p --qvalues {new}.csv",
        "reject {0}.z",
        "run {0}.toml -o {new}",
        "status {0}.zarr",
        "show {0}.zarr --csv",
        "show {0}.zarr --latex -v fdr",
        "report {0}.zarr -o {new}.html",
        "merge {0}.zarr {0}1.zarr -o {new}",
        "solve {0}t.toml --target power=0.8",
        "exact {0}e.toml",
        "graph {0}.csv -o {new}.csv",
        "group {0}-sub-*.csv -o {new}.csv",
    ]
    for line in lines:
        has_peer = line in in_r and shutil.which("Rscript")
        peer = partial(_shell, f"Rscript -e '{in_r[line]}'") if has_peer else None
        name = " ".join(word for word in line.split() if "{" not in word and word != "-o")
        row(name, "sl", partial(_shell, f"mcflow {line}"), peer)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run_sections(lists, cubes, figures, audits, recordings, commands)
