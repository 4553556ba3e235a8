"""No Kubernetes runs here: the manifests meet their schemas and the operator's own code, and a
stand-in plays the API."""

import json
import threading
from importlib.metadata import distribution
from types import SimpleNamespace

import pytest

from mcflow import McflowError
from mcflow.clusters import deployment, kubernetes
from tests.helpers import ROOT

pytestmark = pytest.mark.cluster


@pytest.fixture
def where():
    return deployment(cluster=ROOT / "cluster/kubernetes.toml")


def test_the_manifests_fit_their_schemas(where):
    import jsonschema
    import kubernetes_validate
    import yaml

    policy, cluster = json.loads(where.job_script())["items"]
    kubernetes_validate.validate(policy, kubernetes_validate.utils.latest_version(), strict=True)
    path = "dask_kubernetes/operator/deployment/helm/dask-kubernetes-operator/crds/daskcluster.yaml"
    definition = yaml.safe_load(distribution("dask-kubernetes").locate_file(path).read_text())
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    jsonschema.Draft4Validator(schema).validate(cluster)
    assert cluster["spec"].keys() <= schema["properties"]["spec"]["properties"].keys()
    cluster["spec"]["worker"]["replicas"] = "many"
    assert not jsonschema.Draft4Validator(schema).is_valid(cluster)


def test_each_sweep_has_its_own_cluster_and_the_policy_covers_its_pods(where):
    from dask_kubernetes.operator.controller import controller
    from dask_kubernetes.operator.validation import validate_cluster_name

    cluster, other = where.dask_cluster(), where.dask_cluster()
    validate_cluster_name(name := cluster["metadata"]["name"])
    assert name != other["metadata"]["name"]
    labels, spec = controller._get_labels(SimpleNamespace(**cluster["metadata"])), cluster["spec"]
    scheduler = controller.build_scheduler_deployment_spec(
        name, spec["scheduler"]["spec"], {}, labels
    )
    worker = controller.build_worker_deployment_spec(
        name, "default", name, "1", spec["worker"]["spec"], {}, labels
    )
    wanted = where.network_policy()["spec"]["podSelector"]["matchLabels"]
    pods = [one["spec"]["template"]["metadata"]["labels"] for one in (scheduler, worker)]
    assert all(wanted.items() <= pod.items() for pod in pods)
    assert spec["scheduler"]["service"]["selector"].items() <= pods[0].items()


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (
            {"containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]},
            "cannot start. ImagePull",
        ),
        (
            {"conditions": [{"reason": "Unschedulable", "message": "no cpu"}]},
            "in 0.3 s. Unschedulable: no cpu",
        ),
    ],
)
def test_a_scheduler_that_never_starts_is_explained_and_deleted(status, message, monkeypatch):
    import kr8s
    import kr8s.objects
    from dask_kubernetes import operator

    asked, deleted, released = [], [], threading.Event()

    def get(kind, *names, **_):
        if kind == "pods":
            return [SimpleNamespace(raw={"metadata": {"labels": {}}, "status": status})]
        return [SimpleNamespace(delete=lambda: deleted.extend(names))]

    monkeypatch.setattr(kr8s, "get", get)
    monkeypatch.setattr(
        kr8s.objects, "NetworkPolicy", lambda _: SimpleNamespace(exists=lambda: True)
    )
    monkeypatch.setattr(
        operator, "KubeCluster", lambda **keys: asked.append(keys) or released.wait()
    )
    monkeypatch.setattr(kubernetes, "LOOKING_SECONDS", 0.1)
    with (
        pytest.raises(McflowError, match=message),
        kubernetes.Kubernetes(image="x", wait=0.3).connect(),
    ):
        pass
    released.set()
    assert asked[0]["create_mode"].name == "CREATE_ONLY"
    assert deleted == [asked[0]["custom_cluster_spec"]["metadata"]["name"]]
