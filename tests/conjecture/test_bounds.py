import itertools

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from mcflow import InputError
from mcflow.conjecture import bounds
from mcflow.conjecture.exact import exact_fdr


def test_the_thesis_example():
    assert bounds.reiner(0.05, 3, 1) == pytest.approx(4 / 9 * 0.05)
    assert bounds.cohen(0.05, 3, 1) == pytest.approx(17 / 36 * 0.05)
    assert bounds.cohen_2(0.05, 3, 1) == pytest.approx(11 / 18 * 0.05)
    assert bounds.benjamini_yekutieli(0.05, 3, 1) == pytest.approx(11 / 18 * 0.05)
    assert bounds.lei(0.05, 10, 10) == pytest.approx(0.05 * (1.475 + 1.959964 / 2.506628))


def test_bounds_are_ordered_and_broadcast():
    alpha, m0 = xr.DataArray([0.01, 0.1], dims="alpha"), xr.DataArray(range(1, 51), dims="m0")
    order = ["independent", "reiner", "cohen", "cohen_2", "benjamini_yekutieli"]
    values = [bounds.BOUNDS[name].value(alpha, 50, m0) for name in order]
    assert all((low <= high + 1e-15).all() for low, high in itertools.pairwise(values))
    assert (values[3] <= alpha + 1e-15).all()
    assert bounds.lei(alpha, 50, m0).sizes == {"alpha": 2, "m0": 50}


@given(m=st.integers(2, 500), share=st.floats(0, 1))
def test_corollary_3_1_is_where_theorem_3_8_meets_alpha(m, share):
    m0 = round(share * m)
    most = bounds.most_nulls_without_prds(m, m0)
    assert bounds.partly_prds(1, m, m0, m0 - most) <= 1 + 1e-9
    assert bounds.partly_prds(1, m, m0, m0 - most - 1) > 1


@given(m0=st.integers(1, 9), m1=st.integers(1, 9), mean=st.floats(0.1, 8), rho=st.floats(-1, 1))
def test_proposition_4_4(m0, m1, mean, rho):
    fdr = exact_fdr([(m0, 0, 1), (m1, mean, np.sign(rho) or 1)], 0.2).value
    assert fdr <= bounds.reiner(0.2, m0 + m1, m0) + 1e-10


@pytest.mark.parametrize("m", [3, 4])
def test_mtp2_agrees_with_trying_every_sign(m):
    noise = np.random.default_rng(m).standard_normal((2000, m, m + 2))
    matrices = noise @ noise.swapaxes(1, 2)
    off_diagonal = np.linalg.inv(matrices) * (1 - np.eye(m))
    by_signs = [
        (off_diagonal * np.outer(signs, signs) <= 0).all(axis=(1, 2))
        for signs in itertools.product([1, -1], repeat=m)
    ]
    assert np.any(by_signs)
    assert np.array_equal(bounds.is_mtp2(matrices), np.any(by_signs, axis=0))
    assert np.array_equal(bounds.is_mtp2(matrices, two_sided=False), by_signs[0])


def test_mtp2_of_matrices_whose_inverse_has_zeros():
    lags = np.abs(np.subtract.outer(range(6), range(6)))
    assert bounds.is_mtp2(np.eye(4))
    assert bounds.is_mtp2((-0.7) ** lags)
    assert not bounds.is_mtp2((-0.7) ** lags, two_sided=False)
    assert not bounds.is_mtp2(np.where(lags, -0.1, 1))
    with pytest.raises(InputError, match="positive definite"):
        bounds.is_mtp2(np.ones((3, 3)))


def test_prds():
    sigma = np.eye(5)
    sigma[0, 1] = sigma[1, 0] = -0.5
    sigma[3, 4] = sigma[4, 3] = 0.5
    is_null = [True, True, True, True, False]
    assert bounds.prds_nulls(sigma, is_null, two_sided=False).tolist() == [0, 0, 1, 1, 0]
    assert bounds.prds_nulls(sigma, is_null).tolist() == [1, 1, 1, 0, 0]
