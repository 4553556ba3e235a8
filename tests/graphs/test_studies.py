"""Whole studies from the command line: their files, participants, atlases and pictures."""

import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import mcflow
from mcflow import plots
from mcflow.graphs import example_recording, strongest, with_atlas
from mcflow.plots.regions import short_labels
from mcflow.readers import read_series
from tests.graphs.test_cleaning import fmriprep_table
from tests.graphs.test_group import AGE, GROUPS, RECORDINGS

EXAMPLE = example_recording()
ATLAS = pd.DataFrame(np.random.default_rng(0).normal(0, 40, (20, 3)), columns=list("xyz")).assign(
    name=EXAMPLE.columns, network=EXAMPLE.columns.str.split("_").str[0]
)


def statistics(result):
    return [pair["statistic"] for pair in json.loads(result.stdout)["pairs"]]


def save(names, recordings=RECORDINGS):
    for name, series in zip(names, recordings, strict=False):
        np.savetxt(name, series)
    return " ".join(names)


@pytest.mark.parametrize(
    ("file", "identity", "form"),
    [
        ("sub-{:02}_task-rest_ts.txt", "sub-{:02}", {"sep": "\t"}),
        ("sub-{:03}.txt", "{}", {"sep": ";", "decimal": ","}),
        ("Pitt_005{:04}_rois_cc200.txt", "5{:04}", {}),
        ("p{}.txt", "P{}", {"encoding": "utf-8-sig", "lineterminator": "\r\n"}),
    ],
)
def test_participants_are_matched_by_name(run, file, identity, form):
    files = save([file.format(k + 1) for k in range(24)])
    table = pd.DataFrame(
        {"Subject": [identity.format(k + 1) for k in range(24)], "dx": GROUPS, "age": AGE}
    )
    table[::-1].to_csv("who.csv", index=False, **form)
    result = run(f"group {files} --participants who.csv --compare DX --covariates age --json")
    np.testing.assert_allclose(
        statistics(result), mcflow.infer_group(RECORDINGS, GROUPS, AGE)["statistic"]
    )


def test_sessions_are_paired_and_runs_are_joined(run):
    names = [
        f"sub-{s}_ses-{c}_run-{r}.txt" for c in ("pre", "post") for s in range(6) for r in (1, 2)
    ]
    files = " ".join(sorted(save(names).split(), key=hash))
    runs = [list(pair) for pair in RECORDINGS.reshape(12, 2, 120, 5)]
    expected = mcflow.infer_group(runs, np.repeat([0, 1], 6), paired=True)["statistic"]
    command = f"group {files} --compare ses --levels pre,post --json"
    np.testing.assert_allclose(statistics(run(f"{command} --paired")), expected)
    assert "add --paired" in run(command, code=2).stderr
    Path("long.csv").write_text(
        "id,ses\n" + "".join(f"{s},{c}\n" for s in range(6) for c in ("post", "pre"))
    )
    np.testing.assert_allclose(
        statistics(run(f"{command} --paired --participants long.csv")), expected
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id,dx\n1,a\n2,b\n", "'s3' matches no line"),
        ("id,dx\n1,a\n2,b\n3,n/a\n", "line 4 has no 'dx'"),
        ("id,dx\n1,a\n2,b\n3,a\n3,b\n", "'s3' matches"),
        ("id,group\n1,a\n2,b\n3,a\n", "dx"),
    ],
)
def test_a_table_that_does_not_fit(run, table, message):
    Path("who.csv").write_text(table)
    files = save(["s1", "s2", "s3"])
    assert message in run(f"group {files} --participants who.csv --compare dx", code=2).stderr


def test_stacks_and_matlabs_files(run):
    np.save("stack.npy", RECORDINGS)
    np.savez_compressed("both.npz", series=RECORDINGS, other=RECORDINGS[:3], tr=2.0)
    savemat("stack.mat", {"ts": RECORDINGS.transpose(1, 2, 0), "tr": 2.0, "atlas": "aal"})
    cells = np.empty(24, object)
    cells[:] = list(RECORDINGS)
    savemat("cells.mat", {"ts": cells})
    expected = mcflow.infer_group(RECORDINGS)["statistic"]
    for source in "stack.npy", "both.npz --variable series", "stack.mat", "cells.mat":
        np.testing.assert_allclose(statistics(run(f"group {source} --json")), expected)
    assert "series, other" in run("group both.npz", code=2).stderr
    savemat("one.mat", {"ts": RECORDINGS[0]})
    np.testing.assert_array_equal(read_series("one.mat"), RECORDINGS[0])
    assert "stack/24" in run("graph stack.npy --workers 1").stdout


