"""The search and the probe, for any procedure and class. Climbs are counted, never timed."""

import json
import math
import tomllib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mcflow
from mcflow import InputError
from mcflow.conjecture.hunt.dense import following_the_mean
from mcflow.conjecture.hunt.problem import Problem
from mcflow.conjecture.hunt.search import Start, climb
from mcflow.conjecture.hunt.space import distance_from_ties
from mcflow.evidence import Normal
from mcflow.models.factor_blocks import FactorBlocks
from mcflow.models.random_blocks import random_groups
from mcflow.models.within import Within
from tests.helpers import cli

pytestmark = pytest.mark.slow

SIGMA = np.array([[1, 0.9, -0.5], [0.9, 1, -0.7], [-0.5, -0.7, 1]])


def peaks(starts, bar=0, **keys):
    return (
        climb(Problem(**keys), Start(number, None, math.inf, bar=bar)) for number in range(starts)
    )


@pytest.mark.parametrize(
    ("keys", "least"),
    [
        ({"m": 3, "procedure": "bky"}, 1.028),
        ({"m": 2, "procedure": "closed_bh"}, 1.04),
        ({"m": 2, "sided": "one"}, 1.002),
    ],
)
def test_known_violations_are_found_from_random_starts(keys, least):
    assert any(
        peak.ratio > least and peak.violates
        for peak in peaks(60, 1.02 if least > 1.01 else 1, **keys)
    )


@pytest.mark.parametrize(
    "keys",
    [{"procedure": "holm", "rate": "fwer", "df": 5}, {"procedure": "by"}, {"procedure": "dby"}],
)
def test_valid_procedures_show_none(keys):
    found = list(peaks(2, m=3, **keys))
    assert not any(peak.violates for peak in found)
    assert max(peak.ratio for peak in found) > 2 / 3 / (1 + 1 / 2 + 1 / 3)  # BY, if independent


@pytest.mark.parametrize(
    ("keys", "holds"),
    [
        ({"max_correlation": 0.3}, lambda sigma, mu: abs(sigma - np.eye(3)).max() <= 0.3 + 1e-9),
        ({"within": "nonnegative"}, lambda sigma, mu: sigma.min() >= 0),
        ({"within": "many_to_one"}, lambda sigma, mu: np.allclose(sigma, (1 + np.eye(3)) / 2)),
        (
            {"within": "all_pairs"},
            lambda sigma, mu: (
                np.isclose(mu[0] + mu[2], mu[1]) and np.allclose(sigma @ [1, -1, 1], 0)
            ),
        ),
        ({"sigma": SIGMA}, lambda sigma, mu: np.allclose(sigma, SIGMA)),
        ({"signals": False}, lambda sigma, mu: not mu.any()),
    ],
)
def test_a_search_and_a_probe_stay_in_their_class(keys, holds, client):
    for peak in peaks(1, m=3, procedure="storey", **keys):
        model = FactorBlocks(**peak.groups.keys())
        assert holds(model.sigma, model.mu)
    sizes = {"candidates": 5, "leaders": 1, "replicates": 4096, "m": 3, "block_m": 3}
    probed = mcflow.probe(procedure="storey", client=client, **sizes, **keys)
    for number in range(5):
        cell = probed.cube.sel(candidate=number).mcflow
        assert holds(cell.covariance().values, cell.mean().values)
    assert Problem(m=3, procedure="storey", **keys).searched.split(";")[0] in probed.verdict


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.floats(0, 1))
def test_a_bound_holds_every_correlation(seed, bound):
    groups = random_groups(Normal(), 0.05, 7, 2, 2, 2, np.random.default_rng(seed))
    sigma = Within("nonnegative", bound).held(groups).root().matrix() - np.eye(7)
    assert 0 <= sigma.min() <= sigma.max() <= bound + 1e-12


def test_a_probe_of_the_fwer_on_t_tests_catches_our_own_function(client, tmp_path):
    def greedy(p, alpha):
        return p <= 1.2 * alpha / p.shape[1]

    keys = {"rate": "fwer", "df": 6, "candidates": 30, "leaders": 2, "m": [3, 5], "block_m": 8}
    probed = mcflow.probe(tmp_path / "probe", procedure=greedy, client=client, **keys)
    assert probed.violations == 2
    assert "FWER / alpha" in probed.verdict
    assert "t tests on 6 degrees" in probed.verdict
    again, best = (
        mcflow.run(probed.leader, None, client),
        probed.table.sort_values("lower").dropna().iloc[-1],
    )
    assert abs(again.fwer.item() / 0.05 - best.ratio) < 4 * math.hypot(
        best.se, again.fwer_se.item() / 0.05
    )
    assert not mcflow.probe(procedure="holm", client=client, **keys).violations


def test_the_simes_search_steps_round_the_ties():
    for blocks in [(3, 0, 0)], [(3, 0, 1)], [(2, 0, (1, 0)), (1, 0, (0, 1))]:
        assert distance_from_ties(FactorBlocks(blocks=blocks).groups) == 0
    for peak in peaks(2, m=4, conjecture="simes", factors=2):
        assert distance_from_ties(peak.groups) > 0.09
        assert 0.97 < peak.ratio < 1


def test_signals_that_follow_the_mean():
    model = following_the_mean(FactorBlocks(blocks=[(9, 0, 0.5), (2, 4, -1)]).groups)
    sigma, mean = model.root().matrix(), np.r_[np.ones(9), 0, 0]
    assert sigma[0, 1] == pytest.approx(0.25)
    assert mean @ sigma[-1] / np.sqrt(mean @ sigma @ mean) == pytest.approx(-1)


def test_one_command_audits_our_own_function(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "audited.py").write_text("def rule(p, alpha):\n    return p <= alpha\n")
    words = "--m", 2, "-p", "audited:rule", "--rate", "fwer", "--no-signals", "--workers", 1
    result = cli("search", *words, "--seconds", 2, "-o", "a.toml", "--picture", "a.png", "--json")
    found = json.loads(result.stdout)
    assert found["violates"]
    assert found["ratio"] <= 1.95 + 4 * found["error"]  # Sidak's inequality
    assert abs(found["confirmed"] - found["ratio"]) < 4 * math.hypot(
        found["confirmed_se"], found["error"]
    )
    assert (tmp_path / "a.png").stat().st_size > 10_000
    assert tomllib.loads((tmp_path / "a.toml").read_text())["procedures"] == ["audited:rule"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"m": 4, "within": "all_pairs"}, "all pairs of g groups"),
        ({"m": 4, "sigma": SIGMA}, "3 rows"),
        ({"sigma": SIGMA, "max_correlation": 0.5}, "fixes Sigma"),
        ({"m": 3, "procedure": "romano_wolf"}, "resamples observations"),
        ({"m": 10**5, "procedure": "bky"}, "up to 2,000"),
        ({"m": 3, "dense": True}, "needs smallest"),
        ({"m": 3, "procedure": lambda p, alpha: p <= alpha / len(p)}, "mixes replicates"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(InputError, match=message):
        mcflow.search(**keys)
