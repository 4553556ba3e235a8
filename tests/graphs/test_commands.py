import io
import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.image import imread

import mcflow
from mcflow import plots
from mcflow.graphs import example_recording, to_matrix
from mcflow.readers import read_matrix

SMALL = example_recording().iloc[:300, [0, 1, 5, 6, 14]]


def test_the_example_from_end_to_end(run):
    run("example-recording -o rec.csv")
    result = run("graph rec.csv -o edges.csv --null-check --surrogates 20 --window 300 --windows 3")
    assert "600 time points of 20 regions, with regions in columns" in result.stderr
    assert "26 edges among 190 pairs" in result.stdout and "3 windows of 300" in result.stdout
    assert "of 20 surrogates had a false edge" in result.stdout
    expected = mcflow.infer_graph(example_recording())
    np.testing.assert_allclose(pd.read_csv("edges.csv")["p_adjusted"], expected["p_adjusted"])
    answer = json.loads(run("graph rec.csv --json --drop lone_1,lone_2 -p BH").stdout)
    assert (answer["procedure"], answer["tests"], len(answer["pairs"])) == ("bh", 153, 153)


def test_names_stay_text_in_every_output(run):
    names = ["=A1", "<b>&x", r"$\frac{$", "région, 2", "-1"]
    SMALL.set_axis(names, axis=1).to_csv("rec.csv", index=False)
    run("graph rec.csv -o edges.csv --matrix matrix.csv --graphml g.graphml --picture g.png")
    edges, matrix = pd.read_csv("edges.csv"), pd.read_csv("matrix.csv")
    assert edges["source"][0] == matrix["region"][0] == matrix.columns[1] == "'=A1"
    network = nx.read_graphml("g.graphml")
    assert list(network) == names and network.has_edge("=A1", "<b>&x")
    np.testing.assert_allclose(read_matrix("matrix.csv"), nx.to_numpy_array(network, weight="r"))
    assert imread("g.png").std() > 0


@pytest.mark.parametrize(("columns", "edges"), [([0, 1, 2, 3], 2), ([0, 4], 0)])
def test_the_picture_has_a_chord_for_each_edge(columns, edges):
    circle = plots.graph(mcflow.infer_graph(SMALL.iloc[:, columns]), plots.Figure())[1]
    assert len(circle.collections[0].get_paths()) == edges


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("graph rec.csv -o rec.csv", "is an input"),
        ("adjust rec.csv -o ./rec.csv", "is an input"),
        ("example-recording -o rec.csv", "not as this command left it"),
        ("graph rec.csv -o a.csv --matrix a.csv", "two outputs"),
        ("graph rec.csv -o nowhere/edges.csv", "no folder nowhere"),
        ("graph rec.csv --picture a.doc", "must end in"),
        ("graph absent.csv", "absent.csv"),
        ("graph rec.csv absent.csv", "absent.csv"),
        ("graph rec.csv rec.csv", "given twice"),
        ("graph rec.csv --wavelet-scale 9", "rec.csv: wavelet scale 9"),
        ("adjust rec.csv --alpha 2", "alpha"),
    ],
)
def test_refusals_leave_the_input_alone(run, tmp_path, command, message):
    SMALL.to_csv("rec.csv", index=False)
    assert message in run(command, code=2).stderr
    assert (tmp_path / "rec.csv").read_text() == SMALL.to_csv(index=False)


def test_subjects_are_matched_by_name(client, tmp_path):
    subjects = {"a": SMALL, "b": SMALL.iloc[:152, ::-1], "c": SMALL.drop(columns="visual_2")}
    for name, series in subjects.items():
        series.to_csv(tmp_path / f"{name}.csv.gz", index=False)
    options = {"procedure": "bh", "window": 150, "windows": 4}
    cube = mcflow.infer_graphs(sorted(tmp_path.iterdir()), client=client, **options)
    assert cube["significant"].dims == ("subject", "edge") and cube["significant"].dtype == bool
    for name, series in subjects.items():
        alone, among = mcflow.infer_graph(series, **options), cube.sel(subject=name)
        order = list(series)
        np.testing.assert_allclose(
            to_matrix(among, "p_adjusted").loc[order, order], to_matrix(alone, "p_adjusted")
        )
        assert among["window_share"].mean() == pytest.approx(alone["window_mean"].item())
    assert not cube["testable"].sel(subject="c", region="visual_2")
    assert cube["r"].sel(subject="c").isnull().sum() == 4


def test_unnamed_files_of_unequal_width_are_refused(client, tmp_path):
    np.save(tmp_path / "a.npy", SMALL)
    np.save(tmp_path / "b.npy", SMALL.iloc[:, 1:])
    with pytest.raises(mcflow.InputError, match="4 regions of b cannot be matched with the 5 of a"):
        mcflow.infer_graphs(sorted(tmp_path.iterdir()), client=client)


def test_many_files_from_the_command_line(run):
    SMALL.to_csv("a.csv", index=False)
    SMALL[:200].T.to_csv("b.csv")
    assert "rows" in run("graph a.csv b.csv -o cube.zarr --workers 1").stdout
    cube = xr.open_zarr("cube.zarr", consolidated=False)
    np.testing.assert_allclose(cube["p"].sel(subject="b"), mcflow.infer_graph(SMALL[:200])["p"])
    run("graph a.csv b.csv -o edges.csv --workers 1")
    assert pd.read_csv("edges.csv")["subject"].tolist() == ["a"] * 10 + ["b"] * 10


def test_adjust(run, tmp_path):
    (tmp_path / "p.csv").write_text("gene;p\n=A1;0,01\nb;0,02\nc;NA\nd;0,04\n")
    table = pd.read_csv(io.StringIO(run("adjust p.csv --alpha 0.03").stdout))
    np.testing.assert_allclose(table["p_adjusted"], [0.03, 0.03, np.nan, 0.04])
    assert table["significant"].tolist() == [True, True, False, False]
    assert table["gene"][0] == "'=A1"
    answer = json.loads(run("adjust p.csv -p bonferroni --json").stdout)
    assert (answer["m"], answer["rejections"], answer["tests"][2]["p"]) == (3, 1, None)


def test_the_model_in_a_sweep(run_sweep):
    model = {
        "kind": "time_series",
        "d": 6,
        "n": 100,
        "process": "ar1",
        "independent": [False, True],
    }
    spec = {"seed": 1, "replicates": 200, "alpha": 0.05, "procedures": ["holm"], "model": model}
    default, textbook = run_sweep(spec)["fwer"].squeeze().values
    assert default < 0.1 and textbook > 0.9
