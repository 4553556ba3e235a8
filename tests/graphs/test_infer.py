import networkx as nx
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import fft, stats
from statsmodels.stats.multitest import multipletests

from mcflow import InputError, infer_graph
from mcflow.graphs import edge_table, example_recording, to_matrix, to_networkx
from mcflow.procedures import PROCEDURES
from mcflow.readers import read_series
from mcflow.statistics import STATISTICS

EXAMPLE = example_recording()
SMALL = EXAMPLE.iloc[:200, [0, 1, 5, 6, 14, 15]]
NEEDING_MORE = "oracle", "westfall", "dbh", "dby", "shifted", "dunnett", "tukey", "graphical"
USABLE = [name for name in PROCEDURES.homes if not any(part in name for part in NEEDING_MORE)]


def test_the_example_gives_its_true_graph():
    network = to_networkx(infer_graph(EXAMPLE))
    assert network.number_of_edges() == 26 and len(network) == 20
    assert sorted(map(len, nx.connected_components(network))) == [1] * 6 + [4, 5, 5]
    assert infer_graph(EXAMPLE, independent=True)["edges"] > 26


@pytest.mark.parametrize("partial", [False, True])
def test_independent_rows_get_the_textbook_formulas(partial):
    graph = infer_graph(SMALL, independent=True, partial=partial)
    r = SMALL.corr().to_numpy()
    if partial:
        inverse = np.linalg.inv(r)
        r = -inverse / np.sqrt(np.outer(inverse.diagonal(), inverse.diagonal()))
    z = np.arctanh(r[np.triu_indices(6, 1)]) * np.sqrt(200 - 3 - 4 * partial)
    np.testing.assert_allclose(graph["statistic"], z)
    holm = multipletests(2 * stats.norm.sf(np.abs(z)), method="holm")[1]
    np.testing.assert_allclose(graph["p_adjusted"], holm)


def test_the_public_recordings(shared_data):
    series = read_series(shared_data / "fmri_timeseries.csv", drop=["WM", "Vent", "Brain"])
    for name, count in {"bonferroni": 117, "sidak": 119, "holm": 125, "bh": 210}.items():
        assert infer_graph(series, procedure=name, independent=True)["edges"] == count
    for name, shape in {
        "fmri_timeseries.csv": (250, 465),
        "brain.txt.gz": (2048, 4005),
        "young.txt.gz": (518, 4005),
    }.items():
        graph = infer_graph(shared_data / name)
        assert (graph["time_points"], graph["tests"]) == shape and graph["edges"] > 0


@pytest.mark.parametrize("procedure", USABLE)
@pytest.mark.parametrize("independent", [False, True])
def test_every_procedure_adjusts_every_edge(procedure, independent):
    alpha = 0.2 if procedure.startswith("lct") else 0.05
    graph = infer_graph(SMALL, alpha, procedure, independent=independent, resamples=399)
    assert ((graph["p_adjusted"] >= 0) & (graph["p_adjusted"] <= 1)).all()
    assert (graph["significant"] == (graph["p_adjusted"] <= alpha)).all()
    assert graph["significant"][0]


@pytest.mark.parametrize("procedure", ["holm", "maxt_stepdown", "romano_wolf_stepdown"])
@pytest.mark.parametrize("partial", [False, True])
def test_step_downs_finish_with_one_hypothesis_left_or_none(procedure, partial):
    options = {"procedure": procedure, "partial": partial, "resamples": 99}
    assert infer_graph(EXAMPLE.iloc[:, :2], **options)["edges"] == 1
    assert infer_graph(EXAMPLE.iloc[:, -2:], **options)["edges"] == 0


def test_containers_give_one_result():
    expected = infer_graph(SMALL)
    array = xr.DataArray(SMALL, dims=["time", "region"])
    for data in array, array.T, SMALL.convert_dtypes():
        xr.testing.assert_allclose(infer_graph(data), expected)
    for data in SMALL.to_numpy(), SMALL.to_numpy().tolist():
        np.testing.assert_allclose(infer_graph(data)["p"], expected["p"])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"partial": True},
        {"wavelet_scale": 2},
        {"procedure": "maxt"},
        {"procedure": "romano_wolf"},
    ]
    + [{"independent": True, "statistic": name} for name in STATISTICS],
)
@pytest.mark.parametrize(("scale", "shift"), [(1e9, 0), (1, 1e4), (1e-200, 0), (1e200, 0)])
def test_units_do_not_matter(options, scale, shift):
    changed = SMALL.assign(visual_2=SMALL["visual_2"] * scale + shift)
    xr.testing.assert_allclose(infer_graph(changed, **options), infer_graph(SMALL, **options))


@given(order=st.permutations(range(6)), partial=st.booleans())
def test_the_order_of_regions_does_not_matter(order, partial):
    first, second = (
        to_matrix(infer_graph(data, partial=partial), "p_adjusted")
        for data in (SMALL, SMALL.iloc[:, order])
    )
    np.testing.assert_allclose(first.iloc[order, order], second)


