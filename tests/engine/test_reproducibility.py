"""A cell's numbers follow from its own settings and the seed, and from nothing else."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import mcflow
from mcflow.metrics.sums import merge
from mcflow.procedures.resampling import MaxT
from mcflow.runner.plan import Plan
from mcflow.sweep.simulate import Work, simulate
from tests.helpers import assert_same_numbers, spec

WIDE = spec(
    {"m": [12, 700], "covariance": ["ar1", "wishart"], "effect": [1.0, 2.5], "draws": 2},
    replicates=3001,
    alpha=[0.02, 0.1],
    procedures=["bh", "holm", "hommel", "storey"],
)


@pytest.fixture(scope="module")
def wide(run_sweep):
    return run_sweep(WIDE)


def test_one_worker_gives_what_two_do(wide, tmp_path):
    assert_same_numbers(mcflow.run(WIDE, tmp_path, workers=1), wide)


@pytest.mark.parametrize(("covariance", "procedure"), [("ar1", "bh"), ("wishart", "storey")])
def test_a_cell_alone_is_the_cell_in_a_sweep(wide, run_sweep, covariance, procedure):
    model = {"m": 700, "covariance": covariance, "draw": 1}
    alone = run_sweep(spec(model, replicates=3001, procedures=[procedure])).squeeze()
    assert_same_numbers(alone, wide.sel(**model, effect=2.5, procedure=procedure, alpha=0.1))


def test_another_seed_gives_other_numbers(run_sweep):
    assert (run_sweep(spec(seed=1)).fdr != run_sweep(spec(seed=2)).fdr).all()


@settings(max_examples=8)
@given(seed=st.integers(0, 10**6), done=st.integers(0, 1300))
def test_any_cutting_and_any_order_of_arrival_give_the_same_sums(seed, done):
    model = {"m": 1100, "effect": [1, 2], "signs": "random"}
    sweep = mcflow.Sweep.load(
        spec(model, procedures=["bh", MaxT("pooled", "oracle", stepdown=False)], resamples=9)
    )
    rng, zero, due = np.random.default_rng(seed), np.zeros((2, 2), int), np.full((2, 2), 1301)

    def in_one_task(stops):
        return simulate(sweep, "main", Work(np.arange(2), np.arange(2), zero, stops), np.inf).sums

    starts = np.array([[done, 0], [1, done // 2]])
    sums, plan, running = in_one_task(starts), Plan(sweep, starts, due), []
    while running or not plan.is_handed_out:
        while len(running) < 3 and (task := plan.next_task(rng.choice([1e-9, 0.01]), 1)):
            running.append(task)
        task = running.pop(rng.integers(len(running)))
        result = simulate(sweep, "main", task.work, rng.choice([0, 9]))
        for work, part in plan.finish(task, result.sums, result.reached, result.seconds):
            cells = np.ix_(work.points, work.columns)
            sums[cells] = merge(sums[cells], part)
    assert_allclose(sums, in_one_task(due), rtol=1e-12)


def test_a_script_needs_no_main_guard_and_may_define_its_plug_ins(tmp_path):
    script = tmp_path / "study.py"
    script.write_text(
        "import mcflow\n"
        "def mine(p, alpha):\n"
        "    return p <= alpha\n"
        "spec = {'procedures': [mine, 'uncorrected'], 'model': {'m': 5}}\n"
        "a, b = mcflow.run(spec, 'cube.zarr').fwer.values.ravel()\n"
        "print(a == b > 0)\n"
    )
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("True\n", "")
