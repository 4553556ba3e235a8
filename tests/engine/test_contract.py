"""Every model, with every sampler that it has: the same numbers however it is run, and pinned."""

import numpy as np
import pytest

import mcflow
from mcflow.models import MODELS
from tests import plug_ins
from tests.helpers import assert_same_numbers

GAUSSIAN = {"m": 9, "m0": 6, "effect": 2.5, "covariance": "equicorrelated", "rho": 0.5}
BLOCKS = {"kind": "factor_blocks", "blocks": [(7, 0, 0.6), (2, 3, -0.9)], "scale": 1}
CORRELATION = {"kind": "correlation", "d": 4, "n": 40, "graph": "chain", "rho": 0.4}
MIXTURE = {"kind": "mixture", "n": 50, "theta": 0.7}
CLEANED = CORRELATION | {"kind": "time_series", "n": 80, "filter": "high_pass", "confounds": 5}
DRAWN = {"m": 9, "pi0": 0.6, "nulls": "random", "effect": 2.5, "effect_sd": 2.0, "sided": "one"}
TRIAL = GAUSSIAN | {"kind": "design", "design": "two_sample", "n": 5}
GROUPS = {
    "kind": "design",
    "design": "all_pairs",
    "n": 5,
    "group_means": [0, 0, 2],
    "allocation": [2, 1, 1],
}
SHORTCUTS = ["statistics", "counts", "leave_one_out", "tail"]

# The model; a key and another value of it, for a neighbour; the method; the sampler that serves it.
CASES = {
    **{f"gaussian {s}": (GAUSSIAN | {"sampler": s}, ("rho", 0.1), "bh", s) for s in SHORTCUTS},
    **{f"blocks {s}": (BLOCKS | {"sampler": s}, ("scale", 2), "bh", s) for s in SHORTCUTS},
    "gaussian auto": (GAUSSIAN | {"m": 6000, "m0": 5000}, ("effect", 1.0), "holm", "counts"),
    "gaussian long": (
        GAUSSIAN | {"m": 1500, "m0": 1000, "covariance": "ar1"},
        ("effect", 1.0),
        "storey",
        "statistics",
    ),
    "gaussian random": (
        GAUSSIAN | {"signs": "random", "placement": "random"},
        ("m0", 3),
        "hommel",
        "statistics",
    ),
    "gaussian oracle": (GAUSSIAN, ("m", 10), "maxt_oracle_stepdown", "statistics"),
    "gaussian drawn oracle": (
        GAUSSIAN | {"covariance": "ar1"},
        ("m", 10),
        "maxt_oracle_stepdown",
        "statistics",
    ),
    "gaussian pruned": (GAUSSIAN | {"covariance": "ar1"}, ("rho", 0.1), "dbh", "statistics"),
    "blocks tilted": (BLOCKS | {"sampler": "tilted", "df": 7}, ("scale", 2), "closed_bh", "tilted"),
    "gaussian t": (GAUSSIAN | {"df": 4, "pattern": [1, 2]}, ("df", 9), "bky", "statistics"),
    "gaussian drawn": (DRAWN, ("effect", 1.0), "bh", "statistics"),
    "design linked": (TRIAL, ("n", 9), "holm", "statistics"),
    "design wishart": (TRIAL | {"rho": -0.1}, ("rho", 0.2), "bh", "statistics"),
    "design skewed": (TRIAL | {"noise": "skewed"}, ("n", 9), "romano_wolf", "observations"),
    "design permuted": (TRIAL, ("effect", 1.0), "westfall_young_stepdown", "observations"),
    "design groups": (GROUPS, ("n", 9), "holm", "statistics"),
    "design regression": (TRIAL | {"design": "regression", "n": 30}, ("n", 40), "bh", "statistics"),
    "correlation shuffled": (CORRELATION, ("n", 30), "westfall_young", "statistics"),
    "time_series cleaned": (CLEANED, ("confounds", 2), "holm", "statistics"),
    "guo_rao": ({"kind": "guo_rao", "m": 6, "m0": 4}, ("m0", 2), "bh", "statistics"),
    "cohen": ({"kind": "cohen", "m": 3, "m0": 1}, ("m0", 2), "bh", "statistics"),
    "correlation wishart": (CORRELATION, ("n", 30), "maxt_stepdown", "statistics"),
    "correlation rows": (
        CORRELATION | {"distribution": "t"},
        ("rho", 0.1),
        "romano_wolf",
        "statistics",
    ),
    "time_series": (
        CORRELATION | {"kind": "time_series", "process": "ar1", "phi": 0.5},
        ("phi", 0.2),
        "holm",
        "statistics",
    ),
    "mixture": (MIXTURE, ("theta", 0.5), "bh", "statistics"),
    "mixture lists": (MIXTURE, ("theta", 0.5), "grenander", "statistics"),
    "mixture binned": (MIXTURE, ("theta", 0.5), "histogram", "binned"),
    "candidate dense": (
        {"kind": "candidate", "level": 0.1, "candidate": 1},
        ("candidate", 0),
        "bh",
        "tail",
    ),
    "candidate blocks": (
        {"kind": "candidate", "level": 0.1, "candidate": 4},
        ("candidate", 9),
        "bh",
        "leave_one_out",
    ),
    "plug-in": ({"kind": plug_ins.Uniforms, "m": 8, "nulls": 5}, ("nulls", 3), "bky", "statistics"),
}
PINNED = {
    "gaussian statistics": 0.063493284,
    "gaussian counts": 0.061943194,
    "gaussian leave_one_out": 0.062712609,
    "gaussian tail": 0.062072141,
    "blocks statistics": 0.075553603,
    "blocks counts": 0.077105523,
    "blocks leave_one_out": 0.075990045,
    "blocks tail": 0.076481728,
    "gaussian auto": 0.013929445,
    "gaussian long": 0.096829143,
    "gaussian random": 0.036056513,
    "gaussian oracle": 0.045993924,
    "gaussian drawn oracle": 0.036049193,
    "gaussian pruned": 0.061654039,
    "blocks tilted": 0.064792803,
    "gaussian t": 0.074783134,
    "gaussian drawn": 0.056762198,
    "design linked": 0.031309249,
    "design wishart": 0.061311811,
    "design skewed": 0.024871893,
    "design permuted": 0.032636067,
    "design groups": 0.029336408,
    "design regression": 0.065817503,
    "correlation shuffled": 0.0213938,
    "time_series cleaned": 0.011977966,
    "guo_rao": 0.16172175,
    "cohen": 0.045221624,
    "correlation wishart": 0.040930054,
    "correlation rows": 0.049923136,
    "time_series": 0.026684602,
    "mixture": 0.078300575,
    "mixture lists": 0.059259819,
    "mixture binned": 0.18285165,
    "candidate dense": 0.096347044,
    "candidate blocks": 0.092398456,
    "plug-in": 0.082895941,
}
"""The FDR or the MSE. If one moves, so does every user's: raise `randomness.GENERATOR`."""


