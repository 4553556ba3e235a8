"""`mcflow adjust` and `mcflow pi0` on tables as other programs write them."""

import gzip
import io
import json
import subprocess

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import mcflow
from mcflow.readers import read_matrix, table
from tests.helpers import MCFLOW, cli

PLINK = "CHR SNP TEST P\n1 s1 ADD 0.03\n1 s1 SEX 1e-15\n1 s2 ADD 0.6\n1 s2 SEX 2e-15\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(text, options="", name="in.txt", command="adjust"):
    if text is not None:
        with open(name, "wb") as file:  # noqa: PTH123
            file.write(text if isinstance(text, bytes) else text.encode())
    return cli(command, name, *options.split())


def as_typed(text, **options):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False, **options)


def adjusted(*arguments):
    result = run(*arguments)
    assert result.exit_code == 0, result.stderr
    return " ".join(
        f"{float(p):.5g}" if p and float(p) > 1e-300 else p or "-"
        for p in as_typed(result.stdout).p_adjusted
    )


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("0.001\n0.002\n", "--total 100", "0.1 0.1"),
        ("0.001\n0.002\n", "--total 100 -p hommel", "0.1 0.198"),
        ("0.001\n2e-15\n", "--total 1000000000000 -p holm", "1 0.002"),
        ("item,p\na,2e-9\nb,4e-10\nTotal,3e-15\n", "-p bonferroni", "6e-09 1.2e-09 9e-15"),
        ('"","id","x"\n"1","A",0.01\n"2","B",0.02\n"3","C",0.5\n', "--column x", "0.03 0.03 0.5"),
        ("name,p\n#1,0.01\n#2,0.02\n#3,0.7\n", "", "0.03 0.03 0.7"),
        ("ID B LOG10P\na 0.4 3\nb 0.1 0.30103\nc 0.9 400\n", "", "0.0015 0.5 3e-400"),
        ("ID LOG10P\na 0.01\nb 0.9\n", "", "0.97724 0.25179"),
        ("ID score\na 2\nb 0.5\n", "--log10", "0.02 0.31623"),
        ("ID\tP\na\t1.2e-400\nb\t3e-320\nc\t0.5\n", "", "3.6e-400 4.5e-320 0.5"),
        ("p\n0\n1.1e-400\n0.9e-400\n1e-4000\n", "", "0.0 1.1e-400 1.1e-400 2e-4000"),
        (PLINK, "--where TEST=ADD", "0.06 0.6"),
        ("x,t,Sig. (2-tailed)\na,4.1,<.001\nb,2.1,.036\nc,0.4,.690\n", "", "0.003 0.054 0.69"),
        ("x,p\na,0.01\nb,>.9\n", "", "0.02 1"),
        ("x,p\na,0.01\nb,1.0000000000000002\nc,0.4\n", "", "0.03 1 0.6"),
        ("0.01 0.02 0.03 0.04 0.05\n0.06 0.07\n", "", " ".join(["0.07"] * 7)),
        ("x,a,b,c\na,1,0.01,0.04\nb,0.01,1,0.3\nc,0.04,0.3,1\n", "", "0.03 0.06 0.3"),
        ("p\n0.01\n\n0.04\n0.5\n", "", "0.03 - 0.06 0.5"),
        ("gène,p\né,0.01\nà,0.5\n".encode("cp1252"), "--encoding cp1252", "0.02 0.5"),
        ("gène,p\né,0.01\nà,0.5\n".encode("utf-16"), "--encoding utf-16", "0.02 0.5"),
    ],
)
def test_adjusted_values(text, options, expected):
    assert adjusted(text, options) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("gene,p53,p_wald\nA,0.012,0.40\nB,0.02,0.77\n", "", "--column, one of: p53, p_wald"),
        ("gene,p53\nA,0.012\nB,0.02\n", "", "--column"),
        ("gene,padj\nA,0.01\nB,0.04\nC,0.6\n", "", "raw p-values"),
        (PLINK, "", "--where TEST=ADD"),
        (PLINK, "--where TEST=DOM", "no row has"),
        ("ID score\na 2\nb 0.5\n", "", "--log10"),
        ("0.1\n0.2\n0.3\n", "--total 2", "less than the 3"),
        ("gène,p\né,0.01\n".encode("cp1252"), "", "--encoding"),
        ("gene,p\na,0.01\n".encode("utf-16-le"), "", "--encoding"),
        ("0.1\n", "--encoding klingon", "unknown encoding"),
    ],
)
def test_questions(text, options, message):
    result = run(text, options)
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize(
    ("text", "separator"),
    [
        ("chr\tpos\tallele\tbeta\tp_value\trsid\n01\t100\t-\t-0.10\t1E-3\trs1\n", "\t"),
        ("p,gene\n0.01,nan\n0.02,NA\n0.5,per\n", ","),
        ("phecode,p\n250.1,0.01\n250.10,0.020\n008.5,0.5\n", ","),
        ('a,flag,p\n"x, y",TRUE,0.1\n\'=B2,,NA\nz,FALSE,0.3\n', ","),
    ],
)
def test_every_cell_comes_back_as_typed(text, separator):
    given = as_typed(text, sep=separator)
    assert as_typed(run(text).stdout).iloc[:, :-2].equals(given)
    assert run(text, "--qvalues q.tsv", command="pi0").exit_code == 0
    with open("q.tsv") as file:  # noqa: PTH123
        assert as_typed(file.read(), sep="\t").drop(columns="q").equals(given)


