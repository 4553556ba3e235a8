"""`init`, `keys`, `run`, `status`, `show` and `report`."""

import csv
import io
import json
import subprocess
import sys
from html.parser import HTMLParser

import pytest

import mcflow
from mcflow.models import MODELS
from mcflow.store.location import Location
from mcflow.store.writer import writing
from tests.helpers import ROOT, assert_same_numbers, cli, saved, spec

HOSTILE = "=1+1 <script>alert(1)</script>"
SPEC = spec(
    {"rho": [0.1, 0.4], "pi0": [0.5, 1]}, procedures=["bh", {"name": "holm", "label": HOSTILE}]
)


@pytest.fixture(scope="module")
def store(tmp_path_factory, client):
    mcflow.run(SPEC, path := tmp_path_factory.mktemp("cube"), client)
    return path


def test_a_newcomers_first_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("init").exit_code == 0
    result = cli("run", "sweep.toml", "-o", "sweep.zarr", "--replicates", "1e3")
    assert result.exit_code == 0
    assert len(result.stdout.splitlines()) == 1 + 24
    assert "±" in result.stdout
    assert "100%" in result.stderr
    assert "The cube is in sweep.zarr" in result.stderr
    assert cli("status", "sweep.zarr").stdout.startswith("finished")
    assert (cli("init").exit_code, cli("report", "sweep.zarr", "-o", "sweep.toml").exit_code) == (
        2,
        2,
    )


@pytest.mark.parametrize("kind", MODELS.homes)
def test_keys_lists_every_field(kind):
    assert set(MODELS.find(kind).model_fields) <= set(cli("keys", kind).stdout.split())


def test_show_gives_the_cubes_numbers(store):
    cell = mcflow.open(store).sel(procedure="bh", rho=0.4).squeeze()
    rows = json.loads(cli("show", store, "--json", "-w", "procedure=BH", "-w", "rho=0.40").stdout)
    assert [row["fdr"] for row in rows] == cell.fdr.values.tolist()
    assert rows[1]["power"] is None
    table = list(csv.DictReader(io.StringIO(cli("show", store, "--csv", "-v", "fdr").stdout)))
    assert float(table[-1]["fdr_se"]) == cell.fdr_se[-1]
    assert not any(row["procedure"].startswith("=") for row in table)


def test_a_dry_run_writes_nothing_and_counts_what_is_left(tmp_path, store):
    path = saved(SPEC, tmp_path / "spec.toml")
    fresh = json.loads(cli("run", path, "-o", tmp_path / "new", "--dry-run", "--json").stdout)
    assert (fresh["cells"], fresh["replicates_left"]) == (8, 16_000)
    assert 0 < fresh["core_hours"] < 1
    assert not (tmp_path / "new").exists()
    assert "800 left" in cli("run", path, "-o", store, "--dry-run", "--replicates", 2100).stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"[model]\nm = 10\nrho = ", "is not TOML"),
        (b"[model]\nm = 10 # \xe9", "UTF-8"),
        (b"[model]\nmm = 10", "unknown key 'mm'"),
        (b"seed = 1", "the key 'model' is missing"),
    ],
)
def test_bad_input_exits_2_with_one_line(text, message, tmp_path):
    (tmp_path / "spec.toml").write_bytes(text)
    result = cli("run", tmp_path / "spec.toml", "-o", tmp_path / "cube")
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert message in result.stderr


def test_a_spec_from_windows_finds_its_files_beside_it(tmp_path, run_sweep):
    (tmp_path / "sigma.csv").write_text(",a,b\na,1,0.4\nb,0.4,1\n")
    (tmp_path / "spec.toml").write_bytes(
        b'\xef\xbb\xbf[model]\r\ncovariance_file = "sigma.csv"\r\n'
    )
    clean = run_sweep({"model": {"covariance": [[1, 0.4], [0.4, 1]]}})
    assert_same_numbers(run_sweep(tmp_path / "spec.toml"), clean)


def test_a_folder_that_is_no_store(tmp_path):
    assert {cli(command, tmp_path).exit_code for command in ("status", "show")} == {2}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_report_is_self_contained_and_labels_stay_text(store, tmp_path):
    assert cli("report", store, "-o", tmp_path / "report.html").exit_code == 0
    page = Page(tmp_path / "report.html")
    assert HOSTILE in page.texts
    assert "script" not in page.tags
    assert len(page.links) == 4
    assert all(link.startswith("data:image/png") for link in page.links)


def test_an_unfinished_sweep_has_a_status_a_table_and_a_report(tmp_path):
    with writing(Location(tmp_path / "cube"), mcflow.Sweep.load(SPEC)):
        pass
    state = json.loads(cli("status", tmp_path / "cube", "--json").stdout)
    assert (state["finished"], state["replicates"], state["target_replicates"]) == (
        False,
        0,
        16_000,
    )
    assert "±" not in cli("show", tmp_path / "cube").stdout
    assert cli("report", tmp_path / "cube", "-o", tmp_path / "report.html").exit_code == 0
    assert "Unfinished." in Page(tmp_path / "report.html").texts


def test_help_imports_nothing_heavy():
    code = "import sys, mcflow.cli; assert not {'numpy', 'pydantic'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("workflows/**/*.toml")), ids=lambda path: path.stem
)
def test_every_workflow_is_a_valid_spec(path):
    if "recording_file" in path.read_text():
        pytest.skip("it names the user's own recording")
    sweep = mcflow.Sweep.load(path)
    sweep.grid.model(sweep.grid.size - 1).check(sweep.methods)
