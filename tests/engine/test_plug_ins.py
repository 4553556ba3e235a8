import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mcflow
from mcflow import InputError, McflowError
from mcflow.plugins.fingerprint import code_fingerprint as fingerprint
from tests import plug_ins
from tests.helpers import assert_same_numbers, assert_within, spec


def test_procedures_by_name_by_object_and_with_options(run_sweep):
    mine = [
        "tests.plug_ins:fixed_cut",
        plug_ins.Lehmann(),
        {"name": "tests.plug_ins:Lehmann", "k": 2, "label": "two"},
    ]
    fdr = run_sweep(spec(procedures=[*mine, "bonferroni", "holm"])).fdr.squeeze().to_series()
    assert fdr["tests.plug_ins:fixed_cut"] == fdr["bonferroni"]
    assert fdr["Lehmann"] == fdr["holm"] < fdr["two"]


def test_a_function_takes_options(run_sweep):
    mine = {"name": lambda p, alpha, k: p <= alpha / k, "k": 12, "label": "mine"}
    ours, theirs = run_sweep(spec(procedures=["bonferroni", mine])).fdr.values.ravel()
    assert ours == theirs


def test_a_covariance_that_raises_is_named_before_any_work(tmp_path):
    with pytest.raises(McflowError, match=r"test_plug_ins.py, line \d+\) raised ZeroDivisionError"):
        mcflow.run(spec({"covariance": lambda m: m / 0}), tmp_path / "cube")
    assert not (tmp_path / "cube").exists()


def test_a_covariance_function_has_its_keys_as_axes(run_sweep):
    mine = run_sweep(spec({"covariance": plug_ins.decaying, "length": [1, 4], "rho": None}))
    given = run_sweep(spec({"covariance": plug_ins.decaying(12, 4), "rho": None}))
    assert_same_numbers(mine.sel(length=4), given)


@pytest.mark.parametrize("kind", ["tests.plug_ins:Uniforms", plug_ins.Uniforms])
def test_a_model(run_sweep, kind):
    model = {"kind": kind, "m": 10, "nulls": [4, 10]}
    cube = run_sweep({"replicates": 30_000, "alpha": 0.2, "model": model}).squeeze()
    assert_within(cube.fdr, [0.08, 0.2], cube.fdr_se)


def test_a_plug_in_that_raises_is_named_and_the_sweep_finishes_later(
    client, run_sweep, tmp_path, monkeypatch
):
    fault, store = tmp_path / "fault", tmp_path / "cube"
    monkeypatch.setenv("MCFLOW_TEST_FAULT", str(fault))
    keys = spec(replicates=8 * 2**15 + 77, procedures=[plug_ins.fragile])
    fault.touch()
    with pytest.raises(McflowError, match=r"fragile \(.*plug_ins.py, line \d+\) raised.*licence"):
        mcflow.run(keys, store, client)
    assert 0 < mcflow.open(store).replicates < keys["replicates"]
    fault.unlink()
    assert_same_numbers(mcflow.run(keys, store, client), run_sweep(keys))


@pytest.mark.parametrize(
    ("procedure", "message"),
    [
        (lambda p, alpha: p, "must return booleans"),
        (lambda p, alpha: p[0] < alpha, "must return booleans of shape"),
        (plug_ins.Lehmann(np.nan), "non-decreasing levels"),
        (3, "is no procedure"),
        ("nowhere:thing", "cannot import the procedure 'nowhere:thing'"),
    ],
)
def test_a_broken_procedure_is_refused(run_sweep, procedure, message):
    with pytest.raises(InputError, match=message):
        run_sweep(spec(procedures=[procedure]))


def test_a_digest_follows_settings_closures_and_globals(monkeypatch):
    def with_cut(cut):
        return lambda p, alpha: p < cut

    assert fingerprint(with_cut(0.1)) == fingerprint(with_cut(0.1)) != fingerprint(with_cut(0.2))
    assert fingerprint(plug_ins.Lehmann(1)) != fingerprint(plug_ins.Lehmann(2))
    before = fingerprint(plug_ins.decaying)
    monkeypatch.setitem(vars(plug_ins), "abs", 3)
    assert fingerprint(plug_ins.decaying) != before


def test_opening_a_store_imports_no_plug_in_and_plain_xarray_needs_no_mcflow(client, tmp_path):
    cube = mcflow.run(spec(procedures=["tests.plug_ins:fixed_cut"]), tmp_path, client)
    code = (
        f"import sys, xarray; print(xarray.open_zarr(r'{tmp_path}').fdr.values.item());"
        f"assert 'mcflow' not in sys.modules; import mcflow; mcflow.open(r'{tmp_path}').load();"
        "assert not {'tests.plug_ins', 'numba'} & set(sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert_allclose(float(printed), np.ravel(cube.fdr))
