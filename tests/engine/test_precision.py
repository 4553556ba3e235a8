import numpy as np
import pytest

import mcflow
from mcflow.cube.opening import status_of
from tests.helpers import assert_same_numbers, assert_within, spec

NULLS = {"m": 5, "pi0": 1, "effect": None, "covariance": None, "rho": None}


def precise(se, cap=10**6, **keys):
    keys = {"alpha": [1e-5, 0.002, 0.2], "procedures": "sidak", **keys}
    return spec(NULLS, replicates=cap, precision={"se": se, "metric": "fwer"}, **keys)


def test_cheap_cells_stop_early_and_all_meet_the_target(run_sweep):
    cube = run_sweep(precise(1e-3))
    rare, uncommon, common = cube.replicates.values.ravel()
    assert rare <= uncommon < 20_000
    assert 0.16e6 < common < 0.22e6
    assert (cube.fwer_se <= 1e-3).all()
    assert status_of(cube).is_finished


def test_a_cell_is_the_fixed_run_of_its_length(run_sweep):
    """So stopping can bias nothing: the length was set by other random numbers."""
    cell = run_sweep(precise(1e-3)).sel(alpha=[0.002]).drop_vars("replicates_target")
    fixed = spec(NULLS, replicates=cell.replicates.item(), alpha=0.002, procedures="sidak")
    assert_same_numbers(cell, run_sweep(fixed))


@pytest.mark.slow
def test_lengths_are_unrelated_to_the_rates_found(run_sweep):
    cubes = [run_sweep(precise(4e-3, seed=seed, alpha=0.002)) for seed in range(25)]
    rates, lengths = np.array([[cube.fwer.item(), cube.replicates.item()] for cube in cubes]).T
    assert lengths.std() > 0
    assert_within(rates.mean(), 0.002, np.sqrt((0.002 / lengths).sum()) / 25)


def test_a_tighter_target_and_a_higher_cap_extend(client, run_sweep, tmp_path):
    assert mcflow.run(precise(3e-3, cap=9000), tmp_path, client).replicates.max() == 9000
    assert_same_numbers(mcflow.run(precise(2e-3), tmp_path, client), run_sweep(precise(2e-3)))
