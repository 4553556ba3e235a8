"""Kill the driver at random moments of runs, extensions, migrations and probes, checking the store
each time.

python -m tests.store.kills 1000
"""

import multiprocessing
import shutil
import sys
import tempfile
import time
from collections import Counter
from itertools import cycle
from pathlib import Path

import numpy as np
import xarray as xr

import mcflow
from mcflow.runner import driver
from mcflow.store import writer
from tests.helpers import assert_same_numbers, spec

STAGES = [
    spec({"m": 200, "effect": [1, 3]}, replicates=100_000),
    spec({"m": 200, "effect": [1, 2, 3], "rho": [0.1, 0.4]}, replicates=100_000),
    spec(
        {"m": 200, "effect": [0.5, 1, 2, 3], "rho": [0.1, 0.4]},
        replicates=150_001,
        procedures=["bh", "by", "holm"],
    ),
]
PROBE = {"candidates": 12, "leaders": 2, "replicates": 4096, "m": [3, 6], "block_m": 100}
RELEASED = "unfinished"
KILLS_A_STEP = 4


def steps(folder):
    """For each kind of work: the store that it starts from, and its calls in order."""
    old = {"spec": folder / f"{RELEASED}.toml", "replicates": 200_000}
    return {
        "run or extension": (None, [(mcflow.run, {"spec": keys}) for keys in STAGES]),
        "migration": (folder / f"{RELEASED}.zarr", [(mcflow.run, old)]),
        "probe": (None, [(mcflow.probe, PROBE), (mcflow.probe, PROBE | {"candidates": 20})]),
    }


def finish(call, store):
    function, keys = call
    function(store=store, workers=1, progress=False, **keys)
    return mcflow.open(store).load()


def drive(call, store, started):
    """Flushing often, in small chunks, so that most kills land in a write."""
    driver.FLUSH_SECONDS, writer.CHUNK_BYTES = 0.02, 1800
    started.set()
    finish(call, store)


def check_survivor(store, clean_cubes):
    """Plain xarray opens it, in one of the layouts that it may have, with plausible values."""
    seen = xr.open_zarr(store).load()
    clean = [cube for cube in clean_cubes if dict(cube.sizes) == dict(seen.sizes)][-1]
    for name in clean.dims:
        assert seen[name].values.tolist() == clean[name].values.tolist()
    assert mcflow.open(store).sizes == seen.sizes
    if "fdr" in seen and "candidate" not in seen.dims:
        # `replicates` is written first, so a variable may be one flush behind it.
        assert (seen.replicates <= clean.replicates).all()
        assert not (abs(seen.fdr - clean.fdr) > 7 * seen.fdr_se.fillna(1) + 0.01).any()


def fresh(origin, store):
    shutil.rmtree(store, ignore_errors=True)
    return shutil.copytree(origin, store) if origin else store


def survive_kills(kills, folder, seed=1):
    """How many kills each kind of work took, and how many resumed cubes equalled a clean one."""
    rng, context = np.random.default_rng(seed), multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.store.warm"])
    shutil.unpack_archive(Path(__file__).with_name("release.zip"), folder)
    kinds, clean, seconds = steps(folder), {}, {}
    for kind, (origin, calls) in kinds.items():
        for _ in range(2):  # the first compiles
            store, began = fresh(origin, folder / "clean"), time.monotonic()
            clean[kind] = [finish(call, store) for call in calls]
            seconds[kind] = (time.monotonic() - began) / len(calls)
    killed, equal = Counter(), 0
    turns = cycle(kinds)
    while killed.total() < kills:
        kind = next(turns)
        origin, calls = kinds[kind]
        store, share = fresh(origin, folder / "killed"), -(-kills // len(kinds))
        for place, (call, expected) in enumerate(zip(calls, clean[kind], strict=True)):
            for _ in range(
                min(KILLS_A_STEP, -(-share // len(calls)), max(share - killed[kind], 0))
            ):
                child = context.Process(
                    target=drive, args=(call, store, started := context.Event())
                )
                child.start()
                assert started.wait(300)
                time.sleep(rng.uniform(0, 1.2 * seconds[kind]))
                child.kill()
                child.join()
                assert child.exitcode in (0, -9)
                killed[kind] += child.exitcode == -9
                if place or origin or (store / "zarr.json").exists():
                    check_survivor(store, clean[kind])
            assert_same_numbers(finish(call, store), expected)
            equal += 1
    return killed, equal


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        killed, equal = survive_kills(int(sys.argv[1]), Path(scratch))
    print(f"{killed.total()} kills, {dict(killed)}; {equal} resumed cubes equal a clean run")
