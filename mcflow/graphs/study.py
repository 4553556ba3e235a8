"""Which recordings belong to which subject, and which confounds to which recording."""

import glob
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from mcflow.errors import InputError
from mcflow.graphs.recording import for_each_run, is_numbered, is_runs
from mcflow.inputs.paths import checked_path
from mcflow.readers import read_series
from mcflow.readers.arrays import holds_arrays, read_arrays
from mcflow.readers.series import orientation_of_study
from mcflow.readers.table import File, naming

_RUN = re.compile(r"[_.-]?(?<![a-z])run[-_]?\d+", re.IGNORECASE)
_ENTITY = re.compile(r"(?<![a-z])(sub|ses|task|acq|dir|run)-([a-z\d]+)", re.IGNORECASE)


class Stored(NamedTuple):
    """A recording in a file."""

    path: Path
    place: int | None = None
    """In a stack."""


@dataclass(frozen=True)
class Subject:
    name: str
    runs: tuple[Any, ...]
    """Each is `Stored`, or in memory."""
    confounds: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Study:
    subjects: list[Subject]
    reading: dict[str, Any] = field(default_factory=dict)
    """Options of `read_series`."""

    @classmethod
    def of(
        cls, recordings: Any, confounds: Any = None, runs: bool = False, **reading: Any
    ) -> "Study":
        """From files, or from a list with each subject's recording or runs.

        With `runs`, files whose names differ only in `run-N` are one subject's; if none has that
        in its name, all are.
        """
        items = [recordings] if isinstance(recordings, str | PathLike) else list(recordings)
        if not items:
            raise InputError("there are no recordings")
        if all(isinstance(item, str | PathLike) for item in items):
            subjects = _of_files(items, confounds, reading.get("variable"))
            subjects = joined(subjects, _subject_of_run(subjects)) if runs else subjects
        else:
            tables = [None] * len(items) if confounds is None else list(confounds)
            if len(tables) != len(items):
                raise InputError(
                    f"'confounds' must be a list of {len(items)}, one for each recording"
                )
            subjects = [
                _in_memory(f"recording {k + 1}", *pair)
                for k, pair in enumerate(zip(items, tables, strict=True))
            ]
        stored = [run for subject in subjects for run in subject.runs if isinstance(run, Stored)]
        if len(stored) > 1:
            reading["unlabelled"] = orientation_of_study(stored, **reading)
        return cls(subjects, reading)

    def read(self, subject: Subject) -> tuple[list[Any], list[Any] | None]:
        """Its runs, and their confounds."""
        runs = [
            read_series(run.path, subject=run.place, **self.reading)
            if isinstance(run, Stored)
            else run
            for run in subject.runs
        ]
        return runs, list(subject.confounds) or None


def _in_memory(name: str, item: Any, confounds: Any) -> Subject:
    runs = item if is_runs(item) else [item]
    tables = (
        [] if confounds is None else for_each_run(len(runs), is_runs(item), "confounds", confounds)
    )
    stored = (Stored(Path(run)) if isinstance(run, str | PathLike) else run for run in runs)
    return Subject(name, tuple(stored), tuple(tables))


def _of_files(files: Sequence[File], confounds: Any, variable: str | None) -> list[Subject]:
    paths = list(map(checked_path, files))
    if missing := [str(path) for path in paths if not path.exists() and str(path) != "-"]:
        raise InputError(f"{', '.join(missing)}: no such file")
    subjects = []
    for path, name in zip(paths, subject_names(paths), strict=True):
        with naming(path):
            count = len(read_arrays(path, variable)) if holds_arrays(path) else 1
        if count == 1:
            subjects.append(Subject(name, (Stored(path),)))
        else:
            subjects += [Subject(f"{name}/{k + 1}", (Stored(path, k),)) for k in range(count)]
    if confounds is None:
        return subjects
    tables = _matched([subject.runs[0].path for subject in subjects], confounds)
    return [replace(one, confounds=(table,)) for one, table in zip(subjects, tables, strict=True)]


