import gzip
import logging

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from mcflow import InputError
from mcflow.readers import read_series, table, to_csv

NAMES = ["Left Caudate", "NA", "=A1", "V1, dorsal"]
VALUES = np.random.default_rng(0).normal(size=(12, 4)).round(4) * [1, 1, 1, 2000]
FRAME = pd.DataFrame(VALUES.round(4), columns=NAMES)
CLEAN = FRAME.to_csv(index=False)
HEADER, BODY = CLEAN.split("\n", 1)
NUMBERED = ["1", "2", "3", "4"]


def bare(frame, **options):
    return frame.to_csv(index=False, header=False, **options)


@pytest.fixture
def read(tmp_path):
    def read(content, name="series.txt", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_series(path, **options)

    return read


TIMED = FRAME.set_axis(pd.Index((np.arange(12) * 0.735).round(2), name="time"))
SAVED = {
    "clean": (CLEAN, NAMES),
    "quoted header": (FRAME.to_csv(index=False, quoting=2), NAMES),
    "all quoted": (FRAME.to_csv(index=False, quoting=1), NAMES),
    "tabs": (FRAME.to_csv(index=False, sep="\t"), NAMES),
    "bars": (FRAME.to_csv(index=False, sep="|"), NAMES),
    "windows": ("\ufeff" + CLEAN.replace("\n", "\r\n"), NAMES),
    "old mac": (CLEAN.replace("\n", "\r"), NAMES),
    "afni": ("#1\t#2\t#3\t#4\n" + bare(FRAME, sep="\t"), ["#1", "#2", "#3", "#4"]),
    "afni with spaces": ("#1 #2 #3 #4\n" + bare(FRAME, sep=" "), ["#1", "#2", "#3", "#4"]),
    "numpy header": ("# a b c d\n" + bare(FRAME, sep=" "), list("abcd")),
    "numpy csv header": ("# a,b,c,d\n" + BODY + "# the end\n", list("abcd")),
    "no header": (BODY, NUMBERED),
    "aligned": (FRAME.to_string(index=False, header=False), NUMBERED),
    "spaces and commas": (bare(FRAME, sep=" ", decimal=","), NUMBERED),
    "semicolons and row names": (FRAME.to_csv(sep=";", decimal=",", quoting=2), NAMES),
    "text row names": (FRAME.rename(index="t{}".format).to_csv(sep=";"), NAMES),
    "r table": (FRAME.to_csv(sep=" ", index_label=False, quoting=2), NAMES),
    "quoted decimal commas": (FRAME.to_csv(index=False, decimal=","), NAMES),
    "thousands": (FRAME.to_csv(index=False, float_format="{:,.4f}".format), NAMES),
    "clock": (TIMED.to_csv(), NAMES),
    "dates": (FRAME.set_axis(pd.date_range("2020-01-01", periods=12)).to_csv(), NAMES),
    "title": ("Subject 12, run 1\n\n" + CLEAN, NAMES),
    "title in a sheet": ("Session,3,,\n,,,\n" + CLEAN + ",,,\n,,,\n", NAMES),
    "units": (f"{HEADER}\n(mV),(mV),(s),(%)\n{BODY}", NAMES),
    "groups": (f"left,left,right,right\n{CLEAN}", NAMES),
    "empty rows": (CLEAN.replace("\n", "\n\n"), NAMES),
    "trailing separator": (CLEAN.replace("\n", ",\n"), NAMES),
    "trailing separator below the header": (HEADER + "\n" + BODY.replace("\n", ",\n"), NAMES),
    "pandas numbering": (FRAME.set_axis(range(4), axis=1).to_csv(), list("0123")),
    "atlas codes": ("2001,2002,17,53\n" + BODY, ["2001", "2002", "17", "53"]),
    "regions in rows": (FRAME.T.to_csv(header=False), NAMES),
    "regions in rows, numbered": (FRAME.T.to_csv(), NAMES),
    "regions in rows, timed": (FRAME.rename(index="t{}".format).T.to_csv(sep="\t"), NAMES),
    "regions in rows, with a clock": (TIMED.T.to_csv(), NAMES),
    "regions in rows, with a named clock": (TIMED.T.to_csv(index_label="region"), NAMES),
    "regions in rows, bare": (bare(FRAME.T), NUMBERED),
    "wrapped name": (CLEAN.replace("Left Caudate", '"Left\nCaudate"'), NAMES),
    "written by us": (to_csv(FRAME), NAMES),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_series(read, form):
    text, names = SAVED[form]
    series = read(text)
    assert list(series.columns) == names
    np.testing.assert_array_equal(series, FRAME)


def test_gzip_and_npy(read, tmp_path):
    np.testing.assert_array_equal(read(gzip.compress(CLEAN.encode()), "series.csv.gz"), FRAME)
    for array in VALUES, VALUES.T:
        np.save(tmp_path / "series.npy", array)
        np.testing.assert_array_equal(read_series(tmp_path / "series.npy"), VALUES)


@pytest.mark.parametrize("mark", ["n/a", "NaN", "", "#N/A"])
@pytest.mark.parametrize("cell", [(0, 0), (3, 3)])
def test_missing_cells(read, mark, cell):
    holed = FRAME.copy()
    holed.iloc[cell] = np.nan
    np.testing.assert_array_equal(read(holed.to_csv(sep="\t", index=False, na_rep=mark)), holed)


def test_a_region_of_missing_cells_is_kept(read):
    series = read(FRAME.assign(gone=np.nan).to_csv(sep="\t", index=False, na_rep="n/a"))
    assert series["gone"].isna().all() and series.shape == (12, 5)


def test_the_orientation_is_reported_and_can_be_set(read, caplog):
    with caplog.at_level(logging.INFO, "mcflow"):
        read(bare(FRAME.T))
    assert "12 time points of 4 regions, with regions in rows" in caplog.text
    assert read(bare(FRAME.T), regions_in="columns").shape == (4, 12)


def test_more_regions_than_time_points(read):
    noise = np.random.default_rng(1).normal(size=(60, 100))
    smooth = pd.DataFrame(signal.lfilter([1], [1, -0.7], noise, axis=0))
    assert read(bare(smooth), regions_in="columns").shape == (60, 100)
    assert read(pd.DataFrame(noise).add_prefix("#").to_csv(index=False)).shape == (60, 100)
    for unclear in pd.DataFrame(noise), smooth, smooth.T, smooth[:45]:
        with pytest.raises(InputError, match="--regions-in"):
            read(bare(unclear))


def test_drop(read):
    for text in CLEAN, FRAME.T.to_csv():
        assert list(read(text, drop=["NA", "left caudate"])) == NAMES[2:]
    assert list(read(BODY, drop=["2"])) == ["1", "3", "4"]
    assert read("a,b,c\n1.5,2.5,3.5\n1.2,bad,0.1\n0.5,1.5,3.1\n", drop=["b"]).shape == (3, 2)
    with pytest.raises(InputError, match="did you mean 'Left Caudate'"):
        read(CLEAN, drop=["Left Caudat"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows of numbers"),
        ("a,b\n1.5,2\n\n2.5,oops\n0.5,1\n", "line 4, column 'b': 'oops' is not a number"),
        ("1.5 x 3.5\n1.2 2.1 3.1\n0.5 1.1 2.2\n", "line 1, column '2': 'x' is not a number"),
        ("1.5 2.5 3.5\n1.2 3.1\n0.5 1.1 2.2\n", "line 2 has 2 cell"),
        ("1.5,2.5\n1.2,3.1,4.4\n0.5,1.1\n", "line 2 has 3 cell"),
        ("a,b\n1.5,inf\n2.5,1\n0.5,1\n", "line 2, column 'b': inf is not finite"),
        ("a;b\n1,5;2,5\n0,5;1.25\n3,5;1,1\n", "line 3, column 'b'.*decimal mark"),
        ("a;b\n1,234;999\n998;1,002\n997;1,003\n", "decimal comma or a thousands comma"),
        ('a,b\n1.5,2\n"2.5,3\n0.5,1\n1.5,3\n', "line 3 has a quotation mark"),
        (CLEAN.encode("utf-16"), "--encoding"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=f"series.txt: .*{message}"):
        read(content)


def test_a_large_file_is_refused_even_if_compressed(read, monkeypatch, tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(table.MAX_BYTES + 1)
    with pytest.raises(InputError, match="256 MiB"):
        read_series(tmp_path / "huge.csv")
    monkeypatch.setattr(table, "MAX_BYTES", 2**20)
    with pytest.raises(InputError, match="1 MiB"):
        read(gzip.compress(b"1.5,2.5\n" * 2**18), "series.csv.gz")


def test_objects_in_npy_are_not_unpickled(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([[{}, 1], [2, 3]], object))
    with pytest.raises(InputError, match="allow_pickle"):
        read_series(tmp_path / "objects.npy")


@given(
    seed=st.integers(0, 999),
    separator=st.sampled_from(",;\t |"),
    decimal=st.sampled_from(".,"),
    index=st.booleans(),
    header=st.booleans(),
    power=st.integers(-12, 12),
)
def test_whatever_pandas_writes_is_read_exactly(
    tmp_path_factory, seed, separator, decimal, index, header, power
):
    values = np.random.default_rng(seed).normal(size=(9, 3)) * 10.0**power
    path = tmp_path_factory.getbasetemp() / "written.csv"
    frame = pd.DataFrame(values, columns=["a b", "c", "d"])
    frame.to_csv(path, sep=separator, decimal=decimal, index=index, header=header)
    np.testing.assert_array_equal(read_series(path), values)
