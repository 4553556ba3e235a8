"""Colouring, counting and summing in tiles, each against a slow and obvious reference."""

import hashlib
import json
import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, stats

from mcflow.kernels.sorting import sorting_network
from mcflow.metrics.adding import accumulate
from mcflow.metrics.builtin import ALWAYS
from mcflow.metrics.counts import Counts
from mcflow.metrics.sums import SLOTS
from mcflow.models.gaussian import Gaussian
from mcflow.procedures.rules import count_outcomes
from mcflow.randomness import Block, Workspace
from tests import naive
from tests.helpers import ROOT, assert_within, outcomes_of, rule

STRUCTURED = [
    {"covariance": "independent"},
    {"covariance": "equicorrelated", "rho": 0.6},
    {"covariance": "block", "rho": -0.1, "block_size": 7},
    {"covariance": "ar1", "rho": -0.7},
    {"covariance": "toeplitz", "correlations": [0.4, -0.1]},
    {"covariance": "factor", "rho": 0.5, "factors": 3},
    {"covariance": "pairwise"},
    {"covariance": "random_factor"},
]


def naive_factor(model):
    """The matrix that maps a replicate's normals to its statistics."""
    sigma, root = model.sigma, model.root
    if model.covariance in ("equicorrelated", "block"):
        return linalg.sqrtm(sigma).real
    if "factor" in model.covariance:
        return np.hstack([np.diag(np.sqrt(1 - (root.loadings**2).sum(axis=1))), root.loadings])
    if model.covariance == "pairwise":
        unit = np.eye(root.width) / 2**0.5
        return np.array([unit[i] - unit[j] for i in range(root.width) for j in range(i)])
    return root.factor if model.covariance == "wishart" else np.linalg.cholesky(sigma)


@pytest.mark.parametrize("m", [1, 3, 45, 190])
@pytest.mark.parametrize(
    "keys",
    [*STRUCTURED, {"covariance": "lkj", "eta": 9}, {"covariance": "wishart", "rank": 5}],
    ids=lambda keys: keys["covariance"],
)
def test_colouring(keys, m):
    model, key = Gaussian(m=m, **keys), np.uint64(1)
    white = Gaussian(m=model.root.width).root.draw(key, 0, 3, Workspace(), "")
    coloured = model.root.draw(key, 0, 3, Workspace(), "")
    assert_allclose(coloured, naive_factor(model) @ white, atol=5e-6)


@pytest.mark.parametrize("rho", [0.999999, -0.99999999])
def test_an_autoregression_near_1_keeps_its_steps(rho):
    z = Gaussian(m=1001, covariance="ar1", rho=rho).sample(Block(1, 0, 1000)).evidence.statistics
    ratios = (z[:, 1:] - rho * z[:, :-1]) ** 2 / (1 - rho**2)
    assert_within(ratios.mean(), 1, (2 / ratios.size) ** 0.5)


def assert_counts_are_naive(model, block, cases):
    sample = model.sample(block)
    outcomes = count_outcomes([rule(*case) for case in cases], sample, block.workspace)
    z = sample.evidence.statistics
    p = 2 * stats.norm.sf(abs(z)) if model.sided == "two" else stats.norm.sf(z)
    assert_allclose(sample.evidence.p, p, rtol=1e-12)
    for row, (name, alpha) in enumerate(cases):
        rejected = np.array([naive.PROCEDURES[name](line, alpha) for line in p])
        assert_array_equal(outcomes.rejections[row], rejected.sum(1), name)
        assert_array_equal(outcomes.false_rejections[row], (rejected & sample.is_null).sum(1), name)
        if row < 3:
            assert_array_equal(rule(name, alpha).procedure.reject(sample.evidence, alpha), rejected)