def test_a_long_table_is_read_in_stretches(monkeypatch):
    monkeypatch.setattr(table, "STRETCH", 700)
    p = np.random.default_rng(0).random(400) ** 3
    frame = pd.DataFrame({"id": [f"a\n{n}" for n in range(400)], "kind": ["x", "y"] * 200, "p": p})
    text = frame.to_csv(index=False)
    found = pd.read_csv(io.StringIO(run(text, "--where kind=y").stdout))
    assert_allclose(found.p_adjusted, stats.false_discovery_control(p[1::2]))
    assert found.id.tolist() == [f"a {n}" for n in range(1, 400, 2)]
    assert "line 802, column 'p': 'oops'" in run(text + "z,y,oops\n").stderr
    assert "line 802 has 4 cell" in run(text + "z,y,0.1,0.2\n").stderr


def test_other_containers(tmp_path):
    frame = pd.DataFrame({"id": ["007", "b"], "p": [0.01, 0.5]})
    frame.to_excel("in.xlsx", index=False, startrow=2)
    frame.set_index("id").to_parquet("in.parquet")
    text = frame.to_csv(sep="\t", index=False).encode()
    (tmp_path / "in.tsv.bgz").write_bytes(gzip.compress(text[:9]) + gzip.compress(text[9:]))
    expected = "id,p,p_adjusted,significant\n007,0.01,0.02,True\nb,0.5,0.5,False\n"
    for name in ("in.xlsx", "in.parquet", "in.tsv.bgz"):
        assert run(None, "", name).stdout == expected
    for name in ("-", "/dev/stdin"):
        assert subprocess.check_output([*MCFLOW, "adjust", name], input=text).decode() == expected


def test_an_output_is_what_its_name_says():
    for name in ("e.tsv", "e.tsv.gz", "e.xlsx", "e.parquet"):
        assert run("id,code,p\n=A1,007,0.01\nb\x01,8,0.5\n", f"-o {name}").exit_code == 0
    for name in ("e.tsv", "e.tsv.gz"):
        assert pd.read_csv(name, sep="\t").id[0] == "'=A1"
    cells = next(openpyxl.load_workbook("e.xlsx").active.iter_rows(min_row=2))
    assert [(cell.value, cell.data_type) for cell in cells[:4]] == [
        ("=A1", "s"), ("007", "s"), (0.01, "n"), (0.02, "n"),
    ]  # fmt: skip
    assert pd.read_parquet("e.parquet").iloc[0].tolist() == ["=A1", "007", 0.01, 0.02, True]


