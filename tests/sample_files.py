"""The files that pages of the manual take their reader to have."""

from pathlib import Path

import numpy as np
import pandas as pd

import mcflow
from tests.helpers import ROOT, saved, spec

RULE = "def rule(p, alpha):\n    return p <= alpha / p.shape[1]\n"


def provide_files(page):
    Path("workflows").symlink_to(ROOT / "workflows")
    if page.parent.name == "docs" and page.stem in MAKERS:
        MAKERS[page.stem](np.random.default_rng(0))


def _recording(name, seed):
    mcflow.example_recording(seed)[:200].to_csv(name, sep="\t", index=False)


def _subjects(rng):
    Path("visits").mkdir()
    names = [f"sub-{number:02}" for number in range(10)]
    for seed, name in enumerate(names):
        _recording(f"{name}.tsv", seed)
        for place, visit in enumerate(("pre", "post"), 1):
            _recording(f"visits/{name}_ses-{visit}.tsv", seed + 100 * place)
    people = {"participant_id": names, "diagnosis": ["control", "patient"] * 5}
    people |= {"age": rng.integers(20, 70, 10), "sex": list("FFMMFMMFFM")}
    pd.DataFrame(people).to_csv("participants.tsv", sep="\t", index=False)


def _scans(rng):
    for seed, name in enumerate(("bold", "sub-01", "sub-02")):
        _recording(f"{name}.tsv", seed)
    confounds = pd.DataFrame(rng.normal(size=(200, 3))).add_prefix("motion")
    confounds["framewise_displacement"] = rng.exponential(0.12, 200)
    confounds.to_csv("desc-confounds_timeseries.tsv", sep="\t", index=False)


def _p_values(rng):
    pd.DataFrame({"P.Value": rng.random(500) ** 2}).to_csv("results.csv")


def _statistics(rng):
    pd.DataFrame({"t": rng.normal(2, 1, 4)}).to_csv("statistics.csv", index=False)
    np.savetxt("correlations.csv", 0.5 + np.eye(4) / 2, delimiter=",")


def _two_cubes(rng):
    for seed, name in enumerate(("mine", "yours")):
        mcflow.run(spec(seed=seed), f"{name}.zarr")


def _rule(rng):
    Path("mylab.py").write_text(RULE)


def _edited_sweep(rng):
    _rule(rng)
    mcflow.run(spec(procedures=["holm", "mylab:rule"]), "sweep.zarr")
    Path("mylab.py").write_text(RULE.replace("alpha /", "0.9 * alpha /"))
    saved(spec(procedures=["mylab:rule"]), Path("sweep.toml"))


def _violation(rng):
    blocks = [{"size": 59, "mean": 0, "loading": 0.7}, {"size": 1, "mean": 10.75, "loading": -1}]
    saved({"alpha": 1e-8, "model": {"kind": "factor_blocks", "blocks": blocks}}, Path("found.toml"))


MAKERS = {
    "groups": _subjects,
    "graphs": _scans,
    "pi0": _p_values,
    "procedures": _statistics,
    "cube": _two_cubes,
    "conjecture": _rule,
    "store": _edited_sweep,
    "certificates": _violation,
}