@settings(max_examples=120)
@given(
    m=st.sampled_from([1, 2, 7, 16, 33, 130, 250, 417]),
    pi0=st.sampled_from([0, 0.3, 0.8, 1]),
    sided=st.sampled_from(["one", "two"]),
    signs=st.sampled_from(["equal", "alternating", "random"]),
    placement=st.sampled_from(["last", "spread", "random"]),
    rho=st.sampled_from([0, 0.8, 1]),
    replicates=st.integers(1, 40),
    cases=st.lists(
        st.tuples(st.sampled_from(sorted(naive.PROCEDURES)), st.sampled_from([1e-4, 0.05, 0.7])),
        min_size=1,
        max_size=20,
    ),
)
def test_every_way_of_counting_is_naive(replicates, cases, **keys):
    """Three effects in turn, so that the later ones find the nulls already packed."""
    block = Block(1, 0, replicates)
    for effect in (1.0, 3.0, 5.0):
        assert_counts_are_naive(
            Gaussian(covariance="equicorrelated", effect=effect, **keys), block, cases
        )


@pytest.mark.parametrize(("m", "index", "replicates"), [(9000, 0, 19), (2**20 + 5, 3, 2)])
def test_long_lists(m, index, replicates):
    cases = [(name, 0.1) for name in naive.PROCEDURES if name != "hommel" or m < 10**4]
    model = Gaussian(m=m, pi0=0.9, effect=3, covariance="ar1", rho=0.5, placement="random")
    assert_counts_are_naive(model, Block(1, index, replicates), cases[-4:] if index else cases)


def test_the_parts_of_a_tile_are_different_replicates():
    model = Gaussian(m=2**20 + 1)
    firsts = [
        model.sample(Block(1, i, model.block_size)).evidence.statistics[:, 0] for i in range(3)
    ]
    assert np.unique(firsts).size == 3 * model.block_size == 24


@pytest.mark.parametrize("size", [0, 1, 2, 5, 12, 100])
def test_the_network_sorts(size):
    values = np.random.default_rng(size).random((size, 500))
    for high, low in sorting_network(size) // 16:
        values[[low, high]] = np.sort(values[[low, high]], axis=0)
    assert (np.diff(values, axis=0) <= 0).all()


@pytest.mark.parametrize("span", [(0, 1000), (3, 5), (17, 999)])
def test_the_one_pass_of_the_usual_metrics_equals_their_definitions(span):
    model = Gaussian(m=20, pi0=0.7, effect=2)
    counts = Counts(outcomes_of(model, [rule("bh", 0.3), rule("holm", 0.3)], Block(1, 0, 1000)))
    together, apart = np.zeros((2, 2, len(ALWAYS), SLOTS))
    accumulate(ALWAYS, counts, spans := np.array([[*span, 1]] * 2), together)
    accumulate(ALWAYS[::-1], counts, spans, apart)
    assert_allclose(together, apart[:, ::-1], rtol=1e-13)


def digests():
    """Of statistics and counts, for every structured family and each way of counting."""
    rules = [rule(name, 0.1) for name in naive.PROCEDURES]
    found = {}
    for keys in [*STRUCTURED, {"covariance": "lkj"}]:
        for m, signs in [(10, "equal"), (190, "random"), (780, "equal")]:
            block = Block(1, 0, 256)
            sample = Gaussian(m=m, pi0=0.8, effect=2.5, signs=signs, **keys).sample(block)
            counts = count_outcomes(rules, sample, block.workspace)
            arrays = sample.evidence.tiles.noise, counts.rejections, counts.false_rejections
            content = b"".join(array.tobytes() for array in arrays)
            found[f"{keys['covariance']} {m}"] = hashlib.sha256(content).hexdigest()
    return found


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names x86 targets")
@pytest.mark.parametrize(("name", "features"), [("haswell", "+avx2,+fma"), ("generic", "")])
@pytest.mark.slow
def test_every_processor_gives_the_same_bits(name, features):
    code = f"import json, {__name__} as tests; print(json.dumps(tests.digests()))"
    environment = os.environ | {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    theirs = subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=ROOT)
    assert json.loads(theirs) == digests()
