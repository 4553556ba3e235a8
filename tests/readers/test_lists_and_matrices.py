import io

import numpy as np
import pandas as pd
import pytest

from mcflow import InputError
from mcflow.readers import read_matrix, read_p_values, to_csv

P = [0.01, 0.5, 1.0, 3e-20]
GENES = ["007", "NA", "gene 3", "=A1"]
SIGMA = pd.DataFrame([[1, 2, 3], [2, 5.5, 0.5], [3, 0.5, 20.5]], list("abc"), list("abc"))


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8")
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "0.01\n0.5\n1\n3e-20",
        "0,01\n0,5\n1\n3E-20\n",
        "p\n0,01\n0,5\n1\n3e-20\n\n",
        "My p-values, run 2\n\n.01\n.5\n1.\n3e-20\n",
        "0.01, 0.5, 1, 3e-20\n",
        "0.01 0.5 1 3e-20\n",
        '"","x"\n"1",0.01\n"2",0.5\n"3",1\n"4",3e-20\n',
        pd.Series(P).to_csv(),
        'name,p\n,-\n"two\nlines",0.01\nb,0.5\nc,1\nd,3e-20\n',
        "name,p\n# of visits,0.01\n# of days,0.5\n# a remark\nc,1\nTotal,3e-20\n",
        pd.DataFrame({"logFC": [0.1, 0.2, 0.3, 0.4], "P.Value": P, "adj.P.Val": 0.9}).to_csv(),
    ],
)
def test_p_values_as_saved(saved, text):
    assert read_p_values(saved(text)).tolist() == P


@pytest.mark.parametrize("options", [{}, {"sep": "\t"}, {"sep": ";", "decimal": ","}])
@pytest.mark.parametrize("header", [True, False])
def test_names_stay_as_typed(saved, options, header):
    p = read_p_values(saved(pd.Series(P, GENES, name="p").to_csv(header=header, **options)))
    assert p.to_dict() == dict(zip(GENES, P, strict=True))


def test_missing_single_and_exact_values(saved):
    np.testing.assert_array_equal(
        read_p_values(saved("NA\n0.1\nNA\n0.2\n")), [np.nan, 0.1, np.nan, 0.2]
    )
    assert read_p_values(saved("0.3\n")).tolist() == [0.3]
    assert read_p_values(saved("0\n1\n")).tolist() == [0, 1]
    p = np.random.default_rng(0).random(500)
    np.testing.assert_array_equal(read_p_values(saved("\n".join(map(str, p)))), p)


def test_the_column_is_asked_for(saved):
    path = saved("gene,early,late\na,0.1,0.2\nb,0.3,0.4\n")
    with pytest.raises(InputError, match="--column, one of: early, late"):
        read_p_values(path)
    assert read_p_values(path, "Late").tolist() == [0.2, 0.4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p\n0.1\n\n1.2\n", r"line 4, column 'p': 1.2 is not in \[0, 1\]"),
        ("-0.1\n0.2\n", "line 1"),
        ("0.001*\n0.2\n0.3\n", "line 1.*'0.001\\*' is not a number"),
        ("gene,p\na,0.1\nb,0.2\nc,0.6\nMean,0.3\n", "line 5.*sums up the others"),
        ("gene,p\na,failed\nb,0.2\nc,0.3\n", "line 1 and line 2 could each be the header"),
    ],
)
def test_bad_p_values(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_p_values(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        SIGMA.to_csv(),
        SIGMA.to_csv(index=False),
        SIGMA.to_csv(header=False),
        SIGMA.to_csv(index=False, header=False, float_format="%g"),
        SIGMA.to_csv(sep=";", decimal=","),
        SIGMA.to_csv(sep=" ", index_label=False),
        SIGMA.iloc[::-1].to_csv(),
        SIGMA.assign(remark="fine", name=SIGMA.index).iloc[::-1].to_csv(index=False),
        SIGMA.where(np.tri(3, dtype=bool)).to_csv(),
        pd.DataFrame(SIGMA.to_numpy()).to_csv(),
        pd.DataFrame(SIGMA.to_numpy()).to_csv(index=False),
    ],
)
def test_matrices_as_saved(saved, text):
    np.testing.assert_array_equal(read_matrix(saved(text)), SIGMA)


def test_bad_matrices(saved):
    with pytest.raises(InputError, match="2 rows and 3 columns"):
        read_matrix(saved("1,0.5,0.2\n0.5,1,0.1\n"))
    with pytest.raises(InputError, match="line 2, column '3': the value is missing"):
        read_matrix(saved("1,0.5,0.2\n0.5,1,NA\n0.2,0.1,1\n"))


def test_text_is_written_as_text():
    names = ["=A1", "+1+1", "-x", "@sum", " =A1", "plain", "a\r=b"]
    frame = pd.DataFrame({"=name": names, "kind": pd.Categorical(names), "x": -1.5})
    written = pd.read_csv(io.StringIO(to_csv(frame)))
    assert list(written) == ["'=name", "kind", "x"]
    guarded = [f"'{name}" for name in names[:5]] + ["plain", "a =b"]
    assert written["'=name"].tolist() == written["kind"].tolist() == guarded
    assert (written["x"] == -1.5).all() and frame["=name"].tolist() == names
