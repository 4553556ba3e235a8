"""Recomputing, dropping and adding, with nothing finished lost unasked."""

import shutil

import numpy as np
import pytest
import xarray as xr

import mcflow
from mcflow import InputError, McflowError
from mcflow.cube.opening import status_of
from mcflow.store.writer import Writer
from tests import plug_ins
from tests.helpers import assert_same_numbers, cli, contents, saved, spec


def first(rejected):
    return rejected[:, 0]


@pytest.fixture
def run(client, tmp_path):
    return lambda keys, **options: mcflow.run(keys, tmp_path / "cube", client, **options)


@pytest.fixture
def columns_computed(monkeypatch):
    seen, add = set(), Writer.add

    def noting(self, stage, points, columns, starts, sums):
        seen.update(columns[sums[..., 0, 0].any(axis=0)].tolist())
        add(self, stage, points, columns, starts, sums)

    monkeypatch.setattr(Writer, "add", noting)
    return seen


def test_recompute_redoes_one_procedure_each_time_it_is_asked(run, columns_computed):
    before = run(spec())
    for _ in range(2):
        columns_computed.clear()
        assert_same_numbers(run(spec(), recompute="holm"), before)
        assert columns_computed == {1}
    with pytest.raises(InputError, match="did you mean 'holm'"):
        run(spec(), recompute=["hlom"])


def test_an_interrupted_recompute_resumes(run, tmp_path, monkeypatch):
    """A requeued job repeats its command, and must not start again each time."""
    keys, add, starts = spec(procedures="bh", replicates=500_000), Writer.add, []
    before = run(keys)

    def interrupted(self, *arguments):
        add(self, *arguments)
        starts.append(arguments[3].item())
        if len(starts) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Writer, "add", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run(keys, recompute=["bh"])
    assert_same_numbers(run(keys, recompute=["bh"]), before)
    assert starts.count(0) == 1


def test_a_procedure_and_a_metric_are_dropped_when_asked(
    run, run_sweep, tmp_path, columns_computed
):
    run(spec(metrics={"pfdr": True}))
    before, path = (
        contents(tmp_path / "cube"),
        saved(spec(procedures=["holm"]), tmp_path / "spec.toml"),
    )
    words = "run", path, "-o", tmp_path / "cube", "--workers", 1
    assert "--drop 'bh'" in cli(*words).stderr
    assert "--drop 'pfdr'" in cli(*words, "--drop", "bh").stderr
    assert "remove it from the spec" in cli(*words, "--drop", "holm").stderr
    assert contents(tmp_path / "cube") == before
    columns_computed.clear()
    for _ in range(2):
        assert cli(*words, "--drop", "bh", "--drop", "pfdr").exit_code == 0
    assert not columns_computed
    assert_same_numbers(xr.open_zarr(tmp_path / "cube"), run_sweep(path))


@pytest.mark.parametrize("precision", [None, {"se": 0.002}])
@pytest.mark.parametrize(
    "metrics",
    [{"k": [1, 2, 3]}, {"k": 2, "fdp_bins": 3, "custom": [first]}, {"k": 2, "baseline": "by"}],
)
def test_a_metric_is_added(run, run_sweep, metrics, precision):
    keys = {"estimators": ["storey"], "precision": precision}
    run(spec(metrics={"k": 2}, replicates=2500, **keys))
    grown = spec(
        {"rho": [0.1, 0.4]}, metrics=metrics, replicates=2500 if precision else 4000, **keys
    )
    assert_same_numbers(run(grown), run_sweep(grown))


