import runpy
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import mcflow
from mcflow.contracts import Rule
from mcflow.models.correlation import CorrelationModel
from mcflow.procedures import build
from mcflow.randomness import Block
from tests.helpers import outcomes_of

WORKFLOWS = Path(__file__).parents[2] / "workflows" / "correlation"


@pytest.fixture
def run(run_sweep):
    def correlation_sweep(procedures, replicates, **model):
        spec = {"seed": 1, "alpha": 0.1, "procedures": procedures, "replicates": replicates}
        return run_sweep(spec | {"model": {"kind": "correlation", **model}})

    return correlation_sweep


@pytest.mark.parametrize("spec", sorted(WORKFLOWS.glob("*.toml")), ids=lambda path: path.stem)
def test_workflows_are_valid(spec):
    mcflow.Sweep.load(spec).check()


def test_bh_reaches_its_gaussian_limit_under_local_alternatives(run):
    keys = {"d": 10, "n": 10**8, "graph": "chain", "effect": 2.5, "sided": ["one", "two"]}
    cube = run(["bh"], 100_000, **keys)
    assert (abs(cube.fdr - 0.1 * 36 / 45) < 4 * cube.fdr_se).all()


def test_heavy_tails_break_maxt_but_not_the_bootstrap(run):
    keys = {"d": 6, "n": 100, "graph": "independent", "distribution": "t"}
    cube = run(["maxt", "romano_wolf"], 1000, **keys).squeeze()
    assert cube.fwer.sel(procedure="maxt") > 0.3
    assert (cube.fwer - 4 * cube.fwer_se).sel(procedure="romano_wolf") < 0.1


def test_a_concentration_file_gives_the_numbers_of_its_graph(run, tmp_path):
    np.savetxt(tmp_path / "k.txt", 4 * np.eye(4) - np.eye(4, k=1) - np.eye(4, k=-1))
    keys = {"n": 80, "partial": True}
    named = run(["holm"], 500, d=4, graph="chain", rho=0.25, **keys)
    read = run(["holm"], 500, concentration_file=str(tmp_path / "k.txt"), **keys)
    assert (read.power.item(), read.fwer.item()) == (named.power.item(), named.fwer.item())


def test_only_a_bootstrap_limits_the_rows(run):
    keys = {"d": 10, "n": 10**9, "graph": "chain", "rho": 0.3}
    assert run(["maxt"], 2, **keys).power.item() == 1
    with pytest.raises(mcflow.InputError, match="draw every row"):
        run(["romano_wolf"], 2, **keys)


def test_step_downs_of_19900_tests_hold_no_omega_and_no_whole_pool():
    model = CorrelationModel(d=200, n=400, graph="chain", rho=0.45)
    rules = [Rule(build(name), 0.1) for name in ["maxt_stepdown", "romano_wolf_stepdown"]]
    tracemalloc.start()
    found = outcomes_of(model, rules, Block(1, 0, 1, resamples=2000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.all(found.rejections - found.false_rejections == 199)
    assert peak < 2000 * 19_900 * 4


def test_table_5_1(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["mtp2.py", "--replicates", "3000"])
    runpy.run_path(str(WORKFLOWS / "mtp2.py"), run_name="__main__")
    share = float(capsys.readouterr().out.splitlines()[1].split()[1].rstrip("%")) / 100
    assert abs(share - 2 / np.pi**2) < 4 * np.sqrt(0.2 * 0.8 / 3000)
