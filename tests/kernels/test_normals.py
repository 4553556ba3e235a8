"""The generator, against NumPy's SFC64, Box-Muller in float64, and the normal law."""

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from mcflow.kernels import elementary
from mcflow.kernels.normals import advanced, box_muller, normals, seeded
from mcflow.kernels.vectors import LANES, load, pointer, store
from tests.long import check_independence, check_tails

KEY = np.uint64(7)


@njit
def states_and_words(out):
    state = seeded(KEY, 3)
    for part in range(3):
        store(pointer(out, 0), part * LANES, (state[0], state[1], state[2])[part])
    for row in range(3, len(out)):
        word, state = advanced(state)
        store(pointer(out, 0), row * LANES, word)


@njit
def transformed(words, out):
    for at in range(0, words.shape[1], LANES):
        first, row = pointer(words, at), words.shape[1]
        x, y = box_muller(load(first, 0), load(first, row), load(first, 2 * row))
        store(pointer(out, 0), at, x)
        store(pointer(out, out.shape[1]), at, y)


@njit
def applied(function, values):
    out = np.empty_like(values)
    for at in range(0, values.size, LANES):
        store(pointer(out, 0), at, function(load(pointer(values, 0), at)))
    return out


def test_each_lane_is_numpys_sfc64():
    states_and_words(out := np.empty((103, LANES), np.uint64))
    assert len(set(out[:3].ravel().tolist())) == 3 * LANES
    for lane in out.T:
        theirs = np.random.SFC64()
        theirs.state = theirs.state | {"state": {"state": np.r_[lane[:3], np.uint64(1)]}}
        assert_array_equal(lane[3:], theirs.random_raw(100))


def test_box_muller_is_right_out_to_its_last_bit():
    rng = np.random.default_rng(1)
    words = rng.integers(-(2**31), 2**31, (3, 2**16), np.int32)
    radii = (2 ** rng.uniform(0, 61.9, 2**16)).astype(np.int64) | 1
    radii[0], words[:2] = 1, (radii >> 31, radii & 2**31 - 1)
    words[:2, 0] = 0
    transformed(words, found := np.empty((2, 2**16), np.float32))
    radius, angle = np.sqrt(-2 * np.log(radii / 2**62)), np.pi * words[2] / 2**32
    mirror = np.where(words[2] & 1, -1, 1)
    assert radius.max() > 9.27
    assert_allclose(found, [radius * np.sin(angle), mirror * radius * np.cos(angle)], atol=3e-6)


def test_normals_have_their_law_and_fewer_are_a_prefix():
    many = normals(KEY, 0, 10**6)
    assert stats.kstest(many, "norm").pvalue > 1e-3
    for count in (1, 63, 64, 1000):
        assert_array_equal(normals(KEY, 0, count), many[:count])
    check_tails(2 * 10**8)
    check_independence(10**6)


@pytest.mark.parametrize(
    ("ours", "theirs", "values", "atol"),
    [
        (elementary.exp, np.exp, np.linspace(-700, 700, 1600), 0),
        (elementary.log, np.log, np.geomspace(1e-300, 1e300, 1600), 0),
        (elementary.normal_tail, lambda z: special.ndtr(-z), np.linspace(-9, 41, 16000), 1e-305),
        (elementary.normal_score, stats.norm.isf, np.geomspace(1e-300, 0.9999, 16000), 1e-12),
    ],
)
def test_elementary_functions(ours, theirs, values, atol):
    assert_allclose(applied(ours, values), theirs(values), rtol=3e-13, atol=atol)
