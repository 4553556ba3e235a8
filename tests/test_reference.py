"""Every public function is in the reference, typed, and documented with an example that runs."""

import doctest
import inspect
import pkgutil
import re
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import mcflow
from mcflow.conjecture import bounds
from mcflow.cube.accessor import CubeAccessor
from mcflow.graphs import GraphSettings
from tests.helpers import ROOT

PACKAGES = [getattr(mcflow, name) for name in ("plots", "graphs", "pi0", "readers", "statistics")]
OPEN_ENDED = {"where", "metric", "own", "changes"}
"""Keywords that the user names: coordinates, metrics, their own options, and keys of a spec."""


def public():
    every = [getattr(mcflow, name) for name in ("open", *mcflow.__all__)]
    every += [getattr(one, name) for one in (*PACKAGES, mcflow.clusters) for name in one.__all__]
    every += [one for one in vars(bounds).values() if inspect.getmodule(one) is bounds]
    every += [*vars(CubeAccessor).values(), mcflow.Sweep.load.__func__]
    functions = (one for one in every if callable(one) and inspect.isfunction(inspect.unwrap(one)))
    return list(dict.fromkeys(one for one in functions if one.__name__[0] != "_"))


every_function = pytest.mark.parametrize("function", public(), ids=lambda one: one.__qualname__)


def run_example(thing, names):
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(thing), names, "example", None, 0)
    results = doctest.DocTestRunner().run(test, clear_globs=False)
    assert results.attempted and not results.failed
    return test.globs


@pytest.fixture(scope="module")
def names():
    """What the reference says that its examples have."""
    imported = {"mcflow": mcflow, "np": np, "pd": pd, "Path": Path}
    return imported, run_example(CubeAccessor, imported)


@every_function
def test_its_example_runs(function, names, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    run_example(function, names[function.__qualname__.startswith("CubeAccessor")])
    pyplot.close("all")


@every_function
def test_its_parameters_are_named_typed_and_described(function):
    signature, text = inspect.signature(function), function.__doc__.partition("Example:")[0]
    assert signature.return_annotation is not signature.empty
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            assert name in OPEN_ENDED
        elif name not in ("self", "cls"):
            assert parameter.annotation is not parameter.empty
            assert re.search(rf"`{name}`|^ +\*?{name}: ", text, re.M), name


def test_the_reference_has_them_all():
    text = (ROOT / "docs/reference.rst").read_text()
    listed = list(map(pkgutil.resolve_name, re.findall(r"^\.\. auto\w+:: (.*)", text, re.M)))
    within = [one for home in listed if not inspect.isfunction(home) for one in vars(home).values()]
    found = {id(getattr(one, "__func__", one)) for one in (*listed, *within)}
    assert [one.__name__ for one in public() if id(one) not in found] == []


@pytest.mark.parametrize("function", [mcflow.infer_graph, mcflow.infer_graphs])
def test_a_graph_takes_every_setting_with_its_default(function):
    parameters = inspect.signature(function).parameters
    for name, field in GraphSettings.model_fields.items():
        assert parameters[name].default == field.default
