"""`estimate_pi0`, q-values, adaptive BH and the command, on lists as users have them."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.stats import false_discovery_control

import mcflow
from mcflow import procedures
from mcflow.cli import main
from mcflow.evidence import Evidence
from mcflow.pi0 import ESTIMATORS, Pi0Warning

NAMES = [name for name in ESTIMATORS.homes if name != "oracle"]
rng = np.random.default_rng(0)
P = rng.permutation(np.append(rng.random(1500), rng.beta(0.2, 8, 500)))


def twice_the_mean(p, factor=2):
    return factor * p.mean()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("p", "doubt"),
    [
        (np.arange(1, 10) / 10, "truncated"),
        ([1e-8, 1e-6, 1e-4], "truncated"),
        (P[P < 0.05], "truncated"),
        ([0.97], "short"),
        (P.round(2), "tied"),
        (np.zeros(200), "tied"),
        (np.ones(200), "tied"),
    ],
)
def test_awkward_lists_give_an_estimate_and_a_warning(name, p, doubt):
    with pytest.warns(Pi0Warning) as caught:
        estimate = mcflow.estimate_pi0(p, name)
    assert 0 < estimate.value <= 1
    assert any(doubt in str(warning.message) for warning in caught)
    assert estimate.se > 0 or estimate.note


def test_a_long_list_cut_near_one_looks_truncated():
    p = np.random.default_rng(1).random(10_000)
    with pytest.warns(Pi0Warning, match="truncated"):
        mcflow.estimate_pi0(p[p < 0.99], "storey")


def test_a_pile_near_one_is_reported():
    with pytest.warns(Pi0Warning, match="well above 1"):
        estimate = mcflow.estimate_pi0(1 - P, "storey")
    assert estimate.value == 1 < estimate.unclipped


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NAMES)
def test_an_error_or_a_reason_and_no_warning(name):
    estimate = mcflow.estimate_pi0(P, name)
    has_error = name in ("far_tail", "storey", "storey_smoother", "kernel", "one_step")
    assert math.isfinite(estimate.se) == has_error == (not estimate.note)
    low, high = estimate.interval()
    assert low < 0.75 < high if has_error else math.isnan(low) and math.isnan(high)


def test_missing_values_are_left_out_and_counted():
    padded = np.append(P, [np.nan, np.nan])
    masked = np.ma.array(np.append(P, [7, 0.5]), mask=np.isnan(padded))
    for p in (padded, [*P, None, None], pd.Series(padded, dtype="Float64"), masked):
        estimate = mcflow.estimate_pi0(p)
        assert (estimate.value, estimate.n, estimate.missing) == (
            mcflow.estimate_pi0(P).value,
            2000,
            2,
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.array([0.1, np.nan, 1.2]),), "position 2 is 1.2"),
        (([0.1, -0.1],), "position 1 is -0.1"),
        (([],), "no p-values"),
        (([np.nan],), "all are missing"),
        ((np.full((3, 4), 0.5),), "shape"),
        ((["a"],), "numbers"),
        ((P, "story"), "did you mean 'storey'"),
        ((P, "oracle"), "support"),
        ((P, 3), "not a name"),
        ((P, lambda p: p), "one number"),
        ((P, {"name": "storey", "lambda": 1}), "lambda = 1"),
        ((P, {"name": "histogram", "bin": 4}), "did you mean 'bins'"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(mcflow.InputError, match=message):
        mcflow.estimate_pi0(*arguments)


def test_options_and_plug_ins():
    assert mcflow.estimate_pi0(P, "storey", lambda_=0.75).value == 4 * (P > 0.75).mean()
    assert mcflow.estimate_pi0(P, twice_the_mean).value == pytest.approx(2 * P.mean())
    assert mcflow.estimate_pi0(P, twice_the_mean, factor=1).value == pytest.approx(P.mean())
    assert mcflow.estimate_pi0(P, "numpy:median").value == np.median(P)


def test_q_values_scale_bh_and_keep_the_container():
    p = pd.Series(np.append(P, np.nan), index=np.arange(2001) + 5)
    q = mcflow.qvalues(p, "convex")
    expected = mcflow.estimate_pi0(P, "convex").value * false_discovery_control(P)
    assert q.index.equals(p.index)
    np.testing.assert_allclose(q, np.append(expected, np.nan))
    assert mcflow.qvalues([0.01, 0.5], 0.5) == [0.01, 0.25]
    assert mcflow.qvalues([]) == []
    with pytest.raises(mcflow.InputError, match="pi0 = 0"):
        mcflow.qvalues(P, 0)


def test_q_values_of_a_truncated_list_are_bh():
    p = P[P < 0.55]
    with pytest.warns(Pi0Warning, match="truncated.*take pi0 = 1"):
        np.testing.assert_allclose(mcflow.qvalues(p, "storey"), false_discovery_control(p))


@pytest.mark.parametrize("name", [*(n for n in NAMES if n != "storey"), twice_the_mean])
def test_adaptive_bh_is_bh_at_a_raised_level(name):
    procedure = procedures.build({"name": "adaptive_bh", "estimator": name, "first_stage": False})
    expected = mcflow.estimate_pi0(P, name).value * false_discovery_control(P)
    np.testing.assert_allclose(mcflow.adjust(P, procedure), expected)
    rejected = procedure.reject(Evidence.from_p_values(P[None]), 0.1)[0]
    assert (rejected == (expected <= 0.1)).all()


def test_adaptive_bh_with_storey_is_the_storey_procedure():
    p = P.reshape(100, 20)
    np.testing.assert_allclose(mcflow.adjust(p, "adaptive_bh"), mcflow.adjust(p, "storey"))


def test_an_estimate_of_zero_leaves_plain_bh():
    p = [0.01, 0.2, 0.9]
    adjusted = mcflow.adjust(p, {"name": "adaptive_bh", "estimator": "histogram"})
    np.testing.assert_allclose(adjusted, false_discovery_control(p))


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"gene": [f"={i}g" for i in range(2001)], "p": [*P, None]}).to_csv(
        "p.csv", index=False
    )
    return lambda *arguments: CliRunner().invoke(main, ["pi0", "p.csv", *arguments])


def test_command_prints_json_and_tables(command):
    printed = json.loads(command("-e", "storey", "--set", "lambda=0.75", "--json").stdout)
    assert (printed["value"], printed["missing"]) == (4 * (P > 0.75).mean(), 1)
    table = command("-e", "all")
    assert [line.split()[0] for line in table.stdout.splitlines()[1:]] == NAMES
    assert "convex has no standard error" in table.stderr


def test_command_writes_q_values(command):
    assert command("--qvalues", "q.csv").exit_code == 0
    written = pd.read_csv("q.csv")
    np.testing.assert_allclose(written["q"][:-1], mcflow.qvalues(P))
    assert written["gene"][0] == "'=0g"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--qvalues", "p.csv"], "overwritten"),
        (["--set", "lambda"], "KEY=VALUE"),
        (["-e", "all", "--set", "bins=4"], "single estimator"),
        (["-e", "convx"], "did you mean 'convex'"),
    ],
)
def test_command_refuses(command, arguments, message):
    result = command(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