def test_old_metrics_stand_while_a_new_one_catches_up(run, tmp_path, monkeypatch):
    before = run(spec())
    monkeypatch.setattr(Writer, "add", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(spec(metrics={"pfdr": True}))
    stopped = mcflow.open(tmp_path / "cube")
    assert stopped.fdr.equals(before.fdr)
    assert stopped.pfdr.isnull().all()
    assert not status_of(stopped).is_finished


def test_a_pilot_that_asks_for_fewer_replicates_discards_none():
    sweep = mcflow.Sweep.load(spec(precision={"se": 0.01}, replicates=10**6))
    sums = {stage: np.zeros((*sweep.shape, *sweep.row_shape)) for stage in sweep.stages}
    sums["pilot"][..., :4], sums["main"][0, 0, :, 0] = (1024, 1024, 0, 1024), 5000
    assert sweep.due("main", sums, {}).tolist() == [[5000, 1024]]


def kernel(m, length=2.0):
    return plug_ins.decaying(m, length)


class Scaled(plug_ins.Uniforms):
    def __init__(self, m, nulls=3):
        super().__init__(m, nulls)


SPARSE = {"kind": "correlation", "d": 5, "n": 30, "graph": "sparse", "rho_share": 0.5}


@pytest.mark.parametrize(
    ("model", "more"),
    [
        ({"mean": [0, 0, 3]}, {"covariance": ["independent", "ar1"], "rho": 0.5}),
        (SPARSE, {"draws": 3}),
        (SPARSE | {"draws": 2}, {"draws": 3}),
        ({"m": 5, "covariance": kernel}, {"length": [2, 4]}),
        ({"kind": Scaled, "m": 5}, {"nulls": [3, 4]}),
        ({"m": 20, "covariance": "block", "rho": 0.5, "block_size": 10}, {"block_size": None}),
        ({"m": 5, "covariance": kernel, "length": 2}, {"length": None}),
    ],
)
def test_keys_come_and_go_where_they_change_no_cell(run, run_sweep, model, more):
    run({"replicates": 500, "model": model})
    keys = {"replicates": 700, "model": {k: v for k, v in (model | more).items() if v is not None}}
    assert_same_numbers(run(keys), run_sweep(keys))


@pytest.mark.parametrize(
    "model",
    [
        {"m": 20, "covariance": "block", "rho": 0.5, "block_size": 3},
        {"m": 5, "covariance": kernel, "length": 3},
        {"kind": Scaled, "m": 5, "nulls": 4},
    ],
)
def test_a_key_that_goes_and_changes_cells_is_refused(run, model):
    run({"replicates": 100, "model": model})
    *kept, (key, _) = model.items()
    with pytest.raises(InputError, match=f"^{key}: the store has"):
        run({"replicates": 100, "model": dict(kept)})


def test_a_cube_never_reads_the_store_that_took_its_place(run, tmp_path):
    run(spec())
    old = mcflow.open(tmp_path / "cube")
    shutil.rmtree(tmp_path / "cube")
    run(spec({"rho": 0.9}))
    with pytest.raises(McflowError, match="open it again"):
        old.fdr.load()


@pytest.mark.parametrize(
    "other",
    [spec({"rho": 0.9}), spec(seed=2), spec({"covariance": "equicorrelated"})],
)
def test_a_cell_of_joined_cubes_is_its_own_or_refused(run_sweep, other):
    both = xr.concat(
        [run_sweep(spec()), run_sweep(other)], "run", coords="different", compat="equals"
    )
    assert both.isel(run=0).mcflow.covariance()[0, 2] == pytest.approx(0.16)
    for ask in ("covariance", "model", "replay"):
        with pytest.raises(InputError, match="another cube"):
            getattr(both.isel(run=1).mcflow, ask)()


def test_joined_matrices_and_another_spec_are_refused(run_sweep):
    specs = [{"model": {"covariance": kernel(4, length)}} for length in (1, 2)]
    cubes = list(map(run_sweep, specs))
    with pytest.raises(InputError, match="another cube"):
        xr.concat(cubes, "run").isel(run=1).mcflow.covariance()
    with pytest.raises(InputError, match="not as it was"):
        cubes[0].mcflow.covariance(specs[1])
    assert np.allclose(cubes[1].mcflow.covariance(specs[1]), kernel(4, 2))
