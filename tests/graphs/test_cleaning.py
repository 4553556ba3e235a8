"""Confounds, filters, censored frames and runs."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, signal, stats

from mcflow import InputError, infer_graph
from mcflow.contracts import Rule
from mcflow.graphs import edge_table, example_recording
from mcflow.graphs.confounds import SETS
from mcflow.models.time_series import TimeSeries
from mcflow.procedures import build
from mcflow.randomness import Block
from mcflow.statistics.series import effective_size, whitening
from tests.graphs.test_validity import CEILING, REPLICATES, rates
from tests.helpers import outcomes_of

RNG = np.random.default_rng(3)
WHITE, CONFOUNDS = RNG.normal(size=(150, 12)), RNG.normal(size=(150, 7))
EXAMPLE = example_recording()


def regressed_out(series, confounds):
    design = np.c_[np.ones(len(series)), confounds]
    return series - design @ np.linalg.lstsq(design, series)[0]


@pytest.mark.parametrize(
    "keys",
    [
        {"filter": "band_pass", "confounds": 36},
        {"filter": "high_pass", "confounds": 24, "confound_process": "spiky"},
        {"process": "ar1", "confounds": 36, "confound_process": "smooth"},
        {"process": "ar1", "filter": "low_pass", "confounds": 12, "declared": "count"},
        {"process": "ar1", "confounds": 12, "partial": True},
        {"process": "ar1", "confounds": 24, "declared": "confounds", "censored": 0.2},
        {"filter": "band_pass", "confounds": 12, "declared": "confounds", "contamination": 1},
        {"process": "ar1", "filter": "high_pass", "confounds": 6, "confound_process": "smooth"}
        | {"declared": "confounds", "contamination": 10},
        {"filter": "band_pass", "confounds": 12, "censored": 0.15},
    ],
)
@pytest.mark.slow
def test_the_level_holds_after_cleaning(keys):
    assert rates(REPLICATES, d=12, n=200, phi=0.7, **keys)[0] <= CEILING


def test_cleaned_series_that_are_said_to_be_raw_do_get_false_edges():
    runs = TimeSeries(d=20, n=200, filter="band_pass", confounds=36).runs(Block(0, 0, 20))
    assert np.mean([infer_graph(run.series, regressed=0)["edges"] > 0 for run in runs]) > 0.5


@pytest.mark.parametrize(
    "keys",
    [
        {"rho": 0.25, "confounds": 24, "declared": "confounds"},
        {"rho": 0.45, "filter": "band_pass", "partial": True, "declared": "count"},
    ],
)
def test_power_is_near_that_at_the_calibrated_level(keys):
    model = TimeSeries(d=12, n=250, process="ar1", phi=0.7, graph="chain", **keys)
    rules = [Rule(build("holm"), alpha) for alpha in (0.02, 0.05, 0.1, 0.2, 0.4)]
    outcomes = outcomes_of(model, rules, Block(1, 0, 1000))
    power = (outcomes.rejections - outcomes.false_rejections).mean(axis=1) / 11
    calibrated = np.interp(0.05, (outcomes.false_rejections > 0).mean(axis=1), power)
    assert power[1] > max(calibrated - 0.1, 0.3)


def test_whitening_gives_autocorrelated_series_the_power_of_white_ones():
    keys = {"d": 12, "n": 200, "graph": "chain", "rho": 0.3}
    white, plain, default = (
        rates(300, **keys, **other)[1]
        for other in ({}, {"process": "ar1", "whiten": False}, {"process": "ar1"})
    )
    assert default > 0.97 * white > 5 * plain


@pytest.mark.parametrize("partial", [False, True])
def test_on_white_noise_it_is_the_t_test_of_a_regression(partial):
    graph = infer_graph(
        WHITE + CONFOUNDS[:, :1], confounds=CONFOUNDS, partial=partial, whiten=False
    )
    others = np.c_[CONFOUNDS, WHITE[:, 2:]] if partial else CONFOUNDS
    r = np.corrcoef(regressed_out(WHITE[:, :2], others).T)[0, 1]
    df = 148 - others.shape[1]
    assert graph["r"][0] == pytest.approx(r) and graph["n_effective"][0] == pytest.approx(df + 2)
    assert graph["p"][0] == pytest.approx(2 * stats.t.sf(abs(r) * (df / (1 - r**2)) ** 0.5, df))


def test_a_count_costs_white_noise_as_many_rows():
    cleaned = regressed_out(WHITE, CONFOUNDS)
    np.testing.assert_allclose(infer_graph(cleaned, regressed=7)["n_effective"], 143)
    np.testing.assert_allclose(
        infer_graph(cleaned, regressed=7, independent=True)["n_effective"], 143
    )


def test_the_coupling_of_bands_against_the_projector():
    basis, edges = (
        np.linalg.qr(RNG.normal(size=(30, 6)).cumsum(axis=0))[0],
        np.array([0, 8, 15, 30]),
    )
    projector, power = np.eye(30) - basis @ basis.T, np.repeat([9.0, 2, 0.5], np.diff(edges))
    covariance = projector * power @ projector
    scaled = effective_size._uncoupling(basis, edges) @ np.add.reduceat(
        covariance.diagonal(), edges[:-1]
    )
    assert scaled @ scaled == pytest.approx(np.sum(covariance**2))


def test_whitening_reaches_across_censored_frames():
    frames = np.delete(np.arange(60), [4, 5, 6, 20, 22, 41])
    by_lag = np.append(0.8 ** np.arange(64), 0)
    matrix = whitening._filtered(np.eye(54), whitening._predictors(by_lag, frames, 2))
    covariance = linalg.toeplitz(0.8 ** np.arange(60))[np.ix_(frames, frames)]
    np.testing.assert_allclose(matrix @ covariance @ matrix.T, np.eye(54), atol=1e-12)


def test_the_fit_finds_an_autoregression():
    series = signal.lfilter([1], [1, -1.2, 0.5], RNG.normal(size=(20_000, 4)), axis=0)
    order, by_lag = whitening._autoregression(stats.zscore(series), np.arange(20_000), 80_000)
    assert order == 2
    np.testing.assert_allclose(by_lag[:4], [1, 0.8, 0.46, 0.152], atol=0.01)


def test_signs_of_cleaning_are_said_and_their_absence_costs_nothing(caplog):
    assert infer_graph(EXAMPLE)["allowed_for"] == 0 and not caplog.text
    xr.testing.assert_equal(infer_graph(EXAMPLE), infer_graph(EXAMPLE, regressed=0))
    assert infer_graph(signal.detrend(EXAMPLE, axis=0))["allowed_for"] == 36
    assert "centred, free of slow trends" in caplog.text and "--regressed" in caplog.text
    wide = regressed_out(RNG.normal(size=(60, 70)), RNG.normal(size=(60, 20))) + 100
    assert infer_graph(wide)["allowed_for"] == 36 and "short of full rank" in caplog.text


@given(mixing=st.integers(0, 1000), partial=st.booleans())
def test_only_the_span_of_the_confounds_matters(mixing, partial):
    mixed = CONFOUNDS @ np.random.default_rng(mixing).normal(size=(7, 9)) * 10.0 ** np.arange(9) + 5
    one, other = (
        infer_graph(EXAMPLE[:150], confounds=c, partial=partial) for c in (CONFOUNDS, mixed)
    )
    np.testing.assert_allclose(one["statistic"], other["statistic"], atol=1e-5)


def test_a_shared_drift_makes_edges_until_it_is_taken_out():
    drifting = WHITE + np.linspace(0, 12, 150)[:, None]
    assert infer_graph(drifting)["r"].min() > 0.8
    assert infer_graph(drifting, detrend=1)["n_effective"].min() > 140
    np.testing.assert_allclose(
        infer_graph(drifting, detrend=1)["r"], infer_graph(WHITE, detrend=True)["r"]
    )


def test_a_region_that_is_a_confound_is_untestable():
    assert infer_graph(WHITE, confounds=WHITE[:, 3])["testable"].values.tolist().index(False) == 3


def fmriprep_table(frames=150):
    names = [*SETS["36p"], "cosine00", "cosine01", *(f"a_comp_cor_{k:02}" for k in range(90))]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(frames, len(names))), columns=names)
    table["framewise_displacement"] = np.where(np.arange(frames) == 40, 0.9, 0.1)
    table.loc[0, table.columns.str.contains("derivative|displacement")] = np.nan
    frame = np.arange(frames)
    return table.assign(
        non_steady_state_outlier00=1 * (frame == 1), motion_outlier00=1 * (frame == 9)
    )


@pytest.mark.parametrize(
    ("options", "confounds", "censored"),
    [
        ({}, 28, 1),
        ({"confound_columns": "36P"}, 36, 1),
        ({"confound_columns": ["6p", "acompcor", "scrub"], "max_motion": 0.5}, 13, 3),
        ({"confound_columns": ["csf*", "global_signal"], "detrend": 2, "censor": [7]}, 7, 2),
    ],
)
def test_fmripreps_table(tmp_path, options, confounds, censored):
    fmriprep_table().to_csv(path := tmp_path / "c.tsv", sep="\t", na_rep="n/a", index=False)
    graph = infer_graph(WHITE, confounds=path, **options)
    assert (graph["confounds"], graph["censored"]) == (confounds, censored)
    xr.testing.assert_allclose(graph, infer_graph(WHITE, confounds=fmriprep_table(), **options))


def test_frames_of_zeros_are_left_out(caplog):
    raw = WHITE + 1000
    raw[[10, 11, 90]] = 0
    xr.testing.assert_equal(infer_graph(raw), infer_graph(WHITE + 1000, censor=[10, 11, 90]))
    assert "3 time points that are 0" in caplog.text
    assert infer_graph(np.random.default_rng(0).poisson(0.5, (200, 3)))["censored"] == 0


@pytest.mark.parametrize("procedure", ["holm", "maxt_stepdown", "romano_wolf_stepdown"])
def test_runs_of_unlike_brightness(procedure, caplog):
    runs = [EXAMPLE[:300] + 1000, 1.05 * (EXAMPLE[300:] + 1000).iloc[:, ::-1]]
    graph = infer_graph(runs, procedure=procedure)
    assert graph["edges"] == 26 and 560 < graph["n_effective"].median() < 600
    joined = infer_graph(pd.concat(runs), whiten=False)
    assert "jump together at frame 300" in caplog.text
    assert edge_table(joined)["n_effective"].max() < 15


def test_the_scores_of_several_runs_are_standard_normal():
    runs = [
        signal.lfilter([1], [1, -phi], RNG.normal(size=(n, 60)), axis=0)
        for n, phi in ((90, 0), (400, 0.8))
    ]
    graph = infer_graph(runs, procedure="maxt", beside=["sidak"], alpha=0.9)
    assert stats.kstest(graph["statistic"].values, "norm").pvalue > 0.01
    assert graph["p_adjusted"].min().item() == pytest.approx(
        1 - (1 - graph["p"].min().item()) ** 1770, abs=0.08
    )


def test_one_sided_tests_see_positive_edges_only():
    flipped = EXAMPLE.assign(visual_1=-EXAMPLE["visual_1"])
    one, two = infer_graph(flipped, sided="one"), infer_graph(flipped)
    assert (one["edges"], two["edges"]) == (22, 26)
    np.testing.assert_allclose(one["p"], stats.norm.sf(two["statistic"]))


LOW_PASSED = signal.sosfiltfilt(signal.butter(5, 0.3, output="sos"), WHITE, axis=0)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.corrcoef(WHITE.T), {}, "symmetric matrix"),
        (WHITE, {"confounds": CONFOUNDS[1:]}, "149 rows, and the recording 150"),
        (WHITE[:9], {"confounds": CONFOUNDS[:9]}, "leave too little"),
        (WHITE, {"confounds": np.where(CONFOUNDS > 2.5, np.nan, CONFOUNDS)}, "missing at time"),
        (WHITE, {"confounds": fmriprep_table(), "confound_columns": "tans_x"}, "'trans_x'"),
        (WHITE, {"confounds": CONFOUNDS, "max_motion": 0.5}, "framewise_displacement"),
        (WHITE, {"max_motion": 0.5}, "need 'confounds'"),
        (WHITE, {"censor": np.ones(150, int)}, "booleans"),
        (WHITE, {"censor": [150]}, "0 to 149"),
        (WHITE, {"regressed": 148}, "too little"),
        ([WHITE, WHITE[:, 1:]], {}, "run 2: its regions differ"),
        ([WHITE, WHITE], {"confounds": CONFOUNDS}, "list of 2"),
        (LOW_PASSED, {"confounds": CONFOUNDS, "censor": [50, 80]}, "before frames were censored"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(InputError, match=message):
        infer_graph(data, **options)
