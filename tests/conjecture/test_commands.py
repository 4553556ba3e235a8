import json
import tomllib
from pathlib import Path

import pandas as pd
import pytest

from mcflow.conjecture.exact import exact_fdr
from mcflow.conjecture.hunt.search import Start, _History
from tests.helpers import cli

WORKFLOWS = Path(__file__).parents[2] / "workflows" / "conjecture"
SPEC = """
alpha = {alpha}
procedures = ["bh"]
[model]
kind = "factor_blocks"
blocks = [{{size = {size}, mean = 0, loading = 0.7}}, {{size = 1, mean = 10.75, loading = -1}}]
"""


@pytest.fixture
def mcflow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: cli(*" ".join(map(str, words)).split())


def test_what_search_finds_is_accepted_by_the_other_commands(mcflow, monkeypatch):
    # A clock decides how many starts finish, so one start is given all the time that it needs.
    monkeypatch.setattr(_History, "next_start", lambda self: starts.pop() if starts else None)
    monkeypatch.setattr(_History, "add", lambda self, start, peak: vars(self).update(best=peak))
    starts = [Start(0, None, 1e6, 1e6)]
    found = mcflow("search --m 120 --alpha 1e-4 --workers 2 -o found.toml --json")
    ratio = json.loads(found.stdout)["ratio"]
    assert ratio > 1.001
    (cell,) = json.loads(mcflow("exact found.toml --json").stdout)
    assert cell["fdr"] == pytest.approx(ratio * 1e-4, rel=1e-7)
    assert mcflow("run found.toml -o cube --replicates 4096 --workers 1").exit_code == 0
    assert mcflow("certify found.toml -o cert.json").stdout.startswith("proved")


def test_certify_then_verify(mcflow):
    Path("spec.toml").write_text(SPEC.format(alpha=[1e-8, 0.05], size=59))
    assert "--alpha" in mcflow("certify spec.toml -o cert.json").stderr
    refuted = mcflow("certify spec.toml -o cert.json --alpha 0.05")
    assert (refuted.exit_code, refuted.stdout[:7]) == (1, "refuted")
    assert not Path("cert.json").exists()
    assert mcflow("certify spec.toml -o cert.json --alpha 1e-8").exit_code == 0
    assert mcflow("verify cert.json").exit_code == 0
    text = Path("cert.json").read_text()
    assert "1.001237" in json.loads(text)["fdr_lower"]
    Path("cert.json").write_text(text.replace("1.001237", "1.001239"))
    overstated = mcflow("verify cert.json")
    assert (overstated.exit_code, overstated.stdout[:7]) == (1, "refuted")
    Path("cert.json").write_text(text[:50])
    assert mcflow("verify cert.json").exit_code == 2


def test_exact_covers_a_sweep(mcflow):
    table = pd.DataFrame(
        json.loads(mcflow("exact --bounds --json", WORKFLOWS / "figure_4_1.toml").stdout)
    )
    (cell,) = table.query("m == 3 and m0 == 1 and rho == 0.5 and effect == 2").itertuples()
    assert cell.fdr == pytest.approx(0.069646324559, abs=1e-11)
    assert (table["fdr"] <= table["reiner"] + table["fdr_error"]).all()


def test_exact_points_to_the_simulation(mcflow):
    Path("large.toml").write_text(SPEC.format(alpha=0.05, size=10**8))
    for spec in ("large.toml", WORKFLOWS / "reiner_decay.toml"):
        refused = mcflow("exact", spec)
        assert refused.exit_code == 2
        assert "mcflow run" in refused.stderr


def test_the_probes_leader_is_a_spec(mcflow):
    options = "--candidates 6 --leaders 1 --replicates 4096 --m 2 --family lkj --workers 1"
    (leader,) = json.loads(mcflow("probe -o out --json", options).stdout)["leaders"]
    model = tomllib.loads(Path("out/leader.toml").read_text())["model"]
    blocks = [(1, model["mean"][0], 1), (1, model["mean"][1], model["covariance"][0][1])]
    assert abs(leader["ratio"] - exact_fdr(blocks).value / 0.05) < 4 * leader["se"]
    assert len(pd.read_csv("out/candidates.csv")) == 6
    assert mcflow("status out").stdout.startswith("finished")
    assert len(mcflow("show out -v ratio -v stage").stdout.splitlines()) == 7
    assert mcflow("report out -o probe.html").exit_code == 0
    assert "No violation confirmed" in Path("probe.html").read_text()
    assert mcflow("run out/leader.toml -o cube --replicates 100 --workers 1").exit_code == 0
