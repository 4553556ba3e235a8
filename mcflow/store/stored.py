"""Reading a store's chunks, and telling a damaged one from a good one."""

import math

import numpy as np
import zarr

from mcflow.arrays import Floats
from mcflow.store.draft import ArraySpec, Draft, regions
from mcflow.store.location import Location
from mcflow.store.manifest import PRIVATE, Manifest


def sums_spec(manifest: Manifest) -> ArraySpec:
    """A cell's count and its sums are in one chunk, so that they cannot disagree."""
    shape, chunks = tuple(manifest["shape"]), manifest["chunks"]
    return ArraySpec(shape, (*chunks, *shape[len(chunks) :]), float)


def read_sums(location: Location, manifest: Manifest, stage: str) -> tuple[Floats, int]:
    """Sums of shape (points, columns, ...), with zeros for damaged chunks; and their number."""
    spec = sums_spec(manifest)
    array = Draft(location, PRIVATE, manifest["generation"]).add(stage, spec)
    sums, damaged, grid = np.zeros(spec.shape), 0, spec.shape[: len(manifest["chunks"])]
    for region in regions(grid, manifest["chunks"]):
        try:
            chunk = np.asarray(array[region])
        except ValueError:  # a wrong checksum
            chunk = np.array([np.nan])
        if np.isnan(chunk[..., 0]).any():  # also what a missing chunk reads as
            damaged += 1
        else:
            sums[region] = chunk
    return sums.reshape(math.prod(grid), *spec.shape[len(grid) :]), damaged


def read_input(location: Location, digest: str) -> np.ndarray:
    """A matrix of the user's."""
    return np.asarray(zarr.open_array(location.zarr, path=f"{PRIVATE}/{digest}", mode="r")[...])
