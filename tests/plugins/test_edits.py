"""What runs is the code that the user has now, and it is never blended with an earlier version.

At m = 20 with no signal, p <= K alpha / m has the FWER 0.049 for K = 1, and 0.397 for K = 10.
"""

import importlib
import subprocess
import sys

import numpy as np
import pytest

import mcflow
from mcflow import InputError
from mcflow.clusters import Local
from tests.helpers import assert_same_numbers, assert_within, cli, contents
from tests.plugins.conftest import Lab

pytestmark = pytest.mark.slow

PLAIN = "def f(p, alpha):\n    return p <= 1.0 * alpha / p.shape[1]\n"
CUT = "    return p <= {} * alpha / p.shape[1]\n"
HELPERS = "K = 1.0\ndef h():\n    return K\n"


def using(expression, before="", inside=""):
    return f"{before}\ndef f(p, alpha):\n    {inside}\n" + CUT.format(expression)


def an_object(body):
    return f"{body}\n    def __call__(self, p, alpha):\n    {CUT.format('self._k')}f = C()\n"


WAYS = {
    "body": PLAIN,
    "global": using("K", "K = 1.0"),
    "default": "def f(p, alpha, k=1.0):\n" + CUT.format("k"),
    "closure": "def make(k):\n    return lambda p, alpha: p <= k * alpha / 20\nf = make(1.0)",
    "sibling": {"mylab.py": using("h()", "from helpers import h"), "helpers.py": HELPERS},
    "sibling's attribute": {"mylab.py": using("u.K", "import helpers as u"), "helpers.py": HELPERS},
    "sibling passed on": {
        "mylab.py": using("getattr(u, 'K')", "import helpers as u"),
        "helpers.py": HELPERS,
    },
    "package": {"mylab/__init__.py": using("u.h()", "from . import u"), "mylab/u.py": HELPERS},
    "package's constant": {
        "mylab/__init__.py": using("u.K", "from mylab import u"),
        "mylab/u.py": HELPERS,
    },
    "bare folder": {"mylab.py": using("lib.u.h()", "import lib.u"), "lib/u.py": HELPERS},
    "import inside": {
        "mylab.py": using("helpers.h()", inside="import helpers"),
        "helpers.py": HELPERS,
    },
    "relative import inside": {
        "mylab/__init__.py": using("h()", inside="from .u import h"),
        "mylab/u.py": HELPERS,
    },
    "partial": using("g()", "from functools import partial\ng = partial(lambda k: k, 1.0)"),
    "decorator": """
        import functools
        def scaled(g):
            @functools.wraps(g)
            def inner(p, alpha):
                return g(p, 1.0 * alpha)
            return inner
        @scaled
        def f(p, alpha):
            return p <= alpha / 20
    """,
    "cached helper": using("h()", "import functools\n@functools.cache\ndef h():\n    return 1.0"),
    "compiled helper": using("h()", "import numba\n@numba.njit\ndef h():\n    return 1.0"),
    "vectorized helper": using("h(0)", "import numpy\nh = numpy.vectorize(lambda x: 1.0)"),
    "recursive helper": using("h(3)", "def h(n):\n    return h(n - 1) if n else 1.0"),
    "slots dataclass": an_object(
        "from __future__ import annotations\nfrom dataclasses import dataclass\n"
        "@dataclass(slots=True, frozen=True)\nclass C:\n    _k: float = 1.0"
    ),
    "private attribute": an_object("class C:\n    def __init__(self):\n        self._k = 1.0"),
    "cached property": an_object(
        "import functools\nclass C:\n    @functools.cached_property\n"
        "    def _k(self):\n        return 1.0"
    ),
    "base class": an_object(
        "class B:\n    def k(self):\n        return 1.0\n"
        "class C(B):\n    @property\n    def _k(self):\n        return super().k()"
    ),
    "named tuple": using("T().k", "import typing\nclass T(typing.NamedTuple):\n    k: float = 1.0"),
    "enum": using("E.K.value", "import enum\nclass E(enum.Enum):\n    K = 1.0"),
    "Series": using("S['k']", "import pandas\nS = pandas.Series({'k': 1.0})"),
    "frozen law": using("N.mean()", "from scipy.stats import norm\nN = norm(1.0)"),
    "table of functions": using("D['h']()", "D = {'h': lambda: 1.0}"),
    "by globals()": using("globals()['K']", "K = 1.0"),
    "beside a lock": using("K", "import threading\nL, K = threading.Lock(), 1.0", "L.locked()"),
    "file read at import": {
        "mylab.py": using(
            "K", "import pathlib\nK = float(pathlib.Path(__file__).with_name('k.txt').read_text())"
        ),
        "k.txt": "1.0",
    },
    "file read at each call": {
        "mylab.py": using(
            "float(pathlib.Path(__file__).with_name('k.txt').read_text())", "import pathlib"
        ),
        "k.txt": "1.0",
    },
}


