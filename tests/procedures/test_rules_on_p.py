"""Procedures that take p-values alone, against published values and their own definitions.

The values are those of the R packages mutoss, eClosure and graphicalMCP.
"""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests

import mcflow
from mcflow import InputError
from mcflow.procedures import build
from tests.procedures import references

A = [x / 1e4 for x in (1, 4, 19, 95, 201, 278, 298, 344, 459, 3240, 4262, 5719, 6528, 7590, 1e4)]
B = [0.0005, 0.002, 0.004, 0.007, 0.011, 0.016, 0.024, 0.04, 0.06, 0.3]
GRAPH = {
    "name": "graphical",
    "weights": [0.5, 0.5, 0, 0],
    "transitions": [[0, 0.5, 0.5, 0], [0.5, 0, 0, 0.5], [0, 1, 0, 0], [1, 0, 0, 0]],
}
PLAIN = "su e_bh gbs benjamini_liu blanchard_roquain rom tsbh closed_by closed_bh fixed_sequence"
ENTRIES = [{"name": name} for name in PLAIN.split()] + [
    {"name": name, **option}
    for name in ("lehmann_romano", "romano_shaikh")
    for option in ({"k": 2}, {"gamma": 0.25})
]


def count(p, name, alpha=0.05):
    return sum(mcflow.reject(p, name, alpha=alpha, given="p"))


def mixed(rng, m, rows):
    return rng.random((rows, m)) ** rng.choice([1, 3, 8], (rows, m)) * rng.random((rows, 1)) ** 0.5


@pytest.mark.parametrize(
    ("name", "values", "counts"),
    [
        ("benjamini_liu", [0.005116197, 0.00633081, 0.01439725, 0.5], (3, 10)),
        ("gbs", [0.004975124, 0.01098901, 0.04, 0.3333333], (9, 10)),
        ("blanchard_roquain", [0.00475, 0.01055556, 0.03958333, 0.05], (9, 8)),
        ("rom", [0.005114736, 0.005681016, 0.008505123, 0.05], (3, 4)),
    ],
)
def test_published_critical_values(name, values, counts):
    assert build(name).steps.critical_values(10, 0.05)[[0, 1, 4, 9]] == pytest.approx(values, 1e-6)
    assert (count(A, name), count(B, name)) == counts


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("bh", [4, 9, 8, 9]),
        ("by", [3, 3, 3, 6]),
        ("closed_by", [3, 5, 6, 9]),
        ("closed_bh", [4, 9, 9]),
    ],
)
def test_published_closures(name, counts):
    assert [count(p, name, alpha) for p in (A, B) for alpha in (0.05, 0.1)][: len(counts)] == counts


def test_published_constants():
    assert 0.05 / build("su").steps.critical_values(3, 0.05)[-1] == pytest.approx(5.743865, 1e-6)
    for m, k, divisor in (10, 1, 2.11045), (10, 2, 2.03307), (100, 2, 2.15897):
        levels = build({"name": "romano_shaikh", "k": k}).steps.critical_values(m, 0.05)
        assert 0.05 / levels[-1] == pytest.approx(divisor, 1e-5)


def test_published_graphs():
    p, holm = [0.018, 0.01, 0.105, 0.006], {"name": "holm", "weights": [0.4, 0.3, 0.2, 0.1]}
    assert mcflow.adjust(p, GRAPH) == pytest.approx([0.024, 0.02, 0.105, 0.024])
    assert mcflow.adjust(p, holm) == pytest.approx([1 / 30, 1 / 30, 0.105, 1 / 30])
    assert mcflow.reject(p, GRAPH, alpha=0.024, given="p") == [True, True, False, True]


def test_the_published_power_of_a_graph(client):
    from scipy.stats import norm

    model = {
        "mean": (norm.isf(0.025) + norm.ppf([0.8, 0.8, 0.7, 0.9])).tolist(),
        "covariance": np.kron(*[[[1, 0.5], [0.5, 1]]] * 2),
        "sided": "one",
    }
    keys = {"alpha": 0.025, "procedures": [GRAPH], "metrics": {"power": ["any", "all", "each"]}}
    cube = mcflow.run(keys | {"model": model}, None, client, replicates=10**6).squeeze()
    found = [*cube.power_each.values, cube.power_any.item(), cube.power_all.item()]
    assert found == pytest.approx([0.761, 0.756, 0.562, 0.688, 0.853, 0.506], abs=3 * 0.0016)