def test_a_short_scan_on_a_fine_atlas_is_a_question_until_the_study_answers_it(run):
    rng = np.random.default_rng(0)
    files = save(["a", "b", "c"], [rng.normal(size=(n, 130)) for n in (50, 60, 55)])
    assert "--regions-in" in run("graph a", code=2).stderr
    assert "among 8,385 pairs" in run(f"group {files} -p holm").stdout


def test_confounds_find_their_recordings(run):
    names = [f"sub-{s}_run-{r}" for s in (1, 2) for r in (1, 2)]
    files, tables = save([f"{name}_ts.txt" for name in names]), []
    for k, name in enumerate(names):
        tables.append(fmriprep_table(120).assign(csf=RECORDINGS[9 + k, :, 0]))
        tables[-1].to_csv(f"{name}_desc-confounds.tsv", sep="\t", na_rep="n/a", index=False)
    run(
        f"graph {files} --runs --confounds *confounds.tsv --beside bh -o c.zarr"
        " --picture c.png --workers 1"
    )
    cube, alone = (
        mcflow.open("c.zarr"),
        mcflow.infer_graph(list(RECORDINGS[2:4]), confounds=tables[2:]),
    )
    np.testing.assert_allclose(cube["p"].sel(subject="sub-2_ts"), alone["p"])
    assert [line.get_gid() for line in plots.subjects(cube, plots.Figure()).lines] == ["holm", "bh"]
    assert (
        "no one table"
        in run("graph sub-1_run-1_ts.txt --confounds sub-2_run-1_desc-confounds.tsv", code=2).stderr
    )
    run("report c.zarr -o c.html")
    assert "sub-2_ts" in Path("c.html").read_text()


def test_a_graphs_cube_opens_and_has_a_report(run):
    EXAMPLE.rename(columns={"visual_1": "<b>"}).to_csv("rec.csv", index=False)
    run("graph rec.csv -o g.zarr")
    assert mcflow.open("g.zarr")["edges"] == 26
    assert len(run("show g.zarr").stdout.splitlines()) == 27
    run("report g.zarr -o g.html")
    page = Path("g.html").read_text()
    assert "26 edges among 190" in page and "&lt;b&gt;" in page and "<b>" not in page


def test_an_atlas_orders_and_places_the_regions(run):
    shuffled = EXAMPLE.iloc[:, np.random.default_rng(0).permutation(20)]
    shuffled.to_csv("rec.csv", index=False)
    ATLAS.to_csv("atlas.csv", index=False)
    result = run(
        "graph rec.csv --atlas atlas.csv --strongest 10,40 --picture g.png --graphml g.xml"
    )
    assert "of the 40 strongest pairs" in result.stdout
    assert nx.read_graphml("g.xml").nodes["motor_2"]["x"] == pytest.approx(ATLAS["x"][6])
    graph = mcflow.infer_graph(shuffled, atlas=ATLAS)
    assert strongest(graph, [10, 40])["detected"].tolist() == [10, 26]
    matrix, view = plots.graph(graph, plots.Figure())
    networks = [label.get_text().split("_")[0] for label in matrix.get_yticklabels()]
    assert sum(map(str.__ne__, networks, networks[1:])) == 3
    assert len(view.collections[0].get_segments()) == 26
    assert len(plots.anatomy(graph, plots.Figure(), long=85)) == 3
    with pytest.raises(mcflow.InputError, match="no single row for the region 'visual_1'"):
        with_atlas(graph, ATLAS[1:])


def test_ticks_name_their_own_rows():
    graph = mcflow.infer_graph(
        pd.DataFrame(np.random.default_rng(0).normal(size=(50, 200)), columns=range(1, 201))
    )
    matrix = plots.graph(graph, plots.Figure())[0]
    assert [int(label.get_text()) for label in matrix.get_yticklabels()] == list(
        matrix.get_yticks() + 1
    )


def test_long_names_keep_their_hemisphere():
    names = [f"17Networks_{side}H_SalVentAttnA_ParOperculum_12" for side in "LR"]
    assert [label[:2] for label in short_labels(names)] == ["LH", "RH"]
    assert short_labels([f"{'Lateral occipital cortex, ' * 2}{side}" for side in "LR"]) == [
        "L",
        "R",
    ]
