"""A cluster from Dask Gateway, which keeps it staffed."""

from contextlib import ExitStack
from typing import Any

from distributed import Client
from pydantic import Field

from mcflow.clusters.base import Deployment, Seconds, optional
from mcflow.errors import McflowError
from mcflow.inputs.record import Count


class Gateway(Deployment):
    """Credentials come from Dask's own configuration, never from the cluster file."""

    wait: Seconds = 1800
    workers: Count = 1
    address: str | None = None
    proxy_address: str | None = None
    options: dict[str, Any] = Field(default_factory=dict)
    """The cluster options that the gateway's administrator offers."""

    def start(self, stack: ExitStack) -> Client:
        gateway = optional("dask_gateway", "gateway").Gateway(self.address, self.proxy_address)
        stack.enter_context(gateway)
        try:
            cluster = stack.enter_context(gateway.new_cluster(**self.options))
        except optional("dask_gateway", "gateway").GatewayClusterError as error:
            raise McflowError(
                f"{error}. A gateway runs `dask-scheduler` and `dask-worker`, which Dask no longer"
                " installs; cluster/gateway-commands.sh adds them"
            ) from None
        cluster.scale(self.workers)
        return stack.enter_context(cluster.get_client(set_as_default=False))
