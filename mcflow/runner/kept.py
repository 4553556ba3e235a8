"""Many separate tasks whose results are kept until all are done, so that the same call resumes."""

import pickle
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from mcflow.clusters import Deployment
from mcflow.errors import InputError
from mcflow.plugins.fingerprint import fingerprint
from mcflow.runner.fleet import launched
from mcflow.runner.parcel import Job, Result, this_build
from mcflow.runner.progress import progress_bar

KEPT_SECONDS = 30 * 24 * 3600


class Refused(NamedTuple):
    """What a job returns for a task with bad input, so that the other tasks go on."""

    reason: str


def run_all(
    job: Job[int, Result | Refused],
    keys: Sequence[object],
    where: Deployment,
    progress: bool | None,
    unit: str,
) -> list[Result]:
    """Tasks are numbered from 0. A task's key is all that its result depends on, by value."""
    folder = _private_folder()
    paths = [folder / fingerprint([this_build(), key]) for key in keys]
    results: dict[int, Any] = {}
    for place, path in enumerate(paths):
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            results[place] = pickle.loads(path.read_bytes())
    if len(results) < len(keys):
        left = iter([place for place in range(len(keys)) if place not in results])
        with (
            launched(job, where) as fleet,
            progress_bar(unit.capitalize(), unit, len(results), len(keys), progress) as bar,
        ):
            for place, result in fleet.results(lambda: next(left, None)):
                results[place] = result
                if not isinstance(result, Refused):
                    with suppress(OSError):
                        paths[place].write_bytes(pickle.dumps(result))
                bar.update()
    ordered = [results[place] for place in range(len(keys))]
    if refused := [result.reason for result in ordered if isinstance(result, Refused)]:
        summary = f"{len(refused)} of {len(keys)} {unit} are refused; the others' results are kept"
        raise InputError("\n  ".join([f"{summary} for the same command:", *refused]))
    for path in paths:
        with suppress(OSError):
            path.unlink()
    return ordered


def _private_folder() -> Path:
    folder = platformdirs.user_cache_path("mcflow") / "unfinished"
    with suppress(OSError):  # then nothing is kept
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for path in folder.iterdir():
            if time.time() - path.stat().st_mtime > KEPT_SECONDS:
                path.unlink()
    return folder
