"""Where a sweep runs: in this process, on a running scheduler, or on a cluster from a file."""

import os
from contextlib import AbstractContextManager
from typing import Any

from distributed import Client

from mcflow.clusters.base import Deployment, Given, Joined
from mcflow.clusters.local import Local
from mcflow.errors import InputError
from mcflow.inputs.toml import read_toml
from mcflow.plugins.catalogue import Catalogue

KINDS = Catalogue(
    "cluster kind",
    {
        "local": f"{__name__}.local:Local",
        "slurm": f"{__name__}.queues:Slurm",
        "pbs": f"{__name__}.queues:Pbs",
        "sge": f"{__name__}.queues:Sge",
        "lsf": f"{__name__}.queues:Lsf",
        "gateway": f"{__name__}.gateway:Gateway",
        "kubernetes": f"{__name__}.kubernetes:Kubernetes",
    },
)


ClusterFile = str | os.PathLike[str]


def deployment(
    workers: int | None = None,
    cluster: ClusterFile | None = None,
    scheduler: str | None = None,
    client: Client | Deployment | None = None,
    wait: float | None = None,
) -> Deployment:
    """Where to run, from `run`'s `workers`, `cluster`, `scheduler`, `client` and `wait`.

    Example:
        >>> mcflow.clusters.deployment(workers=2).workers
        2
    """
    if client is None:
        where = _described(workers, cluster, scheduler)
    elif workers or cluster or scheduler:
        raise InputError("give `client`, or `workers`, `cluster` or `scheduler`; not both")
    elif isinstance(client, Client) and client.asynchronous:
        raise InputError("`client` is asynchronous; give an ordinary Dask Client")
    elif isinstance(client, Client | Deployment):
        where = client if isinstance(client, Deployment) else Given(client=client)
    else:
        raise InputError(f"`client` must be a Dask Client, not {type(client).__name__}")
    return where if wait is None else type(where)(**dict(where) | {"wait": wait})


def _described(
    workers: int | None, cluster: ClusterFile | None, scheduler: str | None
) -> Deployment:
    if scheduler and (cluster or workers):
        raise InputError("a running scheduler has its own workers; give no cluster file or count")
    if scheduler:
        return Joined(address=scheduler)
    keys: dict[str, Any] = read_toml(cluster) if cluster else {"kind": "local"}
    if "kind" not in keys:
        raise InputError(f"{cluster}: the key 'kind' is missing")
    if workers is not None:
        keys["workers"] = workers
    kind = KINDS.find(name := str(keys.pop("kind")))
    if not (isinstance(kind, type) and issubclass(kind, Deployment)):
        raise InputError(f"kind = '{name}': a cluster kind of your own is a subclass of Deployment")
    return kind(**keys)


def connect(
    workers: int | None = None,
    cluster: ClusterFile | None = None,
    scheduler: str | None = None,
) -> AbstractContextManager[Client]:
    """A Dask client for the length of a `with` block. A cluster started for it stops with it.

    `workers`, `cluster` and `scheduler` are as for `run`.

    Example:
        >>> with mcflow.clusters.connect(workers=1) as client:
        ...     cube = mcflow.run({"model": {"m": 10}}, client=client)
        >>> cube.replicates.item()
        10000
    """
    return deployment(workers, cluster, scheduler).connect()


__all__ = ["ClusterFile", "Deployment", "Local", "connect", "deployment"]
