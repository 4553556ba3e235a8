"""A cluster from Dask's Kubernetes operator."""

import json
import logging
import threading
import time
import uuid
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from distributed import Client

from mcflow.clusters.base import NEWS, Deployment, Seconds, optional
from mcflow.errors import McflowError
from mcflow.inputs.record import Count

log = logging.getLogger(__name__)

LOOKING_SECONDS = 10.0
IDLE_SECONDS = 3600
"""The operator deletes a cluster whose driver was killed, once it has been idle this long."""
_HOPELESS = "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CrashLoopBackOff"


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
        objects = optional("kr8s.objects", "kubernetes")
        if not (policy := objects.NetworkPolicy(self.network_policy())).exists():
            policy.create()  # it stays, and serves every cluster of this name
        manifest = self.dask_cluster()
        name = manifest["metadata"]["name"]
        stack.callback(self._delete, name)
        cluster = stack.enter_context(self._started(manifest))
        client = stack.enter_context(Client(cluster, set_as_default=False))
        NEWS[client] = partial(self._news, name)
        stack.callback(NEWS.pop, client)
        return client

    def _started(self, manifest: dict[str, Any]) -> Any:
        """KubeCluster waits for ever on a pod that never runs, so it is watched from outside."""
        operator, started = optional("dask_kubernetes.operator", "kubernetes"), Future[Any]()
        modes = optional(
            "dask_kubernetes.operator.kubecluster.kubecluster", "kubernetes"
        ).CreateMode

        def start() -> None:
            try:
                cluster = operator.KubeCluster(
                    namespace=self.namespace,
                    custom_cluster_spec=manifest,
                    create_mode=modes.CREATE_ONLY,
                    port_forward_cluster_ip=True,
                    quiet=True,
                )
                started.set_result(cluster)
            except Exception as error:
                started.set_exception(error)

        threading.Thread(target=start, daemon=True).start()
        deadline, said = time.monotonic() + self.wait, ""
        while not wait([started], LOOKING_SECONDS).done:
            news = self._news(manifest["metadata"]["name"])
            if time.monotonic() > deadline:
                raise McflowError(f"the scheduler has not started in {self.wait:g} s. {news}")
            if news != said:
                log.warning("Waiting for the scheduler: %s", said := news)
        return started.result()

    def _news(self, name: str) -> str:
        selector, reasons, is_any_running = {"dask.org/cluster-name": name}, set(), False
        for pod in optional("kr8s", "kubernetes").get(
            "pods", namespace=self.namespace, label_selector=selector
        ):
            status = pod.raw.get("status", {})
            states = [one.get("state", {}) for one in status.get("containerStatuses", ())]
            is_worker = pod.raw["metadata"]["labels"].get("dask.org/component") == "worker"
            is_any_running |= is_worker and any("running" in state for state in states)
            causes = [state["waiting"] for state in states if "waiting" in state]
            causes += [
                c for c in status.get("conditions", ()) if c.get("reason") == "Unschedulable"
            ]
            reasons |= {
                f"{cause.get('reason')}: {cause.get('message', '')}".strip(": ") for cause in causes
            }
        news = "; ".join(sorted(reasons)[:3])
        if not is_any_running and any(reason.startswith(_HOPELESS) for reason in reasons):
            raise McflowError(f"the pods of image '{self.image}' cannot start. {news}")
        return news

    def _delete(self, name: str) -> None:
        kr8s = optional("kr8s", "kubernetes")
        with suppress(kr8s.NotFoundError):
            for cluster in kr8s.get("daskclusters", name, namespace=self.namespace):
                cluster.delete()

    @property
    def _labels(self) -> dict[str, str]:
        """The operator copies them to the pods."""
        return {"mcflow/sweeps": self.name}

    def job_script(self) -> str:
        items = [self.network_policy(), self.dask_cluster()]
        return json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent=2)

    def network_policy(self) -> dict[str, Any]:
        ours = {"matchLabels": self._labels}
        return {
            "apiVersion": "networking.k8s.io/v1",
            "kind": "NetworkPolicy",
            "metadata": {"name": f"{self.name}-sweeps", "namespace": self.namespace},
            "spec": {
                "podSelector": ours,
                "policyTypes": ["Ingress"],
                "ingress": [{"from": [{"podSelector": ours}]}],
            },
        }

    def dask_cluster(self) -> dict[str, Any]:
        """Each has a name of its own, so that no sweep joins or deletes another's."""
        name = f"{self.name}-{uuid.uuid4().hex[:8]}"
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
            "ports": [{"name": key, "containerPort": port} for key, port in ports.items()],
            "readinessProbe": {"httpGet": {"port": "http-dashboard", "path": "/health"}},
        }
        service = {
            "type": "ClusterIP",
            "selector": {"dask.org/cluster-name": name, "dask.org/component": "scheduler"},
            "ports": [{"name": key, "port": port} for key, port in ports.items()],
        }
        return {
            "apiVersion": "kubernetes.dask.org/v1",
            "kind": "DaskCluster",
            "metadata": {"name": name, "namespace": self.namespace, "labels": self._labels},
            "spec": {
                "idleTimeout": max(IDLE_SECONDS, round(self.wait)),
                "worker": {"replicas": self.workers, "spec": {"containers": [worker]}},
                "scheduler": {"spec": {"containers": [scheduler]}, "service": service},
            },
        }
