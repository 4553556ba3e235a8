"""A user's procedure, model or metric can do what a built-in can."""

import functools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mcflow
from mcflow import InputError, procedures
from mcflow.evidence import Evidence, Normal
from mcflow.models.base import Model, Sample
from tests import naive
from tests.helpers import assert_same_numbers, assert_within, spec


def chi_square(statistics, alpha, sigma):
    """Rejects all when the global test does: of level alpha exactly, given the right Sigma."""
    distance = (statistics * np.linalg.solve(sigma, statistics.T).T).sum(axis=1, keepdims=True)
    return np.broadcast_to(distance >= stats.chi2.isf(alpha, len(sigma)), statistics.shape)


def from_scratch(statistics, alpha, df, sided):
    p = 2 * stats.t.sf(abs(statistics), df) if sided == "two" else stats.t.sf(statistics, df)
    return p <= alpha


def coin(p, alpha, rng):
    return rng.random(p.shape) * rng.integers(1, 2, p.shape) < alpha


class Drawn:
    sided, statistic = "two", "t"

    def __init__(self, m=20, df=30, pi0=0.8):
        self.m, self.df, self.pi0, self.sigma = m, df, pi0, np.eye(m)

    def draw(self, rng, replicates):
        is_null = rng.random((replicates, self.m)) < self.pi0
        return rng.standard_t(self.df, is_null.shape) + 3 * ~is_null, is_null


@pytest.mark.parametrize(
    "model",
    [
        {"m": 5, "covariance": ["ar1", "lkj"], "rho": 0.9},
        {"kind": "factor_blocks", "blocks": [(2, 0, 0.9), (3, 0, -0.6)]},
        {"kind": "correlation", "d": 3, "n": 10**8, "graph": "independent", "statistic": "fisher"},
    ],
)
def test_a_procedure_gets_sigma(run_sweep, model):
    cube = run_sweep({"procedures": [chi_square], "replicates": 20_000, "model": model})
    assert_within(cube.fwer, 0.05, cube.fwer_se)


@pytest.mark.parametrize(
    "model",
    [
        {"m": 5, "sided": ["one", "two"]},
        {"kind": "correlation", "d": 4, "n": 6, "graph": "independent", "statistic": "student"},
        {"kind": Drawn, "df": 3},
    ],
)
def test_a_procedure_gets_statistics_df_and_sided(run_sweep, model):
    cube = run_sweep({"procedures": [from_scratch, "uncorrected"], "model": model})
    assert (cube.rejections.diff("procedure") == 0).all()


def test_critical_values_may_ask_for_sigma(run_sweep):
    class Effective:
        direction = "up"

        def critical_values(self, m, alpha, sigma):
            return np.full(m, alpha / np.linalg.matrix_rank(sigma))

    model = {"m": 8, "covariance": "equicorrelated", "rho": [0, 1]}
    fwer = run_sweep({"procedures": [Effective, "bonferroni", "uncorrected"], "model": model}).fwer
    assert fwer[0, 0] == fwer[0, 1] < fwer[1, 0] + 0.02
    assert fwer[1, 0] == fwer[1, 2]


def test_a_built_in_that_needs_sigma_is_a_function_and_a_line(run_sweep, monkeypatch):
    monkeypatch.setitem(procedures.PROCEDURES.homes, "chi_square", f"{__name__}:chi_square")
    cube = run_sweep(spec({"pi0": 1}, procedures=["chi_square"], replicates=20_000))
    assert_within(cube.fwer, 0.1, cube.fwer_se)


def test_rng_is_reproducible_however_the_run_is_cut(client, run_sweep, tmp_path):
    keys = spec({"pi0": 1}, procedures=[coin], replicates=3001)
    for replicates in (1, 300, 1000):
        mcflow.run(keys, tmp_path, client, replicates=replicates)
    cube = run_sweep(keys)
    assert_same_numbers(mcflow.run(keys, tmp_path, client), cube)
    assert_within(cube.rejections, 1.2, cube.rejections_se)
    four = run_sweep(keys, replicates=4)
    assert np.mean([four.mcflow.replay(i).rejections for i in range(4)]) == four.rejections


