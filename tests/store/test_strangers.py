"""Nothing that mcflow did not write is replaced, and a received store is only data."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import mcflow
from mcflow.errors import McflowError
from mcflow.store.manifest import as_attributes
from tests.helpers import cli, contents, saved, spec

LAB = """
import numpy as np, pathlib
pathlib.Path("ran").touch()
def cut(p, alpha): return p <= alpha
def flat(m): return np.eye(m)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "command",
    [
        "graph -o OUT.csv a.csv",
        "graph a.csv --matrix OUT.csv",
        "graph a.csv --graphml OUT.xml",
        "adjust p.txt -o OUT.csv",
        "pi0 p.txt --qvalues OUT.csv",
        "search --m 3 --seconds 0.2 --workers 1 -o OUT.toml",
        "report cube -o OUT.html",
        "example-recording -o OUT.csv",
    ],
)
def test_a_command_replaces_only_its_own_output(command, client):
    cli("example-recording", "-o", "a.csv")
    Path("p.txt").write_text("0.1\n0.2\n")
    if "cube" in command:
        mcflow.run(spec(), "cube", client)
    words = command.split()
    output = Path(next(word for word in words if "OUT" in word))
    for _ in range(2):  # a stranger's file, then an edit of ours
        output.write_text("precious")
        assert "--force" in cli(*words).stderr and output.read_text() == "precious"
        assert cli(*words, "--force").exit_code == cli(*words).exit_code == 0
        assert output.read_text() != "precious"


def test_another_commands_output_and_another_folder_are_kept(tmp_path):
    for name in "ab":
        cli("example-recording", "-o", f"{name}.csv")
    before = contents(tmp_path)
    assert cli("graph", "-o", "a.csv", "b.csv").exit_code == 2
    assert cli("probe", "-o", tmp_path, "--candidates", 2).exit_code == 2
    assert contents(tmp_path) == before


def rewrite(store, change):
    for path in (Path(store, "zarr.json"), Path(store, "_mcflow/zarr.json")):
        document = json.loads(path.read_text())
        change(manifest := json.loads(document["attributes"]["mcflow"]))
        path.write_text(json.dumps(document | {"attributes": as_attributes(manifest)}))


@pytest.mark.parametrize("way", ["../mydata", "_mcflow/../../mydata", "link"])
def test_a_store_cannot_reach_outside_itself(client, way):
    mcflow.run(spec(), "cube", client)
    Path("mydata").mkdir()
    Path("mydata/1").write_text("precious")
    rewrite("cube", lambda manifest: manifest["arrays"].append(way))
    if way == "link":
        Path("cube/link").symlink_to("../mydata")
    with pytest.raises(McflowError, match=r"outside it|is a link"):
        mcflow.run(spec(), "cube", client, replicates=3000)
    assert Path("mydata/1").exists()


def test_no_query_runs_a_received_stores_code(client):
    Path("lab.py").write_text(LAB)
    model = {"mean": [0, 0, 3.0], "m": None, "pi0": None, "effect": None}
    mcflow.run(spec(model, procedures=["bh", "lab:cut"]), "method", client)
    mcflow.run(spec(model | {"covariance": "lab:flat", "rho": None}), "model", client)
    Path("ran").unlink()
    method, model = (mcflow.open(shutil.copytree(n, f"{n} 2")) for n in ("method", "model"))
    for cube in (method, mcflow.open("method")):
        assert cube.mcflow.bound("independent").item() == pytest.approx(0.2 / 3)
        assert cube.mcflow.exceeding("independent").procedure.tolist() == ["lab:cut"]
        assert cube.mcflow.covariance().shape == (3, 3)
    method.mcflow.plot("fdr", "procedure", bounds="reiner", figure=mcflow.plots.Figure())
    assert method.mcflow.replay().procedure.values.tolist() == ["bh"]
    for query in (model.mcflow.covariance, lambda: model.mcflow.bound("reiner")):
        with pytest.raises(mcflow.InputError, match="trust=True"):
            query()
    assert not Path("ran").exists() and "lab" not in sys.modules
    for cube in (mcflow.open("model"), mcflow.open("model 2", trust=True)):
        assert cube.mcflow.covariance().shape == (3, 3)


def test_a_recording_is_not_copied_into_the_store(client):
    Path("study").mkdir()
    np.savetxt("study/raw.txt", np.random.default_rng(0).normal(size=(200, 30)))
    model = {"kind": "time_series", "d": 3, "n": 100, "process": "recording"}
    keys = {"replicates": 20, "model": model | {"recording_file": "raw.txt"}}
    mcflow.run(path := saved(keys, Path("study/spec.toml")), "cube", client)
    given = keys | {"model": model | {"recording": np.loadtxt("study/raw.txt")[None]}}
    mcflow.run(given, "given", client)
    for store in ("cube", "given"):
        assert {p.name for p in Path(store, "_mcflow").iterdir()} <= {"main", "leases", "zarr.json"}
    assert mcflow.open("cube").mcflow.replay(3).statistic.size == 3
    np.savetxt("study/raw.txt", np.random.default_rng(1).normal(size=(200, 30)))
    with pytest.raises(mcflow.InputError, match="--recompute"):
        mcflow.run(path, "cube", client, replicates=40)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.json", b""), ("a.json", b'{"host": "x", "pi'), ("._a.json", b"\0\5\xff")],
)
def test_a_damaged_lease_holds_nothing(client, name, content):
    mcflow.run(spec(), "cube", client)
    Path("cube/_mcflow/leases", name).write_bytes(content)
    assert "finished" in cli("status", "cube").stdout
    assert (mcflow.run(spec(), "cube", client, replicates=3000).replicates == 3000).all()
