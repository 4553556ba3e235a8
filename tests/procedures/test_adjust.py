import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import false_discovery_control
from statsmodels.stats.multitest import fdrcorrection_twostage, multipletests

import mcflow
from mcflow import InputError, adjust
from mcflow.kernels import only_once
from tests.naive import PROCEDURES

STATSMODELS = {
    "bonferroni": "bonferroni",
    "sidak": "sidak",
    "holm": "holm",
    "holm_sidak": "holm-sidak",
    "hochberg": "simes-hochberg",
    "hommel": "hommel",
    "bh": "fdr_bh",
    "by": "fdr_by",
}
awkward = st.sampled_from([0.0, 1e-300, 1e-20, 0.01, 0.03, np.nextafter(0.03, 1), 0.5, 1.0])
p_lists = st.lists(awkward | st.floats(1e-300, 1), min_size=1, max_size=30).map(np.array)


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize("name", STATSMODELS)
@given(p=p_lists)
def test_agrees_with_statsmodels(name, p):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gc.collect", int)  # its Holm collects garbage on every call
        theirs = multipletests(p, method=STATSMODELS[name])[1]
    assert_allclose(adjust(p, STATSMODELS[name]), theirs, rtol=1e-12)


@given(p=p_lists, alpha=st.sampled_from([0.0123, 0.0517, 0.311]))
def test_two_stage_rejects_what_statsmodels_does(p, alpha):
    assert_array_equal(adjust(p, "bky") <= alpha, fdrcorrection_twostage(p, alpha, "bky")[0])


@pytest.mark.parametrize("name", ["bh", "by"])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_batches_agree_with_scipy(name, axis):
    p = np.random.default_rng(1).random((7, 300, 40)) ** 4
    assert_allclose(adjust(p, name, axis), false_discovery_control(p, axis=axis, method=name))


def test_values_that_differ_in_the_last_bits_are_ranked_rightly():
    p = 0.01 + np.random.default_rng(2).permutation(500) * np.spacing(0.01)
    assert_array_equal(adjust(p, "hochberg"), multipletests(p, method="simes-hochberg")[1])


@pytest.mark.parametrize("name", PROCEDURES)
def test_nan_is_left_out_of_its_family(name):
    rng = np.random.default_rng(3)
    p = np.where(rng.random((40, 5)) < 0.5, np.nan, rng.random((40, 5)) ** 5)
    for line, adjusted in zip(p, adjust(p, name), strict=True):
        assert_array_equal(np.isnan(adjusted), np.isnan(line))
        assert_array_equal(adjusted[~np.isnan(line)], adjust(line[~np.isnan(line)], name))


def test_known_values():
    assert_array_equal(adjust([0.01, 0.02, np.nan, 0.04]), [0.03, 0.03, np.nan, 0.04])
    assert adjust([0.03, 0.03, 0.03, 0.9]) == [0.04, 0.04, 0.04, 0.9]
    assert_allclose(adjust([1e-20, 0.5, 1], "sidak"), [3e-20, 0.875, 1])
    assert adjust([]) == []
    assert all(adjust([0.3], name) == [0.3] for name in STATSMODELS)


def test_hedenfalk_counts_are_those_of_r(shared_data):
    p = np.loadtxt(shared_data / "hedenfalk_p.txt")
    counts = {"bonferroni": 2, "holm": 2, "hommel": 2, "BH": 94, "BY": 0}
    assert {name: (adjust(p, name) <= 0.05).sum() for name in counts} == counts


def test_containers_are_kept():
    frame = pd.DataFrame({"x": [0.01, 0.2], "y": [0.3, 0.02]}, index=["a", "b"])
    pd.testing.assert_frame_equal(adjust(frame, "bonferroni"), frame * 2)
    pd.testing.assert_series_equal(adjust(frame.x, "bonferroni"), frame.x * 2)
    array = xr.DataArray(frame, dims=["gene", "tissue"])
    xr.testing.assert_equal(adjust(array[:, :1], "bonferroni", "gene"), array[:, :1] * 2)
    xr.testing.assert_equal(adjust(array, "bonferroni", None), (array * 4).clip(max=1))
    assert adjust(np.ma.array([0.1, 7, 0.2], mask=[0, 1, 0]), "holm").tolist() == [0.2, None, 0.2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0.1, -0.1],), "position 1 is -0.1"),
        (([[0.1], [1.2]],), r"position \(1, 0\) is 1.2"),
        ((["a"],), "numbers"),
        (([0.1], "homel"), "did you mean 'hommel'"),
        (([0.1], "maxt_oracle"), "joint law"),
        (([0.1], "bh", 1), "axis = 1"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        adjust(*arguments)


@pytest.mark.parametrize("name", ["bh", "holm_sidak", "hommel", "bky", "storey", "bh_2000", "gbs"])
def test_a_short_list_gives_the_same_bits_without_compiling(name):
    p = np.random.default_rng(4).random(300).round(3) ** 3
    with only_once(p.size):
        interpreted = mcflow.adjust(p, name)
    np.testing.assert_array_equal(interpreted, mcflow.adjust(p, name))


@pytest.mark.parametrize("command", ["adjust", "pi0"])
def test_a_short_file_does_not_load_numba(command, tmp_path):
    np.savetxt(path := tmp_path / "p.txt", np.linspace(0.001, 1, 500))
    words = sys.executable, "-X", "importtime", "-m", "mcflow", command, path
    loaded = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    assert "pandas" in loaded and "numba.core" not in loaded


@pytest.mark.parametrize("name", ["bh", "by", "holm", "sidak"])
def test_reject_decides_alike_for_one_list_and_for_many(name):
    z = np.random.default_rng(5).normal(1.5, 1.5, (40, 25))
    z[::3, 4] = np.nan
    together = mcflow.reject(z, name, df=9)
    assert together.any() and (together == [mcflow.reject(row, name, df=9) for row in z]).all()
