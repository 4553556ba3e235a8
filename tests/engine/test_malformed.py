"""Whatever a file holds, a command ends with a message and never with a traceback."""

import asyncio
import copy
import json
import shutil
from pathlib import Path

import pytest
from distributed import Client
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import mcflow
from tests.helpers import ROOT, cli, saved, spec
from tests.store.test_strangers import rewrite

ODD = [0, -1, 3, 0.5, 1e300, 1e-300, 2**70, 10**400, True, "", "x", "a\0b", "~nobody-here/x"]
ODD += ["os:getcwd", [], [[]], [1, "a"], [[1, 2], [3]], {}, {"self": 1}, {"name": 3}]
SPECS = [
    spec(precision={"se": 0.01}, metrics={"k": [2], "gamma": 0.1, "fdp_bins": 4, "baseline": "bh"}),
    {"procedures": [{"name": "storey", "lambda": 0.4}], "model": {"covariance_file": "none"}},
    {"model": {"kind": "factor_blocks", "blocks": [{"size": 3, "mean": 0, "loading": 0.5}]}},
    {"estimators": ["storey"], "model": {"kind": "mixture", "n": 50, "theta": 0.5}},
    {
        "resamples": 50,
        "model": {"kind": "correlation", "d": 3, "n": 9, "graph": "chain", "rho": 0.1},
    },
]
fuzzed = settings(
    max_examples=150, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def spoil(document, random):
    """Replace, remove or add one value, at any depth."""
    while True:
        keys = list(document) if isinstance(document, dict) else list(range(len(document)))
        key, odd, way = random.choice(keys), copy.deepcopy(random.choice(ODD)), random.random()
        if not (isinstance(document[key], dict | list) and document[key] and way < 0.75):
            break
        document = document[key]
    if random.random() < 0.15:
        del document[key]
    elif isinstance(document, dict) and random.random() < 0.15:
        document[random.choice(["self", "cls", "files", "kind", "label", "seed"])] = odd
    else:
        document[key] = odd


def assert_no_traceback(*words):
    result = cli(*words)
    assert result.exit_code == 0 or result.stderr or "verify" in words


@fuzzed
@given(st.sampled_from(SPECS), st.randoms(use_true_random=True))
def test_specs(keys, random):
    spoil(keys := copy.deepcopy(keys), random)
    assert_no_traceback("run", saved(keys, Path("s.toml")), "-o", "cube", "--dry-run")


@fuzzed
@given(st.randoms(use_true_random=True))
def test_cluster_files(random):
    keys = {"kind": "slurm", "cores": 2, "memory": "1GB", "processes": 1, "workers": 1}
    spoil(keys := keys | {"scheduler_options": {"host": "127.0.0.1"}}, random)
    try:
        where = mcflow.clusters.deployment(cluster=saved(keys, Path("c.toml")))
    except mcflow.InputError:
        return
    if where.scheduler_options == {"host": "127.0.0.1"}:  # or it would listen elsewhere
        words = saved(spec(), Path("s.toml")), "-o", "cube", "--cluster", "c.toml", "--dry-run"
        assert_no_traceback("run", *words)


@fuzzed
@given(st.randoms(use_true_random=True))
def test_certificates(random):
    blocks = [{"size": 2, "mean": 0, "loading": "1/2"}, {"size": 1, "mean": 2, "loading": 1}]
    model = {"kind": "factor_blocks", "sided": "two", "blocks": blocks}
    facts = {"m": 3, "positive_definite": True, "fdr_lower": "0.06"}
    spoil(keys := {"procedure": "bh", "alpha": "0.05", "model": model, **facts}, random)
    Path("c.json").write_text(json.dumps(keys))
    assert cli("verify", "c.json").exit_code in (1, 2)


@pytest.fixture(scope="module")
def store(tmp_path_factory, client):
    mcflow.run(spec({"rho": [0, 0.4]}), path := tmp_path_factory.mktemp("whole"), client)
    return path


@fuzzed
@given(st.booleans(), st.randoms(use_true_random=True))
@pytest.mark.slow
def test_manifests(store, by_byte, random):
    shutil.copytree(store, "cube", dirs_exist_ok=True)
    if by_byte:
        content = bytearray(Path("cube/zarr.json").read_bytes())
        places = [place for place, byte in enumerate(content) if byte not in b" \n"]
        content[random.choice(places)] = random.choice(b'a0-"\xff')
        Path("cube/zarr.json").write_bytes(content)
    else:
        rewrite("cube", lambda manifest: spoil(manifest, random))
    assert_no_traceback("status", "cube")
    assert_no_traceback("show", "cube")
    assert_no_traceback(
        "run", saved(spec({"rho": [0, 0.4]}), Path("s.toml")), "-o", "cube", "--dry-run"
    )


CELLS = ["p", "LOG10P", "0.5", "1", "0", "1e-400", "<.1", "NA", "", "a", "#", '"', "1,5", "Total"]


@fuzzed
@given(
    st.lists(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4), max_size=6),
    st.sampled_from(",;\t "),
)
def test_tables(rows, separator):
    Path("t.csv").write_text("\n".join(map(separator.join, rows)))
    for command in ("adjust", "pi0", "graph"):
        assert_no_traceback(command, "t.csv", "--json")
    assert_no_traceback("adjust", "t.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("self = 1", "unknown key 'self'"),
        ("files = 3", "unknown key 'files'"),
        ("precision = {se = 1e300}", "se = 1e+300"),
        (f"alpha = {'[' * 3000}{']' * 3000}", "lists within lists"),
        (f"alpha = {'9' * 400}", "too large"),
    ],
    ids=range(5),
)
def test_the_cause_is_named(text, message):
    Path("s.toml").write_text(f"{text}\n[model]\nm = 3\n")
    assert message in cli("run", "s.toml", "-o", "cube").stderr


@pytest.mark.parametrize("path", ["a\0b", "~nobody-here/x", "loop"])
def test_paths(path):
    Path("loop").symlink_to("loop")
    demo = ROOT / "workflows/demo.toml"
    for words in (
        ("run", path, "-o", "c"),
        ("run", demo, "-o", path),
        ("show", path),
        ("adjust", path),
        ("graph", path, demo),
        ("verify", path),
        ("init", path),
        ("search", "--m", 3, "-o", path),
        ("example-recording", "-o", path),
    ):
        assert cli(*words).exit_code == 2, words


def test_an_asynchronous_client(client):
    async def run():
        options = {"security": client.security, "asynchronous": True, "set_as_default": False}
        async with Client(client.scheduler.address, **options) as theirs:
            mcflow.run(spec(), client=theirs)

    with pytest.raises(mcflow.InputError, match="asynchronous"):
        asyncio.run(run())
