from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mcflow.errors import InputError
from mcflow.evidence import Evidence, Normal
from mcflow.procedures import build
from mcflow.procedures.exceedances import MANY
from tests.correlation import naive


@dataclass
class Pools:
    draws: np.ndarray
    run: int = 1
    width: int = 7
    served: int = 0

    @property
    def resamples(self):
        return self.draws.shape[1]

    def chunks(self, pool):
        for start in range(0, self.resamples, self.width):
            self.served += 1
            yield self.draws[pool, start : start + self.width]


def evidence_of(statistics, null, two_sided=True):
    nulls = dict.fromkeys(["oracle", "bootstrap"], null)
    return Evidence(np.array(statistics, float), Normal(two_sided), nulls)


@given(
    seed=st.integers(0, 2**32),
    m=st.integers(1, 9),
    run=st.integers(1, 3),
    two_sided=st.booleans(),
    alphas=st.lists(st.sampled_from([0.01, 0.05, 0.1, 0.25, 0.5]), min_size=1, max_size=4),
)
def test_early_stopping_decides_as_all_the_draws_do(seed, m, run, two_sided, alphas):
    rng = np.random.default_rng(seed)
    statistics = rng.normal(0, 2, (5, m)).round(1)  # rounded, so that there are ties
    draws = rng.normal(size=(5, 59, m)).round(1)
    evidence = evidence_of(statistics, Pools(draws, run), two_sided)
    whole = evidence_of(statistics, Pools(draws, run), two_sided)
    sizes = np.abs(draws) if two_sided else draws
    for alpha in alphas:
        for procedure in map(build, ["maxt_oracle", "maxt_oracle_stepdown"]):
            expected = [
                naive.max_t(scores, sizes[row // run], alpha, "stepdown" in procedure.name)
                for row, scores in enumerate(evidence.scores)
            ]
            assert np.array_equal(procedure.reject(evidence, alpha), expected)
            assert np.array_equal(procedure.adjusted(whole) <= alpha, expected)
    assert np.array_equal(procedure.adjusted(evidence), procedure.adjusted(whole))


@pytest.mark.parametrize("two_sided", [False, True])
@pytest.mark.parametrize("loading", [0, 0.95, 1])
def test_a_large_shared_pool_gives_the_p_values_of_running_maxima(two_sided, loading):
    rng, m = np.random.default_rng(0), MANY + 1
    noise = loading * rng.normal(size=(44, 1)) + np.sqrt(1 - loading**2) * rng.normal(size=(44, m))
    draws, statistics = np.split(noise.round(2), [40])
    statistics += np.array([[0], [0.1], [0.9], [1]]) > rng.random(m)
    statistics[2:] *= 3
    evidence = evidence_of(statistics, Pools(draws[None], run=4), two_sided)
    sizes = (np.abs(draws) if two_sided else draws).astype(np.float32)
    single, stepped = (build(f"maxt_oracle{end}").adjusted(evidence) for end in ["", "_stepdown"])
    for row, scores in enumerate(evidence.scores.astype(np.float32)):
        order = np.argsort(evidence.scores[row])
        maxima = np.maximum.accumulate(sizes[:, order], axis=1)
        p = (1 + np.sum(maxima >= scores[order], axis=0)) / 41
        assert np.array_equal(stepped[row, order], np.maximum.accumulate(p[::-1])[::-1])
        assert np.array_equal(single[row], (1 + np.sum(maxima[:, -1:] >= scores, axis=0)) / 41)


def test_drawing_stops_when_nothing_can_be_rejected():
    null = Pools(np.ones((1, 1000, 2)), width=100)
    assert not build("romano_wolf").reject(evidence_of([[0.1, 0.2]], null), 0.05).any()
    assert null.served == 1


def test_procedures_and_levels_share_one_pass_over_the_draws():
    null = Pools(np.ones((1, 1000, 2)), width=100)
    evidence = evidence_of([[0.1, 5]], null)
    for name in ["romano_wolf", "romano_wolf_stepdown"]:
        for alpha in [0.05, 0.1]:
            assert build(name).reject(evidence, alpha).tolist() == [[False, True]]
    assert null.served == 10


@pytest.mark.parametrize("name", ["romano_wolf", "romano_wolf_stepdown", "bh_bootstrap"])
@pytest.mark.parametrize(("observed", "p"), [(2, 0.8), (99, 0.2)])
def test_a_tie_counts_and_p_is_never_zero(name, observed, p):
    null = Pools(np.array([2.0, 2, 2, 1]).reshape(1, 4, 1))
    assert build(name).adjusted(evidence_of([[observed]], null)).item() == p


def test_step_down_finishes_with_no_hypothesis():
    evidence = evidence_of(np.empty((1, 0)), Pools(np.empty((1, 9, 0))))
    assert build("romano_wolf_stepdown").reject(evidence, 0.5).shape == (1, 0)


def test_evidence_with_no_draws_is_refused():
    with pytest.raises(InputError, match="needs estimated draws"):
        build("maxt").reject(Evidence(np.ones((1, 2)), Normal()), 0.1)


@given(seed=st.integers(0, 2**32), d=st.integers(3, 9), alpha=st.floats(0.001, 0.6))
def test_fdr_procedures_follow_their_definitions(seed, d, alpha):
    rng, m = np.random.default_rng(seed), d * (d - 1) // 2
    scores = np.abs(rng.normal(rng.choice([0, 2.5], m)))
    draws = np.abs(rng.normal(size=(200, m)))
    evidence = evidence_of([scores], Pools(draws[None]))
    own_p = (1 + (draws >= scores).sum(axis=0)) / 201
    expected = {
        "lct": naive.cai_liu(scores, lambda t: 2 * stats.norm.sf(t), d, alpha),
        "lct_bootstrap": naive.cai_liu(
            scores, lambda t: (1 + np.sum(draws >= t)) / (1 + draws.size), d, alpha
        ),
        "bh_bootstrap": stats.false_discovery_control(own_p) <= alpha,
    }
    for name, rejected in expected.items():
        assert np.array_equal(build(name).reject(evidence, alpha)[0], rejected), name