def assert_fwer(cube, k):
    assert_within(cube.fwer, 1 - (1 - k * 0.05 / 20) ** 20, cube.fwer_se)


@pytest.mark.parametrize("way", WAYS)
def test_an_edit_is_refused_until_its_cells_are_computed_again(lab, way):
    path = list(sys.path)
    lab.write(WAYS[way])
    lab.run(replicates=2000)
    assert_fwer(lab.run(), 1)
    lab.edit("1.0", "10.")  # of the same size, and perhaps in the same second
    before = contents(lab.store)
    with pytest.raises(InputError, match="--recompute 'mylab:f'"):
        lab.run(replicates=8000)
    assert contents(lab.store) == before
    assert_fwer(lab.run(recompute=["mylab:f"]), 10)
    assert sys.path == path
    assert "mylab" not in sys.modules


@pytest.mark.parametrize("way", [way for way in WAYS if way != "file read at each call"])
def test_the_digest_sees_an_edit_too_small_for_any_trial(lab, way):
    def digest():
        return mcflow.Sweep.load(lab.spec()).procedures[0].digest

    lab.write(WAYS[way])
    before = digest()
    assert digest() == before
    lab.edit("1.0", "1.0000000001")
    assert digest() != before


def test_a_standing_cluster_gets_the_code_of_the_moment_and_installs_nothing(tmp_path):
    with Local(workers=1, processes=True).connect() as client:
        for number, way in enumerate(["import inside", "compiled helper", "slots dataclass"]):
            lab = Lab(tmp_path / str(number), client)
            lab.write(WAYS[way])
            assert_fwer(lab.run(store=None), 1)
            lab.edit("1.0", "10.")
            assert_fwer(lab.run(store=None), 10)
        assert not any(client.run(lambda: "mylab" in sys.modules).values())


def test_two_folders_each_have_their_own_module(tmp_path, client, monkeypatch):
    one, ten = Lab(tmp_path / "one", client), Lab(tmp_path / "ten", client)
    one.write(PLAIN)
    ten.write(PLAIN.replace("1.0", "10"))
    monkeypatch.chdir(one.folder)
    assert_fwer(one.run(), 1)
    assert_fwer(ten.run(), 10)


def test_an_imported_function_is_run_as_it_is_in_memory(lab, monkeypatch):
    lab.write(WAYS["global"])
    monkeypatch.syspath_prepend(lab.folder)
    monkeypatch.setitem(sys.modules, "mylab", mylab := importlib.import_module("mylab"))
    keys = {"replicates": 4000, "procedures": [mylab.f], "model": {"m": 20}}
    mcflow.run(keys, lab.store, lab.client, replicates=2000)
    lab.edit("1.0", "10.")
    assert_fwer(mcflow.run(keys, lab.store, lab.client), 1)
    assert_fwer(lab.run(store=None), 10)
    assert sys.modules["mylab"] is mylab
    mylab.K = 10
    with pytest.raises(InputError, match="--recompute 'f'"):
        mcflow.run(keys, lab.store, lab.client)
    monkeypatch.undo()
    del sys.modules["mylab"]