def _matched(paths: list[Path], confounds: Any) -> list[Any]:
    """By what the names have in common, or else in the order given."""
    given = list(confounds) if isinstance(confounds, list | tuple) else [confounds]
    if not all(isinstance(item, str | PathLike) for item in given):
        tables, has_order = given, True
    else:
        patterns = [item for item in given if glob.has_magic(str(item)) and not Path(item).exists()]
        found = [sorted(glob.glob(str(i), recursive=True)) if i in patterns else [i] for i in given]  # noqa: PTH207
        tables, has_order = [checked_path(path) for some in found for path in some], not patterns
        for keys_of in (_entities, _numbers):
            ours, theirs = keys_of(paths), keys_of(tables)
            if (
                all(ours)
                and len(set(ours)) == len(ours)
                and all(theirs.count(k) == 1 for k in ours)
            ):
                return [tables[theirs.index(key)] for key in ours]
        owners, others = (
            [dict(keys).get("sub") for keys in _entities(some)] for some in (paths, tables)
        )
        for path, one, other in zip(paths, owners, others, strict=False):
            if one and other and one != other:
                raise InputError(
                    f"{path}: no one table of confounds has its subject, session and run"
                )
    if len(tables) != len(paths) or not (has_order or len(paths) == 1):
        raise InputError(
            f"the {len(tables)} table(s) of confounds cannot be matched with the {len(paths)}"
            " recording(s) by name; give one for each, in the same order"
        )
    return tables


def _entities(paths: Sequence[Path]) -> list[tuple[Any, ...]]:
    return [tuple(sorted(entities(path.name).items())) for path in paths]


def _numbers(paths: Sequence[Path]) -> list[tuple[Any, ...]]:
    """Those that are not the same in all the names."""
    numbers = [list(map(int, re.findall(r"\d+", str(path)))) for path in paths]
    if len(set(map(len, numbers))) != 1:
        return list(map(tuple, numbers))
    varying = [
        place for place, found in enumerate(zip(*numbers, strict=True)) if len(set(found)) > 1
    ]
    return [tuple(found[place] for place in varying) for found in numbers]


def entities(name: str) -> dict[str, str]:
    """BIDS's parts of a name, such as `sub-01` and `ses-pre`."""
    return {key.lower(): value.lstrip("0") or "0" for key, value in _ENTITY.findall(name)}


def _subject_of_run(runs: list[Subject]) -> list[str]:
    names = [run.name for run in runs]
    is_marked = any(_RUN.search(name) or "sub" in entities(name) for name in names)
    return [_RUN.sub("", name) or "1" if is_marked else names[0] for name in names]


def joined(runs: Sequence[Subject], names: Iterable[str]) -> list[Subject]:
    """Those that get the same name become the runs of one subject."""
    subjects: dict[str, Subject] = {}
    for run, name in zip(runs, names, strict=True):
        held = subjects.get(name, Subject(name, ()))
        subjects[name] = Subject(name, held.runs + run.runs, held.confounds + run.confounds)
    return list(subjects.values())


def subject_names(paths: Sequence[Path]) -> list[str]:
    """What tells the files apart: their paths below the common folder, without the suffixes."""
    full = [path.absolute() for path in paths]
    if len(set(full)) < len(full):
        raise InputError(f"the file {max(full, key=full.count)} is given twice")
    root = os.path.commonpath([path.parent for path in full])
    below = [path.relative_to(root) for path in full]
    bare = [path.with_name(path.name.removesuffix(".gz")).with_suffix("") for path in below]
    return [path.as_posix() for path in (bare if len(set(bare)) == len(bare) else below)]


def common_regions(of_subjects: Mapping[str, Sequence[str]]) -> list[str]:
    """All that any subject has. Regions that are only numbered cannot be missing from some."""
    regions = list(dict.fromkeys(name for names in of_subjects.values() for name in names))
    first = next(iter(of_subjects))
    for subject, theirs in of_subjects.items():
        shared = len(set(theirs) & set(of_subjects[first]))
        if shared < 2 or (is_numbered(theirs) and len(theirs) < len(regions)):
            other = first if shared < 2 else max(of_subjects, key=lambda s: len(of_subjects[s]))
            raise InputError(
                f"the {len(theirs)} regions of {subject} cannot be matched with the "
                f"{len(of_subjects[other])} of {other}; give the files the same names"
            )
    return regions
