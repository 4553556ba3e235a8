"""Error rates of the time-series model, which runs the code of `infer_graph`."""

from typing import get_args

import numpy as np
import pytest
from scipy import stats

import mcflow
from mcflow.contracts import Rule
from mcflow.models.time_series import Process, TimeSeries
from mcflow.procedures import build
from mcflow.randomness import Block
from mcflow.readers import read_series
from tests.helpers import outcomes_of

PROCESSES = [
    pytest.param(name, marks=[pytest.mark.slow] * (name not in ("ar1", "filtered")))
    for name in get_args(Process)
    if name != "recording"
]
NETWORKS = {"graph": "stochastic_block", "communities": 3, "density": 1, "between": 0}


def rates(replicates, procedures=("holm",), **keys):
    """FWER and mean true rejections, for each procedure."""
    rules = [Rule(build(name), 0.05) for name in procedures]
    outcomes = outcomes_of(TimeSeries(**keys), rules, Block(1, 0, replicates, resamples=59))
    true = outcomes.rejections - outcomes.false_rejections
    return (outcomes.false_rejections > 0).mean(axis=1), true.mean(axis=1)


REPLICATES = 2000
CEILING = 0.05 + 3 * (0.05 * 0.95 / REPLICATES) ** 0.5


def test_the_ceiling_is_low_enough_to_catch_a_rate_of_0_075():
    assert stats.binom.sf(CEILING * REPLICATES, REPLICATES, 0.075) > 0.95


@pytest.mark.parametrize("process", PROCESSES)
@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("wavelet_scale", [0, 2])
def test_no_more_false_edges_than_alpha(process, partial, wavelet_scale):
    keys = {"process": process, "partial": partial, "wavelet_scale": wavelet_scale}
    assert rates(REPLICATES, d=10, n=150, **keys)[0] <= CEILING


@pytest.mark.parametrize("process", ["ar1", "band_passed", "mixed"])
@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.slow
def test_null_pairs_among_linked_ones_with_resampling(process, partial):
    procedures = "holm", "maxt_stepdown", "romano_wolf_stepdown"
    keys = {
        "process": process,
        "partial": partial,
        "rho_share": 0.9,
        "declared": "count",
        **NETWORKS,
    }
    fwer, found = rates(REPLICATES, procedures, d=9, n=200, **keys)
    assert (fwer <= CEILING).all() and (found > 0.1).all()


def test_the_textbook_test_fails_on_the_same_series():
    assert rates(100, d=10, n=150, process="ar1", independent=True)[0] > 0.9


@pytest.mark.parametrize("partial", [False, True])
def test_power_on_white_noise(partial):
    keys = {"d": 10, "n": 100, "graph": "chain", "rho": 0.3, "partial": partial}
    assert rates(500, **keys)[1] > 0.9 * rates(500, independent=True, **keys)[1]


def test_power_of_partial_wavelet_correlations_with_few_coefficients():
    keys = {"d": 24, "n": 150, "graph": "chain", "rho": 0.3, "partial": True, "wavelet_scale": 1}
    assert rates(400, **keys)[1] > 0.85 * rates(400, independent=True, **keys)[1]


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.slow
def test_bursts_that_outlast_the_correlation_time(partial):
    keys = {"d": 12, "n": 600, "process": "bursty", "partial": partial, "wavelet_scale": 2}
    assert rates(REPLICATES, **keys)[0] <= CEILING


@pytest.mark.slow
def test_surrogates_whose_periodograms_share_their_peaks():
    """Tightly linked regions leave independent surrogates with the same jagged spectrum."""
    keys = {"process": "band_passed", "graph": "equicorrelated", "rho": 0.7}
    series = TimeSeries(d=20, n=400, **keys).series(Block(0, 0, 1))[0]
    assert mcflow.infer_graph(series, surrogates=REPLICATES)["null_fwer"] <= CEILING


@pytest.mark.slow
def test_a_real_recording_shifted_apart(shared_data):
    brain = read_series(shared_data / "brain.txt.gz").to_numpy()
    keys = {"d": 16, "n": 512, "process": "recording", "recording": brain}
    assert rates(REPLICATES, **keys)[0] <= CEILING
    assert rates(100, independent=True, **keys)[0] > 0.25


@pytest.mark.parametrize(
    ("keys", "lag_one"),
    [
        ({"process": "ar1", "phi": 0.7}, 0.7),
        ({"process": "ar2", "phi": 0.8, "period": 6}, 0.8 / 1.64),
        ({"process": "long_memory", "memory": 0.2}, 0.2 / 0.8),
        ({"process": "band_passed", "low": 0, "high": 0.25}, 2 / np.pi),
    ],
)
def test_processes_have_their_autocorrelation_and_links(keys, lag_one):
    series = TimeSeries(d=3, n=50_000, graph="chain", rho=0.4, **keys).series(Block(0, 0, 1))[0]
    assert np.corrcoef(series[1:, 1], series[:-1, 1])[0, 1] == pytest.approx(lag_one, abs=0.03)
    np.testing.assert_allclose(np.corrcoef(series.T)[0], [1, 0.4, 0], atol=0.03)


@pytest.mark.parametrize("keys", [{}, {"partial": True, "wavelet_scale": 2}, {"independent": True}])
def test_the_model_gives_what_infer_graph_gives(keys):
    model = TimeSeries(d=5, n=131, process="bursty", phi=0.5, **keys)
    p = model.sample(Block(0, 0, 3)).evidence.p
    np.testing.assert_array_equal(model.sample(Block(0, 0, 2)).evidence.p, p[:2])
    for series, expected in zip(model.series(Block(0, 0, 3)), p, strict=True):
        np.testing.assert_allclose(mcflow.infer_graph(series, **keys)["p"], expected)
