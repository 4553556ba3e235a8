"""The wide table: its numbers are the cube's, and its labels stay text."""

import re
import shutil
import subprocess

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import mcflow
from tests.helpers import cli, spec

ODD = [r"\input{x} 50% & #1_a^b ~$", '[1] <b>*a*</b> | `x` --"q"', "δ ≤ 0.5\nnaïve", "_x_ &amp;"]


@pytest.fixture(scope="module")
def cube(run_sweep):
    return run_sweep(spec({"rho": [0, 0.4, 0.8]}, procedures=["holm", "bh"]))


@pytest.fixture(scope="module")
def odd(run_sweep):
    procedures = [{"name": "bh", "label": label} for label in ODD]
    return run_sweep(spec(procedures=[*procedures, {"name": "storey", "lambda": 0.2}, "sidak"]))


def cells_of(markdown):
    """As a reader of Markdown sees them; it fails on any markup."""
    rows = []
    for token in MarkdownIt().enable(["table", "strikethrough"]).parse(markdown):
        rows += [[]] * (token.type in ("tr_open", "paragraph_open"))
        if token.type == "inline":
            assert {child.type for child in token.children} <= {"text"}
            rows[-1] = [*rows[-1], "".join(child.content for child in token.children)]
    return rows


def test_each_number_is_in_its_place(cube):
    head, *rows, (note,) = cells_of(cube.mcflow.markdown("fdr", "power"))
    assert head[1:] == ["FDR, Holm", "FDR, BH", "power, Holm", "power, BH"]
    assert [row[0] for row in rows] == ["0", "0.4", "0.8"]
    assert "= 0.1; 2,000 replicates; standard errors" in note
    places = [(name, procedure) for name in ("fdr", "power") for procedure in ("holm", "bh")]
    for rho, *cells in rows:
        for (name, procedure), text in zip(places, cells, strict=True):
            cell = cube.sel(rho=float(rho), procedure=procedure, alpha=0.1)
            value, error = map(float, re.fullmatch(r"(.*) \((.*)\)", text).groups())
            assert value == pytest.approx(cell[name].item(), abs=0.53 * error)
            assert error == pytest.approx(cell[f"{name}_se"].item(), rel=0.5)


def test_the_layout_may_be_chosen_and_the_command_prints_the_same(cube):
    head, *rows, _ = cells_of(cube.mcflow.markdown("fwer", columns="rho", digits=2))
    assert [len(head), *(row[0] for row in rows)] == [4, "Holm", "BH"]
    assert rows[1][3].startswith(f"{cube.fwer.sel(procedure='bh', rho=0.8).item():.2f} (")
    store = cube.attrs["mcflow_store"]
    assert cli("show", store, "--latex").stdout == cube.mcflow.latex("fdr", "fwer", "power")
    printed = cli("show", store, "--markdown", "-w", "rho=0.4", "-v", "power").stdout
    assert printed == cube.mcflow.markdown("power", rho=[0.4])
    assert "did you mean 'rho'" in cli("show", store, "--latex", "--columns", "roh").stderr
    assert cli("show", store, "--latex", "--csv").exit_code == 2


def test_cells_that_are_missing_negative_or_tiny():
    values = {"bias": ("n", [-0.5, np.nan, 2e-7]), "bias_se": ("n", [0.02, np.nan, 1e-8])}
    made = xr.Dataset(values, {"n": [1, 2, 3]})
    assert [row[1] for row in cells_of(made.mcflow.markdown())[2:4]] == [
        "-",
        "0.00000020 (0.00000001)",
    ]
    assert "$-$0.5" in made.mcflow.latex()


@given(st.text(st.characters(min_codepoint=33, max_codepoint=126), min_size=1))
def test_any_label_stays_text_in_markdown(label):
    made = xr.Dataset({"x": ("who", [1.0, 2.0])}, {"who": [label, "an other"]})
    assert cells_of(made.mcflow.markdown("x"))[1][0] == label


def test_labels_stay_text(odd):
    assert [row[0] for row in cells_of(odd.mcflow.markdown())[1:5]] == [
        label.replace("\n", " ") for label in ODD
    ]
    assert r"\textbackslash{}input\{x\} 50\% \& \#1\_a" in odd.mcflow.latex()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_with_no_package(cube, odd, tmp_path):
    tables = [odd.mcflow.latex(caption=ODD[0]), odd.mcflow.latex(columns=["procedure", "variable"])]
    tables += [cube.mcflow.latex(), cube.mcflow.latex("fdr", "power")]
    page = "\n".join([r"\documentclass{article}\begin{document}", *tables, r"\end{document}"])
    (tmp_path / "paper.tex").write_text(page, "utf-8")
    words = "pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex"
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, errors="replace", timeout=120)
    assert done.returncode == 0, done.stdout


def test_a_table_too_large_is_refused():
    made = xr.Dataset({"x": (("a", "b"), np.zeros((1000, 1000)))})
    with pytest.raises(mcflow.InputError, match="select"):
        made.mcflow.latex("x")


def test_a_single_cell(cube):
    cell = cube.sel(rho=0, procedure="bh", alpha=0.1)
    head, row, (note,) = cells_of(cell.mcflow.markdown())
    assert (head, len(row)) == (["FDR", "power"], 2) and note.startswith("procedure = BH")


def test_the_default_is_the_rate_that_is_controlled(run_sweep):
    cube = run_sweep(spec(procedures=[{"name": "lehmann_romano", "k": 2}]))
    assert cells_of(cube.mcflow.markdown())[0] == ["procedure", "k-FWER", "power"]
