"""Many recordings in one call, each a Dask task."""

from collections.abc import Iterable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import xarray as xr
from distributed import Client
from threadpoolctl import threadpool_limits

from mcflow.clusters import deployment
from mcflow.errors import InputError, McflowError
from mcflow.graphs import GraphSettings
from mcflow.graphs.subjects import graph_of_file, stack, subject_names
from mcflow.readers.table import File


def infer_graphs(
    files: Iterable[File],
    *,
    client: Client | None = None,
    workers: int | None = None,
    cluster: File | None = None,
    scheduler: str | None = None,
    drop: Sequence[str] = (),
    regions_in: str | None = None,
    header: bool | None = None,
    **options: Any,
) -> xr.Dataset:
    """`infer_graph` on each file, as one cube with the dimension "subject".

    The workers read the files, so they must see them at the same paths. Each subject is its own
    family of tests, and has the numbers that it would have alone.
    """
    paths = [Path(file) for file in ([files] if isinstance(files, str | PathLike) else files)]
    if not paths:
        raise InputError("there are no files")
    GraphSettings(**options)  # refuses a wrong option before a cluster starts
    for path in paths:
        if not path.is_file():
            raise InputError(f"{path}: no such file")
    subjects = subject_names(paths)
    reading = {"drop": drop, "regions_in": regions_in, "header": header}
    task = partial(graph_of_file, reading=reading, options=options)
    where = deployment(workers, cluster, scheduler, client)
    with where.connect() as client, threadpool_limits(1):
        futures = client.map(task, [path.absolute() for path in paths], key="graph", pure=False)
        try:
            client.wait_for_workers(1, timeout=where.wait)  # the tasks wake an adaptive cluster
            graphs = client.gather(futures)
        except TimeoutError:
            raise McflowError(f"the cluster had no worker for {where.wait:g} s") from None
        finally:
            client.cancel(futures)
    return stack(dict(zip(subjects, graphs, strict=True)))