def test_every_model_has_a_case():
    assert {model.get("kind", "gaussian") for model, *_ in CASES.values()} >= set(MODELS.homes)


@pytest.mark.parametrize("case", CASES)
def test_a_cell_is_the_same_alone_beside_neighbours_and_in_two_sittings(case, client, tmp_path):
    model, (key, neighbour), method, sampler = CASES[case]
    is_estimator = method in ("grenander", "histogram")
    axis, others = (
        ("estimator", ["convex", "storey"]) if is_estimator else ("procedure", ["by", "sidak"])
    )
    keys = {"seed": 5, "replicates": 1301, "resamples": 39, "alpha": 0.1, f"{axis}s": [method]}
    alone = mcflow.run(keys | {"model": model}, None, client)
    assert alone.mcflow.table("sampler_used").sampler_used.tolist() == [sampler]
    run = {"leave_one_out": 512}.get(sampler, 1)
    assert alone.observations == np.ceil(1301 / run)

    mcflow.run(keys | {"model": model}, tmp_path, client, replicates=555)
    assert_same_numbers(mcflow.run(keys | {"model": model}, tmp_path, client), alone)

    keys |= {"model": model | {key: [model[key], neighbour]}, f"{axis}s": [method, *others]}
    crowd = mcflow.run(keys | {"alpha": [0.05, 0.1]}, None, client)
    where = {key: model[key], axis: [method]} | ({} if is_estimator else {"alpha": [0.1]})
    assert_same_numbers(crowd.sel(where), alone)
    assert alone["mse" if is_estimator else "fdr"].item() == pytest.approx(PINNED[case], rel=1e-6)
