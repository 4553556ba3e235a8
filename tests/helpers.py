"""What the tests of whole sweeps share."""

import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import tomli_w
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import mcflow
from mcflow.cli import main
from mcflow.contracts import Method, Rule
from mcflow.procedures import build
from mcflow.samplers import choose

ROOT = Path(__file__).parents[1]
MCFLOW = [sys.executable, "-m", "mcflow"]


def spec(model=None, **keys):
    """A small sweep, with changes. A value of None removes a key of the model."""
    model = {"m": 12, "pi0": 0.75, "effect": 2.5, "covariance": "ar1", "rho": 0.4, **(model or {})}
    base = {"seed": 1, "replicates": 2000, "alpha": [0.1], "procedures": ["bh", "holm"]}
    return {**base, **keys, "model": {key: model[key] for key in model if model[key] is not None}}


def saved(spec, path):
    path.write_text(tomli_w.dumps(spec))
    return path


def cli(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def start(*words, **options):
    """The command, as a process of its own."""
    command = [*MCFLOW, *map(str, words)]
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, cwd=ROOT, **options
    )


@contextmanager
def running(*command, log):
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, cwd=log.parent
        )
    try:
        yield process
    finally:
        children = (
            psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
        )
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        for left in (process, *children):
            with suppress(psutil.NoSuchProcess):
                left.kill()


def assert_same_numbers(cube, expected):
    assert set(cube.data_vars) == set(expected.data_vars)
    assert dict(cube.sizes) == dict(expected.sizes)
    for name in expected.dims:
        assert cube[name].values.tolist() == expected[name].values.tolist()
    is_weighted = "sampler_used" in expected and expected.sampler_used.isin([3, 4]).any()
    counted = "rejections", "power", *["fwer"] * (not is_weighted)
    for name, values in expected.data_vars.items():
        if name == "fingerprint":
            continue
        if "replicates" in name or name in counted:
            assert_array_equal(cube[name], values, err_msg=name)
        else:
            # A weighted sampler's tiny error is what is left of two nearly equal sums.
            floor = 1e-11 if is_weighted and "_se" in name else 1e-16
            assert_allclose(
                cube[name], values, 1e-9 if "_se" in name else 1e-12, floor, err_msg=name
            )


def assert_within(value, expected, se, errors=4.5):
    assert np.all(np.abs(value - expected) <= errors * se), (value, expected, se)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


def progress(store):
    return (store / "zarr.json").exists() and int(mcflow.open(store).replicates.max())


def rule(name, alpha):
    return Rule(build(name), alpha)


def outcomes_of(model, rules, block):
    """By the sampler that a sweep would choose for the first rule."""
    return choose(model, Method(rules[0])).outcomes(block, rules, frozenset({"counts"}))