def test_a_graph_with_odd_names_can_be_adjusted_again():
    recording = mcflow.example_recording().iloc[:, :4].set_axis(["#1", "#2", "#3", "b\x07"], axis=1)
    options = "-o edges.csv --graphml g.graphml"
    assert run(recording.to_csv(index=False), options, command="graph").exit_code == 0
    assert list(nx.read_graphml("g.graphml")) == ["#1", "#2", "#3", "b\\x07"]
    again = as_typed(run(None, "--alpha 1e-200", "edges.csv").stdout)
    assert again.source[0] == "#1" and set(again.significant) == {"False"}
    assert "True" in set(again.input_significant)


def test_a_truncated_list_gets_no_gain_from_storey():
    result = run("\n".join(map(str, np.arange(1, 400, 2) / 1000)), "-p storey")
    assert "0 of 200 significant" in result.stderr and "truncated" in result.stderr


@pytest.mark.parametrize("procedure", ["bh", "hochberg", "hommel", "uncorrected"])
def test_p_values_at_alpha_are_rejected(procedure):
    for m in range(1, 200):
        assert set(mcflow.adjust([0.05] * m, procedure)) == {0.05}
    assert mcflow.adjust([0.03, 0.04, 0.05]) == [0.05] * 3


@given(st.integers(1, 400), st.sampled_from([1, 5, 10, 25]))
def test_bh_rejects_on_its_whole_line(k, percent):
    p = [k * percent / 100 / 400] * k + [1.0] * (400 - k)
    assert mcflow.adjust(p)[0] == percent / 100


@given(
    st.lists(st.floats(0, 1) | st.sampled_from([0.05, 0.05000000000000001]), min_size=1),
    st.sampled_from(["bh", "by", "holm", "hochberg", "hommel", "sidak", "holm_sidak"]),
    st.integers(0, 30),
)
def test_no_adjusted_value_is_below_its_own_and_a_total_is_as_ones(p, procedure, more):
    found = mcflow.adjust(np.array(p), procedure, total=len(p) + more)
    assert (found >= p).all()
    assert_allclose(found, mcflow.adjust(p + [1.0] * more, procedure)[: len(p)], rtol=1e-14)


def test_pi0_of_the_smallest_of_a_total():
    p = np.sort(np.random.default_rng(0).random(2000) ** 2)
    result = run("\n".join(map(str, p[:600])), "--total 2000 --qvalues q.csv --json", command="pi0")
    assert json.loads(result.stdout)["value"] == pytest.approx(0.7 / (1 - p[599]))
    assert "warning" not in result.stderr
    assert_allclose(pd.read_csv("q.csv").q[:100], mcflow.qvalues(p)[:100])


def test_one_column_is_one_family():
    frame = pd.DataFrame({"p": [0.01, 0.02, 0.3]})
    for p in (frame, frame.to_numpy()):
        assert_allclose(np.ravel(mcflow.adjust(p, "bonferroni")), [0.03, 0.06, 0.9])


def test_matrices_that_are_rounded_or_halved(tmp_path):
    path, full = tmp_path / "m.txt", [[1, 0.5, 0.2], [0.5, 1, 0.3], [0.2, 0.3, 1]]
    for text in ("1\n0.5\t1\n0.2\t0.3\t1\n", "1,0.5,0.2\n1,0.3\n1\n"):
        path.write_text(text)
        assert read_matrix(path).tolist() == full
    sigma = np.corrcoef(np.random.default_rng(3).normal(size=(6, 4)))
    np.savetxt(path, sigma, "%.5g")
    cube = mcflow.run({"replicates": 2, "model": {"covariance_file": path}})
    assert_allclose(cube.mcflow.covariance(), sigma, atol=1e-4)
    model = {"covariance": [[1, 0.9, 0.9], [0.9, 1, 0.5], [0.9, 0.5, 1]]}
    with pytest.raises(mcflow.InputError, match="repair"):
        mcflow.run({"model": model})
    repaired = mcflow.run({"replicates": 2, "model": model | {"repair": 0.1}}).mcflow.covariance()
    assert_allclose(repaired, model["covariance"], atol=0.1)