@pytest.mark.parametrize(
    "bonferroni",
    [
        lambda pvals, level: pvals <= level / 12,
        lambda p, alpha=0.5: p <= alpha / 12,
        lambda alpha, *, p: p <= alpha / 12,
        lambda *both: both[0] <= both[1] / 12,
        lambda p, alpha, sigma=12.0: p <= alpha / sigma,
        functools.partial(lambda p, alpha, df: p <= alpha / df, df=12),
        {"name": lambda p, alpha, sided: p <= alpha / sided, "sided": 12},
        {"name": lambda p, alpha, w: p <= alpha * w.to_numpy(), "w": pd.Series(np.ones(12) / 12)},
        mcflow.each_replicate(lambda p, alpha: p <= alpha / len(p)),
        mcflow.each_replicate(lambda x, q: x <= q / len(x)),
        mcflow.each_replicate(lambda *, p, alpha, sigma: p <= alpha / len(sigma)),
    ],
)
def test_ways_to_write_a_signature(run_sweep, bonferroni):
    entry = bonferroni if isinstance(bonferroni, dict) else {"name": bonferroni}
    cube = run_sweep(spec(procedures=[entry | {"label": "mine"}, "bonferroni"], replicates=300))
    assert (cube.rejections.diff("procedure") == 0).all()


@pytest.mark.parametrize(
    "mixing",
    [
        lambda p, alpha: stats.false_discovery_control(p) <= alpha,
        lambda p, alpha: p <= alpha / len(p),
        lambda p, alpha: p <= alpha / 12 / max(2 * np.mean(p > 0.5), 0.1),
        lambda p, alpha: p <= min(np.median(p), alpha),
        lambda p, alpha, rng: p + rng.random(p.shape) * 1e-4 <= alpha / len(p),
    ],
)
def test_mixing_replicates_is_refused_before_any_work(mixing, tmp_path):
    with pytest.raises(InputError, match=r"mixes replicates.*axis=1"):
        mcflow.run(spec(procedures=[mixing]), tmp_path / "cube")
    assert not (tmp_path / "cube").exists()


class Moving:
    is_null = np.ones(20, bool)

    def draw(self, rng, replicates):
        self.is_null = rng.random(20) < 0.8
        return rng.random((replicates, 20))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": {"kind": Moving}}, r"changes its is_null.*\(values, is_null\)"),
        (spec(procedures=[lambda p, alpha: p < np.random.default_rng().random()]), "`rng`"),
        (
            spec({"covariance": lambda m: np.corrcoef(np.random.default_rng().random((m, 99)))}),
            "`rng`",
        ),
        (spec(procedures=[lambda p, alpha, Sigma: p < alpha]), "'Sigma'.*sigma"),
        (
            {"procedures": [chi_square], "model": {"kind": "guo_rao", "m": 4, "m0": 2}},
            "only p-values|no cov",
        ),
        (spec({"m": 20_000}, procedures=[chi_square]), "limit of 10,000"),
        (
            spec(metrics={"custom": [{"name": lambda rejected: rejected.any(), "label": "a"}]}),
            "axis=1",
        ),
        (spec(metrics={"custom": [{"name": lambda p: p[:, 0] / p.mean(), "label": "a"}]}), "mixes"),
        (spec(metrics={"custom": [lambda rejected: rejected[:, 0]]}), "give a 'label'"),
        (spec(metrics={"custom": [{"name": lambda p: p[:, 0], "label": "rho"}]}), "two of 'rho'"),
    ],
)
def test_refusals(run_sweep, keys, message):
    with pytest.raises(InputError, match=message):
        run_sweep(keys)


