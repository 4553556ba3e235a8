import numpy as np
import pytest
from scipy import stats

from mcflow.contracts import Rule
from mcflow.errors import InputError
from mcflow.models.correlation import CorrelationModel
from mcflow.models.correlation_samples import WishartSamples
from mcflow.procedures import build
from mcflow.randomness import Block
from mcflow.statistics import STATISTICS, correlation_matrix, upper
from mcflow.statistics.pairwise.wishart import fill_sample_correlations
from tests.correlation import naive
from tests.helpers import outcomes_of

CHAIN = {"d": 10, "n": 100, "graph": "chain", "rho": 0.3}
TRIANGLE = {"d": 3, "n": 8, "graph": "equicorrelated", "rho": 0.4}
RESAMPLING = ["maxt_stepdown", "maxt_oracle_stepdown", "romano_wolf_stepdown", "lct_bootstrap"]


def outcomes(model, names, replicates, alpha=0.1, resamples=1000):
    rules = [Rule(build(name), alpha) for name in names]
    return outcomes_of(model, rules, Block(1, 0, replicates, resamples))


def statistics(model, replicates):
    return model.sample(Block(1, 0, replicates)).evidence.statistics


@pytest.mark.parametrize(
    ("name", "theirs", "fwer", "power", "ours"),
    [
        ("bonferroni", 100_000, 0.0685, 0.4803, 100_000),
        ("holm_sidak", 100_000, 0.0804, 0.4996, 100_000),
        ("maxt", 20_000, 0.0914, 0.5195, 5000),
        ("romano_wolf", 3000, 0.078, 0.511, 3000),
    ],
)
def test_rates_agree_with_testcor(name, theirs, fwer, power, ours):
    found = outcomes(CorrelationModel(**CHAIN), [name], ours)
    any_false = found.false_rejections[0] > 0
    found_share = (found.rejections - found.false_rejections)[0] / 9
    for values, expected in [(any_false, fwer), (found_share, power)]:
        assert abs(values.mean() - expected) < 3.5 * values.std() * np.sqrt(1 / ours + 1 / theirs)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"partial": True},
        {"distribution": "t", "df": 3},
        {"d": 8},
        {"statistic": "second_order"},
    ],
)
def test_statistics_have_the_law_of_those_of_plain_data(keys):
    model = CorrelationModel(**TRIANGLE | keys)
    rng = np.random.default_rng(0)
    if model.distribution == "t":
        data = stats.multivariate_t(shape=model.correlation, df=3).rvs((20_000, 8), rng)
    else:
        data = rng.multivariate_normal(np.zeros(model.d), model.correlation, (20_000, 8))
    theirs = model.test.of_rows(model.test.tested_rows(data))
    ours = statistics(model, 20_000)
    for summary in [lambda t: t[:, 0], lambda t: t[:, -1], lambda t: t.max(axis=1)]:
        assert stats.ks_2samp(summary(ours), summary(theirs)).pvalue > 0.001


@pytest.mark.parametrize("d", [2, 7, 13])
def test_side_by_side_wisharts_equal_plain_matrix_products(d):
    rng, m = np.random.default_rng(d), d * (d - 1) // 2
    factor = np.tril(rng.normal(size=(d, d)) * (rng.random((d, d)) < 0.3)) + np.eye(d)
    normals, chi2 = rng.standard_normal((2, m, 32), np.float32), rng.chisquare(20, (64, d))
    fast, plain = np.empty((2, 64, m))
    fill_sample_correlations(factor, normals, chi2, fast)
    fill_sample_correlations(factor, normals.mT.reshape(64, m, 1), chi2, plain)
    assert np.allclose(fast, plain)


def test_rows_made_from_a_wishart_match_it_and_are_gaussian():
    model = CorrelationModel(**TRIANGLE)
    factor = np.linalg.cholesky(model.correlation)
    samples = WishartSamples(Block(1, 0, 5000), model.test, factor)
    rows = np.concatenate([samples.rows(0), samples.rows(1)])
    assert np.allclose(np.sqrt(8) * upper(correlation_matrix(rows)), samples.statistics())
    plain = np.random.default_rng(0).standard_normal(rows.shape) @ factor.T
    ours, theirs = (STATISTICS["second_order"](data, 8)[:, 2] for data in (rows, plain))
    assert stats.ks_2samp(ours, theirs).pvalue > 0.001


@pytest.mark.parametrize("partial", [False, True])
def test_student_is_exact_on_null_pairs(partial):
    model = CorrelationModel(**CHAIN | {"n": 13, "statistic": "student", "partial": partial})
    p = model.sample(Block(1, 0, 5000)).evidence.p
    assert stats.kstest(p[:, 1], "uniform").pvalue > 0.001


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("statistic", ["empirical", "second_order"])
def test_rho_is_the_tested_correlation(partial, statistic):
    model = CorrelationModel(**CHAIN | {"n": 50_000, "partial": partial, "statistic": statistic})
    expected = 0.3 / np.sqrt(1 + 0.09 * (statistic == "second_order")) * ~model.is_null
    assert np.allclose(statistics(model, 1) / np.sqrt(50_000), expected, atol=0.02)


def test_partial_second_order_is_that_of_the_residuals():
    data = np.random.default_rng(0).exponential(size=(40, 3))
    designs = (np.column_stack([np.ones(40), np.delete(data, k, 1)]) for k in range(3))
    left = [y - x @ np.linalg.lstsq(x, y)[0] for x, y in zip(designs, data.T, strict=True)]
    expected = -np.sqrt(39 / 40) * naive.statistic(np.transpose(left), "second_order")
    test = CorrelationModel(
        **TRIANGLE | {"n": 40, "partial": True, "statistic": "second_order"}
    ).test
    assert np.allclose(test.of_rows(test.tested_rows(data)), expected)


