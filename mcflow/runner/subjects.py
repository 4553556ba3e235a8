"""Many recordings in one call, each a Dask task."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import xarray as xr
from distributed import Client

from mcflow.clusters import ClusterFile, Deployment, deployment
from mcflow.errors import InputError
from mcflow.evidence import Normal
from mcflow.graphs import GraphSettings
from mcflow.graphs.subjects import graph_of_file, stack, subject_names
from mcflow.readers.table import File
from mcflow.runner.kept import Refused, run_all
from mcflow.sweep.lone import LoneProcedure


def infer_graphs(
    files: Iterable[File],
    *,
    client: Client | Deployment | None = None,
    workers: int | None = None,
    cluster: ClusterFile | None = None,
    scheduler: str | None = None,
    wait: float | None = None,
    progress: bool | None = None,
    drop: Sequence[str] = (),
    regions_in: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    **options: Any,
) -> xr.Dataset:
    """`infer_graph` on each file, as one cube with the dimension "subject".

    The workers read the files, so they must see them at the same paths. Each subject is its own
    family of tests, and has the numbers that it would have alone. If the call is interrupted, or
    some files are refused, the same call takes up the finished ones.
    """
    paths = [Path(file) for file in ([files] if isinstance(files, str | PathLike) else files)]
    if not paths:
        raise InputError("there are no files")
    settings = GraphSettings(**options)  # refuses a wrong option before a cluster starts
    if missing := [str(path) for path in paths if not path.is_file()]:
        raise InputError(f"{', '.join(missing)}: no such file")
    subjects, paths = subject_names(paths), [path.absolute() for path in paths]
    procedure = LoneProcedure.of(
        options.pop("procedure", settings.procedure), (45, Normal(), settings.alpha)
    )
    reading = {"drop": drop, "regions_in": regions_in, "header": header, "encoding": encoding}
    analysis = reading, options, settings.label, procedure.identity
    keys = [(str(path), path.stat().st_size, path.stat().st_ctime_ns, analysis) for path in paths]
    where = deployment(workers, cluster, scheduler, client, wait)
    job = _Subjects(paths, reading, options, procedure)
    graphs: list[xr.Dataset] = run_all(job, keys, where, progress, "recordings")
    return stack(dict(zip(subjects, graphs, strict=True)))


@dataclass(frozen=True)
class _Subjects:
    paths: list[Path]
    reading: dict[str, Any]
    options: dict[str, Any]
    procedure: LoneProcedure

    def check_alike(self) -> None:
        self.procedure.check_alike()

    def __call__(self, place: int) -> xr.Dataset | Refused:
        options = self.options | {"procedure": self.procedure.entry}
        try:
            return graph_of_file(self.paths[place], self.reading, options)
        except InputError as error:
            return Refused(str(error))
