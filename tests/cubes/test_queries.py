import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import mcflow
from mcflow import InputError
from tests import naive, plug_ins
from tests.helpers import assert_within, spec


@pytest.fixture(scope="module")
def cube(run_sweep):
    model = {"covariance": ["ar1", "lkj"], "draws": 2, "pi0": [0.5, 1.0], "signs": "random"}
    procedures = ["bh", "hommel", "uncorrected"]
    return run_sweep(spec(model, replicates=3000, alpha=[1e-9, 0.1], procedures=procedures))


def test_the_table_has_a_row_for_each_cell(cube):
    table = cube.mcflow.table("fdr", covariance="ar1", m=12)
    assert list(table) == ["draw", "pi0", "procedure", "alpha", "replicates", "fdr", "fdr_se"]
    assert_array_equal(table.fdr, cube.fdr.sel(covariance="ar1").values.ravel())
    assert len(cube.mcflow.table(**{name: cube[name].values[0] for name in cube.dims})) == 1


def test_the_interval_of_an_event_is_clopper_and_pearsons(cube):
    found = cube.mcflow.interval("fwer", 0.9)
    events = (cube.fwer * 3000).round().astype(int).values.ravel()
    assert events.min() == 0
    exact = [stats.binomtest(k, 3000).proportion_ci(0.9) for k in events]
    assert_allclose(found.to_dataarray().values.reshape(2, -1).T, exact, rtol=1e-6)


def test_intervals_cover_a_rare_fdr():
    """About one replicate in a run has a false rejection, and it may be small or whole."""
    rng, runs, n = np.random.default_rng(1), 4000, 500
    fdp = rng.choice([0, 0.02, 1], (runs, n), p=[0.997, 0.002, 0.001])
    cube = xr.Dataset(
        {
            "fdr": ("run", fdp.mean(1)),
            "fdr_se": ("run", stats.sem(fdp, 1)),
            "replicates": ("run", np.full(runs, n)),
        }
    )
    found, truth = cube.mcflow.interval(), 0.00104
    assert ((found.lower <= truth) & (truth <= found.upper)).mean() > 0.95


def test_undefined_cells_have_no_interval(cube):
    assert cube.mcflow.interval("power", pi0=1).upper.isnull().all()


def test_exceeding_finds_the_real_excess_and_no_other(cube):
    found = cube.mcflow.exceeding()
    assert set(zip(found.procedure, found.alpha, strict=True)) == {("uncorrected", 0.1)}
    assert set(found.pi0) == {1.0}
    assert len(cube.mcflow.exceeding("independent", procedure="uncorrected", alpha=0.1)) == 8
    assert cube.mcflow.exceeding(1.0).empty


def test_exceeding_allows_for_the_number_of_cells():
    fdr = np.random.default_rng(2).binomial(10_000, 0.05, 2000) / 10_000
    cube = xr.Dataset(
        {"fdr": ("cell", fdr), "fdr_se": ("cell", np.sqrt(fdr * (1 - fdr) / 9999))},
        {"alpha": 0.05},
    ).assign(replicates=("cell", np.full(2000, 10_000)))
    assert (cube.mcflow.interval().lower > 0.05).sum() > 20
    assert cube.mcflow.exceeding().empty


def test_bounds_know_the_share_of_nulls(cube, run_sweep):
    assert_allclose(cube.mcflow.bound("reiner", alpha=0.1), [0.0625, 0.1])
    blocks = {"kind": "factor_blocks", "blocks": [(3, 0, 0.3), (1, 2, 0.5)], "scale": [1, 2]}
    of_blocks = run_sweep({"model": blocks}).mcflow
    assert_allclose(of_blocks.bound("independent"), 0.05 * 0.75)
    assert_allclose(of_blocks.covariance(scale=1)[0], [1, 0.09, 0.09, 0.15])


def test_a_random_sigma_is_the_one_that_was_simulated(cube, run_sweep):
    cell = cube.sel(covariance="lkj", draw=1, pi0=1)
    sigma = cell.mcflow.covariance().values
    nulls = {"pi0": 1, "rho": None, "covariance": sigma}
    again = run_sweep(spec(nulls, seed=5, replicates=3000, procedures="uncorrected")).squeeze()
    ours = cell.sel(procedure="uncorrected", alpha=0.1)
    assert_within(ours.fwer, again.fwer, np.hypot(ours.fwer_se, again.fwer_se))
    assert not np.allclose(sigma, cube.mcflow.covariance(covariance="lkj", draw=0, pi0=1))
    z = np.array(
        [cell.sel(alpha=0.1, procedure="bh").mcflow.replay(i).statistic for i in range(60)]
    )
    assert np.corrcoef(np.corrcoef(z.T)[sigma < 0.999], sigma[sigma < 0.999])[0, 1] > 0.8


def test_the_users_matrix_comes_back_from_the_store(run_sweep):
    sigma = plug_ins.decaying(12, 3)
    assert_allclose(run_sweep(spec({"covariance": sigma, "rho": None})).mcflow.covariance(), sigma)


def test_a_python_object_needs_its_spec(run_sweep):
    keys = spec({"covariance": plug_ins.decaying, "length": 2, "rho": None})
    cube = mcflow.open(run_sweep(keys).attrs["mcflow_store"])
    with pytest.raises(InputError, match="pass the spec"):
        cube.mcflow.covariance()
    assert_allclose(cube.mcflow.covariance(keys), plug_ins.decaying(12, 2))


@pytest.mark.parametrize("m", [12, 6000])
def test_replayed_replicates_add_up_to_the_cube(run_sweep, m):
    model = {"m": m, "covariance": "equicorrelated", "placement": "random"}
    cube = run_sweep(spec(model, replicates=4, procedures=["bh", "bky"], estimators=["storey"]))
    replays = xr.concat([cube.mcflow.replay(i) for i in range(4)], "replicate")
    assert_allclose(replays.rejections.mean("replicate"), cube.rejections)
    assert_allclose(replays.error.mean("replicate"), cube.bias)


def test_a_replay_shows_each_decision(cube):
    seen = cube.mcflow.replay(40_000, covariance="ar1", draw=0, pi0=0.5, alpha=0.1)
    for name in seen.procedure.values:
        rejected = seen.rejected.sel(procedure=name)
        assert_array_equal(rejected, naive.PROCEDURES[name](seen.p.values, 0.1))
        assert (rejected & seen.is_null).sum() == seen.false_rejections.sel(procedure=name)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda cube: cube.mcflow.model(), "select one value of 'covariance'"),
        (lambda cube: cube.mcflow.table("fdrr"), "did you mean 'fdr'"),
        (lambda cube: cube.mcflow.table(pi0=0.7), "pi0 has no value 0.7; it has 0.5, 1.0"),
        (lambda cube: cube.mcflow.table(procedur="bh"), "did you mean 'procedure'"),
        (lambda cube: cube.mcflow.bound("riener"), "did you mean 'reiner'"),
        (lambda cube: cube.mcflow.interval(level=95), "level = 95"),
    ],
)
def test_a_bad_question_is_explained(cube, ask, message):
    with pytest.raises(InputError, match=message):
        ask(cube)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_saved_copy_is_not_taken_for_a_damaged_store(cube, tmp_path):
    cube.to_zarr(tmp_path / "copy")
    with pytest.raises(InputError, match="a copy of a cube"):
        mcflow.open(tmp_path / "copy")


def test_opening_reads_no_variable(tmp_path, client):
    mcflow.run(spec(), tmp_path, client)
    (tmp_path / "fdr/c.0.0").unlink()
    assert mcflow.open(tmp_path).power.notnull().all()
