"""Every procedure holds the rate that it states, under the conditions that it states."""

import numpy as np
import pytest

import mcflow
from mcflow.procedures import PROCEDURES, build
from mcflow.procedures import guarantees as stated
from tests.helpers import ROOT, cli

WEIGHTS = np.arange(1, 11) / 55
OPTIONS = {
    "graphical": [{"weights": WEIGHTS, "transitions": np.roll(np.eye(10), 1, axis=1)}],
    "bonferroni": [{}, {"weights": WEIGHTS}],
    "holm": [{}, {"weights": WEIGHTS}],
    "bh": [{}, {"weights": WEIGHTS}],
    "lehmann_romano": [{"k": 2}, {"gamma": 0.2}],
    "romano_shaikh": [{"k": 2}, {"gamma": 0.2}],
    "blanchard_roquain": [{}, {"lambda": 0.5}],
}
SIGNALS = {"m": 10, "m0": [10, 7, 2], "effect": 2.5}
INDEPENDENT = SIGNALS | {"sided": ["one", "two"]}
POSITIVE = SIGNALS | {"sided": "one", "covariance": ["equicorrelated", "ar1"], "rho": 0.8}
TWO_SIDED = SIGNALS | {"covariance": ["factor", "ar1", "wishart"], "rho": 0.9}
NEGATIVE = SIGNALS | {"sided": "one", "covariance": "ar1", "rho": -0.95, "df": 6}
WORST = {"kind": "guo_rao", "m": 10, "m0": [10, 7]}
OUTCOMES = {"kind": "design", "design": "two_sample", "n": 30, "covariance": "ar1", "rho": 0.7}
LARGE = {"kind": "correlation", "n": 300, "statistic": "fisher", "graph": "chain", "rho": 0.4}
MODELS = {
    stated.ANY: [INDEPENDENT, TWO_SIDED, NEGATIVE, WORST],
    stated.SIDAK: [INDEPENDENT, TWO_SIDED],
    stated.SIMES: [INDEPENDENT, POSITIVE],
    stated.PRDS: [INDEPENDENT, POSITIVE],
    stated.KNOWN_SIGMA: [INDEPENDENT, POSITIVE, TWO_SIDED, NEGATIVE],
    stated.TWO_SIDED_Z: [
        SIGNALS,
        TWO_SIDED,
        SIGNALS | {"covariance": "equicorrelated", "rho": 0.3},
    ],
    stated.ALL_PAIRS: [
        {
            "kind": "design",
            "design": "all_pairs",
            "n": 4,
            "group_means": [0] * 4,
            "allocation": sizes,
        }
        for sizes in ([1, 1, 1, 1], [1, 2, 3, 9])
    ],
    stated.LARGE_SAMPLES: [LARGE | {"d": 5}],
    stated.PIVOTAL: [OUTCOMES | {"m": 10, "m0": [10, 5], "effect": 0.5}],
    stated.SPARSE: [LARGE | {"d": 25}],
    stated.INDEPENDENCE: [INDEPENDENT],
    stated.NEARLY: [INDEPENDENT],
    stated.SIMULATED: [INDEPENDENT],
    stated.ESTIMATOR: [INDEPENDENT],
}
ENTRIES = [
    {"name": name, "label": f"{name} {place}", **options}
    for name in sorted(PROCEDURES.homes.keys() - {"uncorrected"})
    for place, options in enumerate(OPTIONS.get(name, [{}]))
]


@pytest.mark.parametrize("conditions", sorted({build(entry).guarantee.under for entry in ENTRIES}))
@pytest.mark.slow
def test_every_procedure_holds_its_rate(conditions, client):
    entries = [entry for entry in ENTRIES if build(entry).guarantee.under == conditions]
    replicates = 2000 if "large samples" in conditions else 20_000
    alpha = 0.1 / 1.1 if conditions == stated.NEARLY else 0.1
    keys = {"alpha": alpha, "procedures": entries, "replicates": replicates, "resamples": 199}
    for model in MODELS[conditions]:
        cube = mcflow.run(keys | {"model": model}, None, client)
        for entry in entries:
            rate, _, at = build(entry).guarantee
            its = cube.sel(procedure=entry["label"]).sel(dict([at] if at else []))
            assert (its[rate] <= 0.1 + 4 * its[f"{rate}_se"]).all(), (entry["label"], model)
            assert its.rejections.max() > 0 or model is WORST


def test_those_models_would_show_a_procedure_outside_its_conditions(client):
    for name, model in ("bh", WORST), ("storey", POSITIVE), ("uncorrected", INDEPENDENT):
        cube = mcflow.run({"alpha": 0.1, "procedures": name, "model": model}, None, client)
        assert (cube.fdr > 0.1 + 4 * cube.fdr_se).any()


@pytest.mark.parametrize("nulls", ["fixed", "random"])
def test_the_oracle_bh_spends_alpha_exactly(nulls, client):
    model = {"m": 50, "pi0": 0.4, "effect": 2, "nulls": nulls}
    cube = mcflow.run({"procedures": "bh_oracle", "model": model}, None, client, replicates=10**5)
    assert abs(cube.fdr - 0.05) < 4 * cube.fdr_se


def test_no_other_procedure_sees_the_truth(client):
    class Curious:
        def reject(self, evidence, alpha):
            return np.full(evidence.shape, evidence.m0 is not None)

    cube = mcflow.run({"procedures": ["bh_oracle", Curious()], "model": SIGNALS}, None, client)
    assert (cube.rejections.sel(procedure="Curious") == 0).all()


def test_exceeding_holds_each_to_its_own_rate(client, tmp_path):
    def boastful(p, alpha):
        return mcflow.adjust(p, "bh", axis=1) <= alpha

    boastful.controls = "fwer"
    procedures = ["bh", "holm", {"name": "lehmann_romano", "k": 4}, "uncorrected", boastful]
    cube = mcflow.run({"procedures": procedures, "model": SIGNALS}, tmp_path / "a", client)
    for one in cube, mcflow.merge([tmp_path / "a"], tmp_path / "b"):
        found = one.mcflow.exceeding()
        assert set(zip(found.procedure, found.rate, strict=True)) == {
            ("boastful", "fwer"),
            ("uncorrected", "fdr"),
        }
        assert (found.lower > 0.05).all()
    assert "lehmann_romano(k=4)" in cube.mcflow.exceeding(name="fdr").procedure.tolist()
    assert cube.mcflow.exceeding(procedure="lehmann_romano(k=4)").empty
    assert cli("report", tmp_path / "a", "-o", tmp_path / "a.html").exit_code == 0
    assert f"{len(found)} cells have" in (tmp_path / "a.html").read_text()


def test_the_manual_and_the_command_list_what_is_stated():
    page, printed = (ROOT / "docs/procedures.md").read_text(), " ".join(cli("keys").stdout.split())
    for rate, under, names in stated.rows():
        quoted = ", ".join(f"`{name}`" for name in names.split(", "))
        assert f"| `{rate}` | {under} | {quoted} |" in page
        assert f"{rate}: {under} {names}" in printed