@pytest.mark.parametrize("entry", ENTRIES, ids=str)
@pytest.mark.parametrize("m", [2, 7, 16])
def test_decisions_and_adjusted_values_follow_the_definition(entry, m):
    p, options = mixed(np.random.default_rng(m), m, 40), {k: entry[k] for k in entry if k != "name"}
    adjusted = mcflow.adjust(p[:6], entry)
    for alpha in 0.05, 0.3:
        expected = np.array(
            [getattr(references, entry["name"])(row, alpha, **options) for row in p]
        )
        assert (mcflow.reject(p, entry, alpha=alpha, given="p") == expected).all()
        assert ((adjusted <= alpha) == expected[:6]).all()
    assert 0 < expected.mean() < 1


def test_a_long_list_of_rom_keeps_every_term_that_matters():
    levels = build("rom").steps.critical_values(300, 0.6)
    assert references.rom(np.r_[levels[0] * (1 - 1e-9), np.ones(299)], 0.6)[0]
    assert not references.rom(np.r_[levels[0] * (1 + 1e-9), np.ones(299)], 0.6)[0]


@pytest.mark.parametrize("name", ["fdr_tsbh", "fdr_gbs"])
def test_statsmodels_agrees(name):
    for p in mixed(np.random.default_rng(0), 30, 50):
        assert (mcflow.reject(p, name, given="p") == multipletests(p, 0.05, name)[0]).all()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([2, 5, 11]))
def test_any_weights_and_any_graph(seed, m):
    rng = np.random.default_rng(seed)
    p, weights = mixed(rng, m, 1)[0], rng.random(m) + 0.01
    edges = rng.random((m, m)) * (rng.random((m, m)) < 0.5) * (1 - np.eye(m))
    graph = {
        "weights": weights / weights.sum() * (np.arange(m) != 1),
        "transitions": edges / np.maximum(edges.sum(axis=1, keepdims=True), 0.3),
    }
    for entry, expected in [
        ({"name": "graphical", **graph}, references.graphical(p, 0.2, **graph)),
        ({"name": "holm", "weights": weights}, references.weighted_holm(p, 0.2, weights)),
        ({"name": "bonferroni", "weights": weights}, p <= 0.2 * weights / weights.sum()),
        ({"name": "bh", "weights": weights}, references.bh(p * weights.mean() / weights, 0.2)),
    ]:
        assert (mcflow.reject(p, entry, alpha=0.2, given="p") == expected).all()
        assert ((mcflow.adjust(p, entry) <= 0.2) == expected).all()


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_a_closure_rejects_all_that_its_procedure_does(seed):
    p = mixed(np.random.default_rng(seed), 200, 5)
    for name in "bh", "by":
        assert (
            mcflow.reject(p, f"closed_{name}", given="p") >= (mcflow.adjust(p, name) <= 0.05)
        ).all()


def test_e_values_an_order_and_a_known_m0():
    assert mcflow.reject([90, 41, 39, 0], "e_bh") == [True, True, True, False]
    assert mcflow.reject([79, 39, 26, 0], "e_bh") == [False] * 4
    order = {"name": "fixed_sequence", "order": [3, 1, 2]}
    assert mcflow.adjust([0.01, 0.2, 0.03], order) == [0.03, 0.2, 0.03]
    assert mcflow.adjust(B, {"name": "bh_oracle", "m0": 5}) == pytest.approx(
        np.divide(mcflow.adjust(B, "bh"), 2)
    )


def test_a_list_of_our_own_gets_adjusted_values_too():
    class Mine:
        direction = "down"

        def critical_values(self, m, alpha):
            return alpha / np.arange(m, 0, -1)

    assert mcflow.adjust([0, *A], Mine()) == pytest.approx(mcflow.adjust([0, *A], "holm"), 1e-14)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"name": "holm", "weights": [1, 2]}, "there are 2, for 4 tests"),
        ({"name": "bh", "weights": [1, -1, 1, 1]}, "none of them negative"),
        ({"name": "bh", "weights": [0] * 4}, "all 0"),
        (GRAPH | {"weights": [0.5] * 4}, "add up to 2"),
        (GRAPH | {"transitions": np.eye(4)}, "row 1 passes weight to itself"),
        (GRAPH | {"transitions": 1 - np.eye(4)}, "row 1 adds up to more than 1"),
        ("graphical", "weights"),
        ({"name": "fixed_sequence", "order": [0, 1, 2, 3]}, "each of 1 to 4 once"),
        ({"name": "lehmann_romano", "k": 2, "gamma": 0.1}, "not both"),
        ("bh_oracle", "its option m0"),
        ("dbh", "`reject` takes statistics"),
    ],
)
def test_refusals(entry, message):
    with pytest.raises(InputError, match=message):
        mcflow.adjust([0.01, 0.02, 0.03, 0.04], entry)