def test_what_changes_no_behaviour_is_no_change(lab, tmp_path):
    lab.write("""
        import pathlib
        from scipy.stats import norm
        HERE = pathlib.Path(__file__).parent
        class C:
            "Old."
            def __call__(self, p, alpha):
                cut = alpha / p.shape[1] * HERE.exists()
                return norm.isf(p) >= norm.isf(cut)
        f = C()
    """)
    lab.run(replicates=1000)
    lab.edit("Old.", "New words.")
    lab.edit("        cut =", '        "A docstring."\n\n        # A comment.\n        cut =')
    lab.edit("cut", "level")
    lab.edit("f = C()", "def g(p, alpha):\n    return p < alpha\nf = C()")
    moved = Lab(lab.folder.rename(tmp_path / "moved"), lab.client)
    assert_same_numbers(moved.run(), moved.run(store=None))


def test_a_script_resumes_with_its_own_lambda_and_class(tmp_path):
    script = """
import mcflow
K = 1
class Mine:
    direction = "up"
    def critical_values(self, m, alpha):
        return [K * alpha / m] * m
method = Mine.critical_values
spec = {"procedures": [Mine, lambda p, alpha: p < alpha], "model": {"m": 5}, "replicates": 100}
mcflow.run(spec, "cube.zarr", workers=1)
print(mcflow.run(spec, "cube.zarr", workers=1).replicates.values.ravel())
K = 2
print(Mine.critical_values is method, Mine().critical_values(1, 0.25))
"""
    for replicates in ("100", "200"):
        (tmp_path / "study.py").write_text(script.replace("100", replicates))
        done = subprocess.run(
            [sys.executable, "study.py"], cwd=tmp_path, capture_output=True, text=True
        )
        assert (done.stdout, done.stderr) == (f"[{replicates} {replicates}]\nTrue [0.5]\n", "")


COVARIANCE = """
    import pathlib
    import numpy as np
    RHO = 0.1
    def f(m, share=1.0):
        rho = share * (RHO + float(pathlib.Path(__file__).with_name("more.txt").read_text()))
        return rho + (1 - rho) * np.eye(m)
"""


@pytest.mark.parametrize(("old", "new"), [("0.1", "0.9"), ("0e0", "0.8")])
def test_a_covariance_is_the_one_of_the_moment(lab, old, new):
    lab.write({"mylab.py": COVARIANCE, "more.txt": "0e0"})
    keys = {"procedures": ["sidak"], "model": {"m": 20, "covariance": ["independent", "mylab:f"]}}
    before = lab.run(**keys)
    assert mcflow.open(lab.store).mcflow.covariance(covariance="mylab:f")[0, 1] == pytest.approx(
        0.1
    )
    lab.edit(old, new)
    expected = lab.run(
        None, procedures=["sidak"], model={"covariance": (0.9 + 0.1 * np.eye(20)).tolist()}
    )
    assert lab.run(None, **keys).fwer[1].item() == expected.fwer.item()
    for ask in ("covariance", "model", "replay"):
        with pytest.raises(InputError, match="not as it was"):
            getattr(mcflow.open(lab.store).mcflow, ask)(covariance="mylab:f")
    with pytest.raises(InputError, match="--recompute 'mylab:f'"):
        lab.run(**keys)
    after = lab.run(recompute=["mylab:f"], **keys)
    assert after.fwer.values.ravel().tolist() == [before.fwer[0].item(), expected.fwer.item()]