@pytest.mark.parametrize(
    "keys", [{}, {"distribution": "t"}, {"statistic": "second_order", "partial": True}]
)
def test_a_replicate_depends_on_neither_the_count_nor_the_other_procedures(keys):
    model = CorrelationModel(**CHAIN | {"n": 300, "rho": 0.15} | keys)
    together = outcomes(model, ["holm", *RESAMPLING], 50, resamples=99).rejections
    for row, name in enumerate(["holm", *RESAMPLING]):
        alone = outcomes(model, [name], 37, resamples=99).rejections
        assert np.array_equal(alone[0], together[row, :37])


def test_only_oracle_draws_are_shared_between_replicates():
    model = CorrelationModel(**CHAIN | {"n": 3000})
    nulls = model.sample(Block(1, 0, 32, 64)).evidence.nulls
    for name, kind in (
        ("maxt", "estimated"),
        ("maxt_oracle", "oracle"),
        ("romano_wolf", "bootstrap"),
    ):
        null = nulls[kind]
        assert outcomes(model, [name], 32).runs == [null.run]
        draws = [naive.all_draws(null, pool).ravel() for pool in range(32 // null.run)]
        assert np.abs(upper(np.corrcoef(draws))).max() < 0.12


@pytest.mark.parametrize(
    ("graph", "edges"),
    [
        ("independent", ""),
        ("chain", "01 12 23"),
        ("hub", "01 02 03"),
        ("stochastic_block", "01 23"),
    ],
)
def test_graphs_have_their_edges(graph, edges):
    model = CorrelationModel(d=4, n=20, graph=graph, rho=0.2, density=1, between=0)
    names = np.array(["01", "02", "03", "12", "13", "23"])
    assert " ".join(names[~model.is_null]) == edges


def test_random_graphs_follow_the_draw_and_the_density():
    keys = {"d": 60, "n": 99, "graph": "sparse", "density": 0.1, "weights": "signed"}
    first, again, other = (CorrelationModel(**keys, rho_share=0.9, draw=k) for k in (0, 0, 1))
    assert np.array_equal(first.truth, again.truth)
    assert not np.array_equal(first.is_null, other.is_null)
    assert stats.binomtest(int(np.sum(~first.is_null)), 1770, 0.1).pvalue > 0.001
    assert np.linalg.eigvalsh(first.truth)[0] == pytest.approx(0.1)


def test_one_sided_tests_take_a_negative_correlation_as_null():
    assert CorrelationModel(**CHAIN | {"rho": -0.3, "sided": "one"}).is_null.all()


def test_a_users_matrix_is_standardised_and_its_zeros_are_the_nulls():
    matrix = [[4, -1, 0], [-1, 1, 0.5], [0, 0.5, 9]]
    plain = CorrelationModel(n=50, covariance=matrix)
    assert np.allclose(upper(plain.correlation), [-0.5, 0, 1 / 6])
    partial = CorrelationModel(n=50, concentration=matrix, partial=True)
    assert plain.is_null.tolist() == partial.is_null.tolist() == [False, True, False]
    assert abs(partial.correlation[0, 2]) > 0.05


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rho": 0.6}, r"rho = 0.6 .* chain .* -0.5211 <= rho <= 0.5211"),
        ({"graph": "hub", "rho": 0.34}, r"-0.3333 <= rho <= 0.3333"),
        ({"graph": "equicorrelated", "rho": -0.2}, r"-0.1111 <= rho <= 1"),
        ({"graph": "equicorrelated", "partial": True}, r"-1 < rho < 0.1111"),
        ({"rho": None, "effect": 6}, r"effect = 6.0 \(rho = 0.6\)"),
        ({"rho": None}, "needs one of 'rho'"),
        ({"effect": 1}, "needs one of 'rho'"),
        ({"d": None}, "'d' is missing"),
        ({"d": 10**6}, "d = 1000000"),
        ({"graph": None}, "give one of 'graph'"),
        ({"partial": True, "n": 10}, "n >= 11"),
        ({"statistic": "fisher", "n": 3}, "n >= 4"),
        ({"statistic": "fischer"}, "did you mean 'fisher'"),
        ({"distribution": "t", "n": 10**9}, "draw every row"),
    ],
)
def test_bad_keys_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        CorrelationModel(**CHAIN | keys)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"covariance": [[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]]}, "-0.8"),
        ({"concentration": np.ones((3, 3)), "partial": True}, "singular"),
        ({"covariance": np.ones((3, 2))}, "square"),
        ({"covariance": np.eye(3), "partial": True}, "concentration_file"),
        ({"covariance": np.eye(3), "d": 4}, "has 3 rows"),
        ({"covariance": np.eye(3), "rho": 0.1}, "'rho' goes with 'graph'"),
    ],
)
def test_bad_matrices_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        CorrelationModel(n=50, **keys).check([])


@pytest.mark.parametrize(
    "keys",
    [
        {"d": 10, "graph": "hub", "rho": 1 / 3},
        {"d": 10, "graph": "equicorrelated", "rho": -1 / 9},
        {"covariance": np.ones((3, 3))},
        {"covariance": [[1, 0.578, 0.817], [0.578, 1, 0], [0.817, 0, 1]]},
    ],
)
def test_singular_and_rounded_correlation_matrices_run(keys):
    model = CorrelationModel(n=2000, statistic="fisher", **keys)
    found = outcomes(model, RESAMPLING, 2, resamples=99)
    assert np.all(found.rejections - found.false_rejections == np.sum(~model.is_null))
