import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, stats

from mcflow import InputError
from mcflow.models.gaussian import Gaussian
from mcflow.randomness import Block, stream
from tests import plug_ins
from tests.helpers import assert_within

LAG = abs(np.subtract.outer(range(6), range(6)))
LOADINGS = np.array([[0.6, 0.8], [0.5, 0], [0, 0], [-0.3, 0.3], [0.1, 0.9], [0.7, 0.2]])
CONTRASTS = np.array([np.eye(4)[i] - np.eye(4)[j] for i in range(4) for j in range(i)])


def with_unit_diagonal(matrix):
    return np.where(LAG == 0, 1.0, matrix)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, np.eye(6)),
        *(
            ({"covariance": "equicorrelated", "rho": rho}, with_unit_diagonal(rho))
            for rho in (-0.2, 0.3, 1)
        ),
        *(({"covariance": "ar1", "rho": rho}, rho**LAG) for rho in (-0.7, 0.5, 1.0)),
        ({"covariance": "toeplitz", "rho": 0.4}, with_unit_diagonal(0.4 * (LAG == 1))),
        (
            {"covariance": "toeplitz", "correlations": [0.4, -0.1]},
            linalg.toeplitz([1, 0.4, -0.1, 0, 0, 0]),
        ),
        ({"covariance": "toeplitz", "correlations": [1] * 9}, np.ones((6, 6))),
        (
            {"covariance": "block", "rho": 0.6, "block_size": 4},
            with_unit_diagonal(0.6 * linalg.block_diag(np.ones((4, 4)), np.ones((2, 2)))),
        ),
        ({"covariance": "factor", "loadings": LOADINGS}, with_unit_diagonal(LOADINGS @ LOADINGS.T)),
        ({"covariance": "factor", "rho": 0.3, "factors": 1}, with_unit_diagonal(0.3)),
        ({"covariance": "pairwise"}, CONTRASTS @ CONTRASTS.T / 2),
        ({"covariance": 0.5**LAG}, 0.5**LAG),
        ({"covariance": np.ones((6, 6))}, np.ones((6, 6))),
        ({"covariance": "tests.plug_ins:decaying", "length": 2}, np.exp(-LAG / 2)),
    ],
)
def test_sigma_and_the_draws_are_as_defined(keys, expected):
    model = Gaussian(m=6, **keys)
    assert_allclose(model.sigma, expected, atol=1e-7)
    z = model.sample(Block(seed=1, index=0, replicates=20_001)).evidence.statistics
    assert_within(z.T @ z / len(z), expected, np.sqrt((1 + expected**2) / len(z)))


@given(
    family=st.sampled_from(["lkj", "wishart", "random_factor", "random_spectrum"]),
    m=st.integers(1, 30),
    draw=st.integers(0, 10**6),
)
def test_random_members_are_correlation_matrices(family, m, draw):
    sigma = Gaussian(m=m, covariance=family, draw=draw).sigma
    assert_allclose(np.diag(sigma), 1)
    assert np.linalg.eigvalsh(sigma)[0] > -1e-10


@pytest.mark.parametrize("eta", [1, 3])
def test_every_lkj_correlation_has_its_beta_law(eta):
    sigmas = np.array([Gaussian(m=4, covariance="lkj", eta=eta, draw=i).sigma for i in range(1500)])
    for i, j in zip(*np.triu_indices(4, 1), strict=True):
        assert stats.kstest(sigmas[:, i, j], stats.beta(eta + 1, eta + 1, -1, 2).cdf).pvalue > 1e-3


def test_a_large_matrix_is_multiplied_in_panels():
    sigma = plug_ins.decaying(250, 30)
    assert_allclose(Gaussian(covariance=sigma).sigma, sigma, atol=1e-12)


def test_wishart_has_its_rank():
    assert np.linalg.matrix_rank(Gaussian(m=9, covariance="wishart", rank=3).sigma) == 3


@pytest.mark.parametrize("sigma", [np.eye(6), np.ones((6, 6))])
def test_nearly_the_same_sigma_gives_nearly_the_same_draws(sigma):
    moved = sigma - 1e-13 * (LAG == 2)
    a, b = (
        Gaussian(covariance=s).sample(Block(1, 0, 9)).evidence.statistics for s in (sigma, moved)
    )
    assert_allclose(a, b, atol=1e-5)


def test_a_covariance_is_standardised_and_says_so(caplog):
    scale = np.array([1e-4, 1, 2, 3, 4, 1e5])
    assert_allclose(Gaussian(covariance=0.5**LAG * np.outer(scale, scale)).sigma, 0.5**LAG)
    assert "standardised" in caplog.text


def test_a_rounded_singular_matrix_is_accepted():
    rounded = Gaussian(m=40, covariance="wishart", rank=3).sigma.round(3)
    assert np.linalg.eigvalsh(rounded)[0] < -1e-4
    assert_allclose(Gaussian(covariance=rounded).sigma, rounded, atol=3e-3)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]], "eigenvalue -0.8"),
        (1.1 * np.eye(12) - 0.1, "eigenvalue -0.1"),
        ([[1, 0.5], [0.2, 1]], "not symmetric: row 1, column 2"),
        ([[1, 0], [0, 0]], "variance 0 in row 2"),
        ([[1, np.nan], [0, 1]], r"entry \(1, 2\)"),
        ([[1, 0, 0], [0, 1, 0]], r"shape \(2, 3\)"),
    ],
)
def test_an_invalid_matrix_is_refused(matrix, message):
    with pytest.raises(InputError, match=message):
        Gaussian(covariance=matrix).check([])


def test_keys_that_differ_by_a_trailing_zero_give_other_streams():
    assert stream(1, "noise", 2).random() != stream(1, "noise", 2, 0).random()
