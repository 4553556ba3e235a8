"""The manifest: what a store holds, as JSON in the attributes of its root."""

import json
import zlib
from typing import Any

from mcflow.errors import InputError
from mcflow.store.location import Location, StoreError

FORMAT = 1
PRIVATE = "_mcflow"
ROOT = "zarr.json"
Manifest = dict[str, Any]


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
    return json.loads(attributes["mcflow"])


def read_manifest(location: Location, key: str = ROOT) -> Manifest | None:
    """None if the document is absent or damaged."""
    try:
        return from_attributes(json.loads(location.read(key) or b"")["attributes"])
    except InputError:
        raise
    except (ValueError, KeyError, TypeError):
        return None


def committed_manifest(location: Location) -> Manifest | None:
    """For a writer: the root's manifest, or else its copy; None where nothing was committed."""
    names = location.names()
    if PRIVATE not in names:
        others = [name for name in names if name not in (".DS_Store", ".gitkeep")]
        if others or location.fs.isfile(location.root):
            raise InputError(f"{location.name} holds something other than an mcflow store")
        return None
    manifest = read_manifest(location) or read_manifest(location, f"{PRIVATE}/{ROOT}")
    if manifest is None and (ROOT in names or ROOT in location.names(PRIVATE)):
        raise StoreError(f"the manifest of {location.name} is damaged; run into a new store")
    return manifest