def test_an_edited_model_estimator_or_metric_is_refused(lab):
    lab.write("""
        import numpy as np
        class Model:
            is_null = np.arange(5) > 0
            def draw(self, rng, replicates):
                return rng.random((replicates, 5)) ** 1.1
        def share(p):
            return 1.2 * p.mean()
        def first(rejected):
            return 1.3 * rejected[:, 0]
    """)
    keys = {"procedures": ["bh"], "estimators": ["mylab:share"], "model": {"kind": "mylab:Model"}}
    keys |= {"metrics": {"custom": ["mylab:first"]}, "replicates": 300}
    lab.run(**keys)
    for number, label in [("1.1", "mylab:Model"), ("1.2", "mylab:share"), ("1.3", "first")]:
        lab.edit(number, "2.5")
        with pytest.raises(InputError, match=f"--recompute '{label}'"):
            lab.run(**keys)
        assert_same_numbers(lab.run(recompute=[label], **keys), lab.run(None, **keys))


def test_an_edited_baseline_is_refused_and_only_the_differences_are_redone(lab):
    lab.write(PLAIN)
    keys = {"procedures": ["holm"], "metrics": {"baseline": "mylab:f"}}
    assert lab.run(**keys).fwer_diff == 0
    lab.edit("1.0", "10.")
    with pytest.raises(InputError, match=r"baseline of holm.*--recompute 'mylab:f'"):
        lab.run(**keys)
    assert_same_numbers(lab.run(recompute=["mylab:f"], **keys), lab.run(None, **keys))


def test_a_baseline_cannot_be_shadowed_by_a_label(lab):
    metrics = {"baseline": "bonferroni"}
    lab.run(procedures=["holm"], metrics=metrics)
    lab.run(procedures=["holm", "bonferroni"], metrics=metrics, store=lab.folder / "other")
    with pytest.raises(InputError, match="baseline of holm"):
        lab.run(
            procedures=["holm", {"name": "uncorrected", "label": "bonferroni"}], metrics=metrics
        )
    lab.run(procedures=["holm", "bonferroni"], metrics=metrics)


@pytest.mark.parametrize("typo", ["p.shap[1]", "p.shape[len(p) // 1000 + 1]"])
def test_a_typo_costs_nothing(lab, typo):
    """The first fails before any work, and the second once its cells are laid out."""
    finished = lab.run(procedures=["bh"])
    lab.write(PLAIN.replace("p.shape[1]", typo))
    with pytest.raises(mcflow.McflowError, match=r"mylab.py, line 2"):
        lab.run(procedures=["bh", "mylab:f"])
    assert_same_numbers(lab.run(procedures=["bh"]), finished)
    with pytest.raises(mcflow.McflowError):
        lab.run(procedures=["bh", "mylab:f"])
    lab.write(PLAIN)
    assert_fwer(lab.run(procedures=["bh", "mylab:f"]).sel(procedure="mylab:f"), 1)


STEP_UP = """
    import numpy as np
    class Mine:
        direction = "up"
        def critical_values(self, m, alpha):
            return 9.0 * alpha * np.arange(1, m + 1) / m
"""


@pytest.mark.parametrize(
    "words",
    [
        "probe -o out --candidates 2 --leaders 1 --replicates 4096 --m 4"
        " --conjecture simes --family lkj",
        "search -o out.toml --m 30 --seconds 0.5",
    ],
)
def test_a_probe_and_a_search_refuse_an_edit_too(lab, monkeypatch, words):
    monkeypatch.chdir(lab.folder)
    lab.write(STEP_UP)
    words = *words.split(), "--procedure", "mylab:Mine", "--workers", 1
    assert "o violation" not in cli(*words).stdout
    assert cli(*words).exit_code == 0
    lab.edit("9.0", "0.5")
    refused = cli(*words)
    assert (refused.exit_code, "--recompute 'mylab:Mine'" in refused.stderr) == (2, True)
    assert "o violation" in cli(*words, "--recompute", "mylab:Mine").stdout
    assert "o violation" in cli(*words).stdout
