"""Kill the driver at random moments of a growing sweep, checking the store each time.

python -m tests.store.kills 100
"""

import multiprocessing
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import xarray as xr

import mcflow
from mcflow.runner import driver
from mcflow.store import writer
from tests.helpers import assert_same_numbers, spec

STAGES = [
    spec({"m": 200, "effect": [1, 3]}, replicates=60_000),
    spec({"m": 200, "effect": [1, 2, 3], "rho": [0.1, 0.4]}, replicates=60_000),
    spec(
        {"m": 200, "effect": [0.5, 1, 2, 3], "rho": [0.1, 0.4]},
        replicates=100_001,
        procedures=["bh", "by", "holm"],
    ),
]


def drive(keys, store, started):
    """Flushing often, in small chunks, so that most kills land in a write."""
    driver.FLUSH_SECONDS, writer.CHUNK_BYTES = 0.05, 1800
    mcflow.run(
        keys, tempfile.mkdtemp(dir=store.parent), workers=1, replicates=1
    )  # load the kernels
    started.set()
    mcflow.run(keys, store, workers=1)


def check_survivor(store, clean_cubes):
    """Plain xarray opens it, and every finished cell of a stage has the clean run's value."""
    seen = xr.open_zarr(store).load()
    clean = next(cube for cube in clean_cubes if dict(cube.sizes) == dict(seen.sizes))
    for name in clean.dims:
        assert seen[name].values.tolist() == clean[name].values.tolist()
    # `replicates` is written first, so a variable may be one flush behind it.
    assert (seen.replicates <= clean.replicates).all()
    assert not (abs(seen.fdr - clean.fdr) > 7 * seen.fdr_se.fillna(1) + 0.01).any()
    return clean


def survive_kills(kills, folder, seed=1):
    rng, context = np.random.default_rng(seed), multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["tests.helpers", "mcflow.runner.driver", "mcflow.models.gaussian"]
    )
    clean_cubes = [mcflow.run(keys, folder / f"clean{n}") for n, keys in enumerate(STAGES)]
    killed = before_commit = rounds = 0
    while killed < kills:
        store, rounds = folder / f"killed{rounds}", rounds + 1
        for keys, clean in zip(STAGES, clean_cubes, strict=True):
            for _ in range(min(3, -(-kills // 3), kills - killed)):
                child = context.Process(
                    target=drive, args=(keys, store, started := context.Event())
                )
                child.start()
                assert started.wait(300)
                time.sleep(rng.exponential(0.25))
                child.kill()
                child.join()
                assert child.exitcode in (0, -9)
                killed += child.exitcode == -9
                is_created = (store / "zarr.json").exists()
                assert is_created or keys is STAGES[0]
                before_commit += not is_created or check_survivor(store, clean_cubes) is not clean
            assert_same_numbers(mcflow.run(keys, store), clean)
    return killed, before_commit, rounds * len(STAGES)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        counts = survive_kills(int(sys.argv[1]), Path(scratch))
    print(
        "{} kills, {} before a layout's commit; {} resumed cubes equal a clean run".format(*counts)
    )
