"""The manifest: what a store holds, as JSON in the attributes of its root."""

import hashlib
import json
import zlib
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Annotated, Any, Literal, NotRequired

import numpy as np
from pydantic import AfterValidator, Field, PositiveInt, TypeAdapter
from typing_extensions import TypedDict

from mcflow.errors import InputError
from mcflow.store.location import Location, StoreError

FORMAT = 2
_SUMS_A_ROW = 9
PRIVATE = "_mcflow"
ROOT = "zarr.json"
JOURNAL = "journal.jsonl"
PROBE_FILES = (JOURNAL, f"{JOURNAL}.lock", "candidates.csv", "leader.toml")
"""A probe of format 1 is a folder of these."""
Manifest = dict[str, Any]


def _inside(path: str) -> str:
    if {"", ".", ".."} & set(path.replace("\\", "/").split("/")) or "\0" in path:
        raise StoreError(f"the store's manifest lists {path!r}, which is outside it")
    return path


class _Axis(TypedDict):
    labels: list[bool | int | float | str]
    is_dimension: bool


class _Spec(TypedDict):
    replicates: PositiveInt
    procedures: list[Any]
    estimators: list[Any]
    model: dict[str, Any]
    metrics: dict[str, Any]
    precision: dict[str, Any] | None


class _Fixed(TypedDict):
    seed: int
    resamples: int
    kind: str


class _Identity(TypedDict):
    digest: str


class _Shape(TypedDict):
    """What a reader relies on. A received store is input like any other."""

    spec: _Spec
    fixed: _Fixed
    model_axes: dict[str, _Axis]
    method_axes: dict[Literal["procedure", "alpha", "estimator"], _Axis]
    baselines: dict[str, str]
    generation: int
    shape: list[PositiveInt]
    chunks: list[PositiveInt]
    arrays: list[Annotated[str, AfterValidator(_inside)]]
    versions: list[Any]
    folder: NotRequired[str | None]


class _ShapeOfFormat2(_Shape):
    metrics: Annotated[dict[str, list[Annotated[str, Field(pattern=r"^\S")]]], Field(min_length=1)]
    identities: dict[str, dict[str, _Identity]]
    stages: list[Annotated[str, AfterValidator(_inside)]]
    noise: str
    recomputing: list[str]


@cache
def _shape(version: int) -> TypeAdapter[Any]:
    return TypeAdapter(_Shape if version == 1 else _ShapeOfFormat2)


def _is_consistent(manifest: Manifest) -> bool:
    methods = {name: len(axis["labels"]) for name, axis in manifest["method_axes"].items()}
    columns = methods.get("procedure", 0) * methods.get("alpha", 0) + methods.get("estimator", 0)
    axes = manifest["model_axes"].values()
    sizes = [len(axis["labels"]) for axis in axes if axis["is_dimension"]]
    expected = [*sizes, columns, _SUMS_A_ROW if "noise" in manifest else manifest["shape"][-1]]
    if metrics := manifest.get("metrics"):
        expected.insert(-1, max(map(len, metrics.values())))
        if metrics.keys() != methods.keys() - {"alpha"} or len(manifest["fixed"]) > 3:
            return False
    return (
        manifest["shape"] == expected
        and len(manifest["chunks"]) == len(sizes)
        and any(name.endswith("replicates") for name in manifest["arrays"])
    )


def as_attributes(manifest: Manifest) -> dict[str, Any]:
    text = json.dumps(manifest)
    return {"mcflow_format": FORMAT, "mcflow": text, "mcflow_crc32": zlib.crc32(text.encode())}


def from_attributes(attributes: dict[str, Any]) -> Manifest:
    if attributes["mcflow_format"] > FORMAT:
        raise InputError(
            f"the store has format {attributes['mcflow_format']}, from a later mcflow; upgrade"
        )
    if zlib.crc32(attributes["mcflow"].encode()) != attributes["mcflow_crc32"]:
        raise ValueError("the manifest does not match its checksum")
    manifest = json.loads(attributes["mcflow"])
    _shape(attributes["mcflow_format"]).validate_python(manifest, strict=True)
    if not _is_consistent(manifest):
        raise ValueError("the manifest contradicts itself")
    return manifest | {"format": attributes["mcflow_format"]}


def read_manifest(location: Location, key: str = ROOT) -> Manifest | None:
    """None if the document is absent or damaged."""
    try:
        return from_attributes(json.loads(location.read(key) or b"")["attributes"])
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError):
        return None


def committed_manifest(location: Location) -> Manifest | None:
    """For a writer: the root's manifest, or else its copy; None where nothing was committed."""
    names = location.names()
    if PRIVATE not in names:
        ours = (".DS_Store", ".gitkeep", *(PROBE_FILES if JOURNAL in names else ()))
        others = [name for name in names if name not in ours]
        if others or location.fs.isfile(location.root):
            raise InputError(f"{location.name} holds something other than an mcflow store")
        return None
    location.check_no_links()
    manifest = read_manifest(location) or read_manifest(location, f"{PRIVATE}/{ROOT}")
    if manifest is None and (ROOT in names or ROOT in location.names(PRIVATE)):
        raise StoreError(f"the manifest of {location.name} is damaged; run into a new store")
    return manifest


def layout_of(manifest: Manifest) -> object:
    """It changes with every extension, and when another store takes this one's place."""
    return manifest.get("id"), manifest["generation"]


def fingerprints(manifest: Manifest, labels: Mapping[str, Sequence[Any]]) -> np.ndarray:
    """For each combination of the labels, a checksum of what coordinates do not say: the seed,
    the matrices and the code. It stays with a cell when cubes are joined."""

    def checksum(identity: Mapping[str, Any] | None) -> int:
        return zlib.crc32(f"{identity['digest']}{identity.get('code')}".encode()) if identity else 0

    identities = manifest["identities"]
    total = np.array(zlib.crc32(json.dumps(manifest["fixed"]).encode()))
    for axis in identities.keys() - labels.keys():
        theirs = (one for one in identities[axis].values() if axis != "estimator" or "code" in one)
        total = total + sum(map(checksum, theirs))
    for axis, values in labels.items():
        total = np.add.outer(total, [checksum(identities.get(axis, {}).get(x)) for x in values])
    return (total % 2**31).astype(np.int32)


def code_of(manifest: Manifest) -> str:
    """A digest of all that says which code and files a query would reach for."""
    named = json.dumps([manifest.get(key) for key in ("id", "spec", "folder")])
    return hashlib.sha256(named.encode()).hexdigest()