def test_a_model_may_draw_its_nulls(run_sweep):
    cube = run_sweep({"replicates": 30_000, "model": {"kind": Drawn}})
    assert_within(cube.fdr, 0.04, cube.fdr_se)


def test_a_subclass_of_model(run_sweep):
    class Shifted(Model):
        m: int
        effect: float = 2.0

        @property
        def block_size(self):
            return 512

        def sample(self, block):
            is_null = np.arange(self.m) > 0
            return Sample(
                Evidence(block.normals("z", self.m) + self.effect * ~is_null, Normal()), is_null
            )

    cube = run_sweep({"replicates": 20_000, "model": {"kind": Shifted, "m": [2, 4]}})
    assert_within(cube.fdr.squeeze(), [0.025, 0.0375], cube.fdr_se.squeeze())


@pytest.mark.parametrize(
    "model", [{}, {"m": 6000, "covariance": "equicorrelated"}, {"sampler": "tail"}]
)
def test_metrics_of_ones_own_equal_the_built_in_ones(run_sweep, model):
    def found(rejected, is_null):
        return (rejected & ~is_null).sum(axis=1) / (~is_null).sum(axis=1)

    def positive(rejected, is_null):
        total = rejected.sum()
        return (rejected & is_null).sum() / total if total else np.nan

    custom = [found, mcflow.each_replicate(positive)]
    metrics = {"custom": custom, "pfdr": True, "baseline": "by"}
    cube = run_sweep(spec(model, replicates=500, procedures=["bh", "hommel"], metrics=metrics))
    for mine, ours in [("found", "power"), ("positive", "pfdr")]:
        assert_allclose(cube[mine], cube[ours])
        assert_allclose(cube[f"{mine}_se"], cube[f"{ours}_se"])


def test_a_metric_carries_its_range_and_title(run_sweep):
    def first(rejected):
        return rejected[:, 0]

    first.title = "P(the first is rejected)"
    cube = run_sweep(spec(alpha=1e-12, metrics={"custom": first}))
    assert cube.first.attrs["long_name"] == first.title
    assert_allclose(
        cube.mcflow.interval("first").to_dataarray(), cube.mcflow.interval("fwer").to_dataarray()
    )


def test_an_estimator_asks_by_name(run_sweep):
    def inside(statistics, sided):
        assert sided == "two"
        return np.mean(abs(statistics) < stats.norm.isf(0.25)) * 2

    cube = run_sweep(spec(estimators=[inside, {"name": "storey", "clip": False}]))
    assert_allclose(*cube.bias)


def test_null_draws_count_in_the_error_even_if_they_are_not_declared(run_sweep):
    class Oracle:
        def reject(self, evidence, alpha):
            null = evidence.nulls["oracle"]
            pools = range(-(-len(evidence.scores) // null.run))
            cuts = [
                np.quantile(abs(next(null.chunks(pool))).max(axis=1), 1 - alpha) for pool in pools
            ]
            return evidence.scores > np.repeat(cuts, null.run)[: len(evidence.scores), None]

    cube = run_sweep(spec(procedures=[Oracle, "bh"], replicates=640, resamples=50))
    assert cube.observations.values.ravel().tolist() == [10, 640]


def test_replay_has_a_python_procedure(client, tmp_path, caplog):
    keys = spec(procedures=["holm", {"name": mcflow.each_replicate(naive.bh), "label": "mine"}])
    seen = mcflow.run(keys, tmp_path, client, replicates=50).mcflow.replay(7, procedure="mine")
    assert (seen.rejected.squeeze() == naive.bh(seen.p.values, 0.1)).all()
    opened = mcflow.open(tmp_path).mcflow
    assert opened.replay(7).procedure.values.tolist() == ["holm"]
    assert "leaves out procedure 'mine'" in caplog.text
    assert opened.replay(7, keys).sel(procedure="mine").equals(seen)
