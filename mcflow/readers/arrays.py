"""Arrays in NumPy's and MATLAB's files: one table, or one for each subject."""

import io
from functools import lru_cache
from pathlib import Path

import numpy as np

from mcflow.errors import InputError, unknown
from mcflow.readers.lines import MAX_BYTES, opened

SUFFIXES = {".npy", ".npz", ".mat"}


def holds_arrays(path: Path) -> bool:
    return bool(SUFFIXES & {suffix.lower() for suffix in path.suffixes[-2:]})


def read_arrays(
    path: Path, variable: str | None = None, limit: int = MAX_BYTES
) -> list[np.ndarray]:
    """A stack has its subjects on the first axis; in MATLAB on the last, or in cells."""
    status = path.stat() if path.exists() else None
    return _read(path, variable, limit, status and (status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=1)  # the subjects of a stack are asked for one by one
def _read(path: Path, variable: str | None, limit: int, _: object) -> list[np.ndarray]:
    is_matlab = ".mat" in (suffix.lower() for suffix in path.suffixes[-2:])
    with opened(path, limit) as file:
        content = io.BytesIO(file.read(limit))
        array = _of_matlab(content, variable) if is_matlab else _of_numpy(content, variable)
    if array.dtype == object:
        tables = list(map(np.asarray, array.ravel()))
    elif array.ndim == 3:
        tables = list(np.moveaxis(array, -1 if is_matlab else 0, 0))
    else:
        tables = [array]
    for table in tables or [array]:
        if table.ndim not in (1, 2) or table.dtype.kind not in "fiu":
            raise InputError(f"expected a table of numbers, not {table.dtype} {table.shape}")
    return tables


def _of_numpy(content: io.BytesIO, variable: str | None) -> np.ndarray:
    loaded = np.load(content, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return loaded
    _check_size(sum(member.file_size for member in loaded.zip.infolist()))
    return loaded[_chosen({name: loaded[name].shape for name in loaded}, variable)]


def _of_matlab(content: io.BytesIO, variable: str | None) -> np.ndarray:
    from scipy.io import loadmat, matlab, whosmat

    if matlab.matfile_version(content)[0] == 2:
        raise InputError("it is in MATLAB's format 7.3; save it with save(..., '-v7')")
    held = [entry for entry in whosmat(content) if entry[2] not in ("char", "struct")]
    # A row of cells may hold a table for each subject.
    shapes = {name: (*shape, 2, 2) if kind == "cell" else shape for name, shape, kind in held}
    numeric = {name: shape for name, shape, kind in held if kind != "cell" and min(shape) > 1}
    name = _chosen(shapes if variable or not numeric else numeric, variable)
    _check_size(8 * int(np.prod(shapes[name])))
    return loadmat(content, variable_names=[name])[name]


def _chosen(shapes: dict[str, tuple[int, ...]], variable: str | None) -> str:
    if variable is not None:
        if variable not in shapes:
            raise unknown("variable", variable, shapes)
        return variable
    tables = [name for name, shape in shapes.items() if sum(size > 1 for size in shape) > 1]
    if len(tables := tables or list(shapes)) != 1:
        listed = "".join(f", {name}" for name in tables[:10])[2:]
        raise InputError(f"it holds {len(tables)} arrays ({listed}); name one with --variable")
    return tables[0]


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it unpacks to more than {MAX_BYTES >> 20:,} MiB, the limit")