@pytest.mark.parametrize("value", [0.1, 0.0, np.nan, [0.1 + 0.2, 0.3] * 100])
@pytest.mark.parametrize("options", [{}, {"partial": True}, {"procedure": "maxt_stepdown"}])
def test_a_flat_or_missing_region_is_named_and_left_out_of_m(value, options, caplog):
    graph = infer_graph(SMALL.assign(dead=value), **options)
    assert "dead" in caplog.text and not graph["testable"].sel(region="dead")
    is_dead = graph["target"] == "dead"
    assert graph["p_adjusted"][is_dead].isnull().all() and not graph["significant"][is_dead].any()
    np.testing.assert_allclose(
        graph["p_adjusted"][~is_dead], infer_graph(SMALL, **options)["p_adjusted"]
    )
    assert graph["tests"] == 15


def test_seven_tenths_are_flat_and_wavelets_see_no_straight_line():
    assert infer_graph(SMALL[:7].assign(dead=0.1), independent=True)["tests"] == 15
    assert infer_graph(SMALL.assign(line=np.arange(200.0)), wavelet_scale=2)["tests"] == 15


def test_time_points_with_missing_cells_are_left_out(caplog):
    holed = SMALL.copy()
    holed.iloc[[3, 50], [0, 2]] = np.nan
    xr.testing.assert_allclose(infer_graph(holed), infer_graph(SMALL, censor=[3, 50]))
    np.testing.assert_allclose(infer_graph(holed)["r"], infer_graph(holed.dropna())["r"])
    assert "4 missing cell(s); left out 2 of 200" in caplog.text
    masked = np.ma.masked_invalid(holed.to_numpy())
    assert infer_graph(masked)["time_points"] == 198


@pytest.mark.parametrize("procedure", ["holm", "maxt_stepdown", "romano_wolf_stepdown"])
@pytest.mark.parametrize("independent", [False, True])
def test_a_copied_region_and_more_regions_than_points(procedure, independent):
    wide = EXAMPLE[:15].set_axis(["a"] * 20, axis=1)
    wide.iloc[:, 1] = wide.iloc[:, 0]
    graph = infer_graph(wide, procedure=procedure, independent=independent)
    assert graph["significant"][0] and graph["p_adjusted"].notnull().all()
    assert graph["target"][0] == "a (2)"


def test_partial_correlations_need_full_rank():
    with pytest.raises(InputError, match="rank is 14"):
        infer_graph(EXAMPLE[:15], partial=True)
    spectrum = fft.rfft(EXAMPLE[:100], axis=0)
    spectrum[9:] = 0
    with pytest.raises(InputError, match="rank is 15"):
        infer_graph(fft.irfft(spectrum, axis=0).round(5), partial=True)


def test_wavelets_by_band_at_an_odd_length():
    graph = infer_graph(EXAMPLE[:599], band=(0.06, 0.12), tr=2)
    assert graph.attrs["wavelet_scale"] == 2 and graph.attrs["high_hz"] == 0.125
    xr.testing.assert_equal(graph, infer_graph(EXAMPLE[:599], wavelet_scale=2))


def test_the_null_check_tells_the_two_tests_apart():
    default = infer_graph(EXAMPLE, surrogates=100)
    assert default["null_fwer_low"] < 0.05 and default["null_fwer_high"] > 0
    interval = stats.binomtest(round(100 * default["null_fwer"].item()), 100).proportion_ci()
    np.testing.assert_allclose([default["null_fwer_low"], default["null_fwer_high"]], interval)
    assert infer_graph(EXAMPLE, independent=True, surrogates=20)["null_fwer_low"] > 0.5


def test_windows_are_analyses_of_their_own():
    graph = infer_graph(EXAMPLE, window=300, windows=4)
    found = np.array([infer_graph(EXAMPLE[t : t + 300])["significant"] for t in (0, 100, 200, 300)])
    np.testing.assert_allclose(graph["stability"], found.mean(axis=0))
    assert graph["window_mean"] == pytest.approx(found.mean())
    assert graph["window_sd"] == pytest.approx(found.mean(axis=1).std(ddof=1))


def test_exports_agree():
    graph = infer_graph(SMALL)
    pd.testing.assert_frame_equal(
        to_matrix(graph),
        SMALL.corr(),
        check_names=False,
        check_index_type=False,
        check_column_type=False,
    )
    adjacency = nx.to_pandas_adjacency(to_networkx(graph), weight="r")
    np.testing.assert_array_equal(to_matrix(graph, edges_only=True), adjacency)
    assert (
        ",".join(edge_table(graph))
        == "source,target,r,statistic,p,p_adjusted,significant,n_effective"
    )


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (SMALL, {"alpha": 1.5}, "alpha"),
        (SMALL, {"procedure": "hlom"}, "did you mean 'holm'"),
        (SMALL, {"procedure": "maxt_oracle"}, "true correlations"),
        (SMALL, {"procedure": "maxt", "alpha": 1e-4}, "too few"),
        (SMALL, {"statistic": "student"}, "independent"),
        (SMALL, {"band": (0.06, 0.12)}, "needs 'tr'"),
        (SMALL, {"wavelet_scale": 5}, "needs 442 time points"),
        (SMALL, {"wavelet_scale": 1, "wavelet": "bior2.2"}, "not orthogonal"),
        (SMALL, {"window": 200}, "shorter"),
        (SMALL, {"window": 5}, "window = 5.*too few"),
        (SMALL.assign(group="a"), {}, "'group' holds"),
        (SMALL.assign(far=np.inf), {}, "'far' is infinite"),
        (SMALL * 0, {}, "0 of 6 regions vary"),
        (np.zeros(10), {}, "shape"),
        (np.zeros((10, 2001)), {}, "2,000 regions"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(InputError, match=message):
        infer_graph(data, **options)
