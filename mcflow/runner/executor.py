"""A cluster as a plain executor, for the layers that know nothing of Dask."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mcflow.clusters import Deployment, Local
from mcflow.errors import McflowError


@contextmanager
def executor_on(where: Deployment) -> Iterator[dict[str, Any]]:
    """The `executor` and `workers` arguments of a search or a probe."""
    if isinstance(where, Local) and where.workers == 1:
        yield {}
        return
    with where.connect() as client:
        try:
            client.wait_for_workers(1, timeout=where.wait)
        except TimeoutError:
            raise McflowError(f"no worker came in {where.wait:g} seconds") from None
        workers = max(sum(client.nthreads().values()), getattr(where, "workers", 1))
        yield {"executor": client.get_executor(pure=False), "workers": workers}
