"""Specs and cluster files."""

import os
import tomllib
from collections.abc import Mapping
from typing import Any, TypeVar

from mcflow.errors import InputError
from mcflow.inputs.paths import checked_path

MOST_DEPTH = 16
MOST_BITS = 256
T = TypeVar("T")


def read_toml(name: str | os.PathLike[str]) -> dict[str, Any]:
    path = checked_path(name)
    try:
        keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except RecursionError:
        raise InputError(f"{path} has lists within lists, over {MOST_DEPTH} deep") from None
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from None
    return check_plain(keys)


def check_plain(value: T, key: object = "", depth: int = 0) -> T:
    """Refuse what no key takes, and what would overflow Python's stack or a float."""
    if depth > MOST_DEPTH:
        raise InputError(f"{key}: it has lists within lists, over {MOST_DEPTH} deep")
    if isinstance(value, int) and value.bit_length() > MOST_BITS:
        raise InputError(f"{key}: the number is too large")
    if isinstance(value, Mapping):
        for name, item in value.items():
            check_plain(item, name, depth + 1)
    elif isinstance(value, list | tuple):
        for item in value:
            if type(item) is not float:
                check_plain(item, key, depth + 1)
    return value
