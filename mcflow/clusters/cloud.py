"""Clusters that a service keeps staffed: Dask Gateway, and Dask's Kubernetes operator."""

import json
from contextlib import ExitStack
from typing import Any

from distributed import Client
from pydantic import Field

from mcflow.clusters.base import Deployment, Seconds, optional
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
        cluster = stack.enter_context(gateway.new_cluster(**self.options))
        cluster.scale(self.workers)
        return stack.enter_context(cluster.get_client(set_as_default=False))


class Kubernetes(Deployment):
    """The operator's clusters have no authentication of their own. A network policy shuts out all
    other pods, and the driver comes in through the Kubernetes API."""

    wait: Seconds = 1800
    workers: Count = 1
    image: str
    name: str = "mcflow"
    namespace: str = "default"
    cores: Count = 4
    memory: str = "4Gi"

    def start(self, stack: ExitStack) -> Client:
        operator = optional("dask_kubernetes.operator", "kubernetes")
        policy = optional("kr8s.objects", "kubernetes").NetworkPolicy(self.network_policy())
        if not policy.exists():
            policy.create()  # it stays: the pods outlive the driver by a moment
        cluster = operator.KubeCluster(
            namespace=self.namespace,
            custom_cluster_spec=self.dask_cluster(),
            port_forward_cluster_ip=True,
            quiet=True,
        )
        return stack.enter_context(Client(stack.enter_context(cluster), set_as_default=False))

    def job_script(self) -> str:
        items = [self.network_policy(), self.dask_cluster()]
        return json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent=2)

    def network_policy(self) -> dict[str, Any]:
        ours = {"matchLabels": {"dask.org/cluster-name": self.name}}
        return {
            "apiVersion": "networking.k8s.io/v1",
            "kind": "NetworkPolicy",
            "metadata": {"name": self.name, "namespace": self.namespace},
            "spec": {
                "podSelector": ours,
                "policyTypes": ["Ingress"],
                "ingress": [{"from": [{"podSelector": ours}]}],
            },
        }

    def dask_cluster(self) -> dict[str, Any]:
        ports = {"tcp-comm": 8786, "http-dashboard": 8787}
        size = {"cpu": str(self.cores), "memory": self.memory}
        worker = {
            "name": "worker",
            "image": self.image,
            "args": ["dask", "worker", "--name", "$(DASK_WORKER_NAME)", f"--nthreads={self.cores}"],
            "resources": {"requests": size, "limits": size},
        }
        scheduler = {
            "name": "scheduler",
            "image": self.image,
            "args": ["dask", "scheduler"],
            "ports": [{"name": name, "containerPort": port} for name, port in ports.items()],
            "readinessProbe": {"httpGet": {"port": "http-dashboard", "path": "/health"}},
        }
        service = {
            "type": "ClusterIP",
            "selector": {"dask.org/cluster-name": self.name, "dask.org/component": "scheduler"},
            "ports": [{"name": name, "port": port} for name, port in ports.items()],
        }
        return {
            "apiVersion": "kubernetes.dask.org/v1",
            "kind": "DaskCluster",
            "metadata": {"name": self.name, "namespace": self.namespace},
            "spec": {
                "worker": {"replicas": self.workers, "spec": {"containers": [worker]}},
                "scheduler": {"spec": {"containers": [scheduler]}, "service": service},
            },
        }
