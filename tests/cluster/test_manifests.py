"""The rendered manifests on a real API server, and what a dry run cannot see."""

import json
import re
from copy import deepcopy
from itertools import product

import pytest
from ray.autoscaler._private.kuberay.autoscaling_config import (
    _derive_autoscaling_config_from_ray_cr as as_the_autoscaler_reads,
)

from posetune.study.sizing import Needs
from support.kubernetes import container, pod_templates, render
from support.needs import ROOT

PINNED = dict(re.findall(r"(.+)==(.+)", (ROOT / "constraints.txt").read_text()))


@pytest.fixture(scope="module")
def kuberay(api, assets):
    files = [
        f"--filename={assets}/kuberay/ray.io_{kind}.yaml" for kind in ("rayclusters", "rayjobs")
    ]
    api.kubectl("apply", "--server-side", *files)
    api.wait_for("get", "rayclusters,rayjobs")
    # A cluster's controllers make this account, and there are none here.
    api.kubectl("-n", "posetune", "create", "serviceaccount", "default")
    api.kubectl("apply", "--kustomize", ROOT / "deploy/kubernetes/overlays/gpu")
    api.follow_docs("create configmap study")
    return api


@pytest.fixture(scope="module", params=["cpu", "gpu"])
def hardware(request):
    return request.param


@pytest.fixture(scope="module")
def overlay(hardware):
    return render(f"overlays/{hardware}")


@pytest.fixture(scope="module")
def job(hardware):
    return render(f"jobs/{hardware}")


@pytest.fixture(scope="module")
def templates(overlay, job):
    """The job's head and workers stand in for the overlay's, of which they are copies."""
    found = pod_templates(overlay) | pod_templates(job)
    assert set(found) == {"ray-head", "ray-worker", "submitter", "mlflow", "postgres"}
    return found


@pytest.fixture
def dry_run(kuberay, tmp_path):
    def dry_run(objects, expect=0):
        file = tmp_path / "objects.json"
        file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)}))
        options = ["--dry-run=server", "--validate=strict", "--warnings-as-errors"]
        return kuberay.kubectl("apply", *options, "--filename", file, expect=expect)

    return dry_run


def as_pod(template):
    about = template["metadata"] | {"namespace": "posetune"}
    about["name"] = about["labels"]["posetune/role"]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": about,
        "spec": deepcopy(template["spec"]),
    }


def gibibytes(quantity):
    return int(quantity[:-2]) / {"Gi": 1, "Mi": 1024}[quantity[-2:]]


def test_the_server_accepts_every_object(dry_run, overlay, job):
    accepted = dry_run([*overlay.values(), *job.values()]).stdout.splitlines()
    assert len(accepted) == len(overlay) + 1


def test_the_server_admits_every_template_as_a_restricted_pod(dry_run, templates):
    """KubeRay's definitions know a pod's fields, but none of the rules between them."""
    pods = {role: as_pod(template) for role, template in templates.items()}
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "data-postgres-0"}}
    pods["postgres"]["spec"]["volumes"].append(claim)
    assert len(dry_run(pods.values()).stdout.splitlines()) == len(pods)


def test_those_dry_runs_can_fail(dry_run, job, templates):
    misspelt = deepcopy(job["RayJob", "study"])
    misspelt["spec"]["rayClusterSpec"]["workerGroupSpecs"][0]["maxReplica"] = 1
    assert "maxReplica" in dry_run([misspelt], expect=1).stderr
    root, empty = as_pod(templates["ray-worker"]), as_pod(templates["ray-head"])
    root["spec"]["securityContext"]["runAsUser"] = 0
    del container(empty)["image"]
    errors = dry_run([root, empty], expect=1).stderr
    assert "violates PodSecurity" in errors
    assert "image: Required value" in errors


def test_the_docs_create_all_that_the_pods_read(kuberay, overlay, templates):
    for template in templates.values():
        assert all(kuberay.variables(container(template)).values())
        for volume in template["spec"].get("volumes", []):
            assert "configMap" not in volume or kuberay.data(
                "configmap", volume["configMap"]["name"]
            )
    auth = overlay["RayCluster", "posetune"]["spec"]["authOptions"]
    assert auth["mode"] == "token"
    assert kuberay.data("secret", auth["secretName"])["auth_token"]


def test_the_manifests_hold_no_credential(overlay, job, templates):
    assert "Secret" not in {kind for kind, _ in overlay}
    assert not re.search(
        r"://[^/\s]*:[^/\s]*@|password *=", json.dumps([*overlay.values(), *job.values()])
    )
    for template in templates.values():
        for variable in container(template).get("env", []):
            if re.search("PASSWORD|SECRET|TOKEN|KEY", variable["name"]):
                assert not variable["valueFrom"]["secretKeyRef"].get("optional")


def test_nothing_is_exposed(overlay, templates):
    assert not {kind for kind, _ in overlay} & {"Ingress", "Gateway", "HTTPRoute"}
    head = overlay["RayCluster", "posetune"]["spec"]["headGroupSpec"]
    assert head["serviceType"] == "ClusterIP"
    assert not head.get("enableIngress")
    for name in [name for kind, name in overlay if kind == "Service"]:
        service = overlay["Service", name]["spec"]
        assert set(service) <= {"clusterIP", "ports", "selector"}
        assert service["selector"] == templates[name]["metadata"]["labels"]
        served = [port["containerPort"] for port in container(templates[name])["ports"]]
        assert [port["port"] for port in service["ports"]] == served


def test_the_policies_allow_only_what_a_study_needs(overlay, templates):
    policies = [o["spec"] for (kind, _), o in overlay.items() if kind == "NetworkPolicy"]
    operator = {"app.kubernetes.io/name": "kuberay-operator"}
    pods = {role: ("posetune", t["metadata"]["labels"]) for role, t in templates.items()} | {
        "operator": ("kuberay-system", operator),
        "a pod beside the operator": ("kuberay-system", {}),
        "an operator elsewhere": ("default", operator),
        "a head elsewhere": ("default", templates["ray-head"]["metadata"]["labels"]),
        "an unlabelled pod": ("posetune", {}),
    }

    def selects(selector, labels):
        rules = selector.get("matchExpressions", [])
        assert all(rule["operator"] == "In" for rule in rules)
        return selector.get("matchLabels", {}).items() <= labels.items() and all(
            labels.get(rule["key"]) in rule["values"] for rule in rules
        )

    def admits(rule, source, port):
        namespace, labels = pods[source]
        own = {"matchLabels": {"kubernetes.io/metadata.name": "posetune"}}
        return {"port": port} in rule.get("ports", [{"port": port}]) and any(
            selects(peer.get("namespaceSelector", own), {"kubernetes.io/metadata.name": namespace})
            and selects(peer.get("podSelector", {}), labels)
            for peer in rule["from"]
        )

    def reaches(source, target, port):
        guards = [policy for policy in policies if selects(policy["podSelector"], pods[target][1])]
        rules = [rule for policy in guards for rule in policy.get("ingress", [])]
        return not guards or any(admits(rule, source, port) for rule in rules)

    nodes, ports = ["ray-head", "ray-worker"], [5000, 5432, 6379, 8265, 40000]
    assert {path for path in product(pods, templates, ports) if reaches(*path)} == {
        *product(nodes, nodes, ports),
        ("submitter", "ray-head", 8265),
        ("operator", "ray-head", 8265),
        ("ray-head", "mlflow", 5000),
        ("mlflow", "postgres", 5432),
    }


def test_every_pod_is_bounded_and_every_server_probed(templates):
    for role, template in templates.items():
        resources = container(template)["resources"]
        assert {"cpu", "memory"} <= resources["requests"].keys() == resources["limits"].keys()
        assert resources["requests"]["memory"] == resources["limits"]["memory"]
        if role != "submitter":
            assert {"startupProbe", "readinessProbe", "livenessProbe"} <= container(template).keys()


@pytest.mark.parametrize("role", ["ray-head", "ray-worker"])
def test_ray_has_shared_memory_and_scratch_space(kuberay, job, templates, role):
    ray, cluster = container(templates[role]), job["RayJob", "study"]["spec"]["rayClusterSpec"]
    volumes = {volume["name"]: volume for volume in templates[role]["spec"]["volumes"]}
    mounted = {mount["mountPath"]: volumes[mount["name"]] for mount in ray["volumeMounts"]}
    group = cluster["headGroupSpec"] if role == "ray-head" else cluster["workerGroupSpecs"][0]
    shared = mounted["/dev/shm"]["emptyDir"]
    assert shared["medium"] == "Memory"
    store = int(group["rayStartParams"]["object-store-memory"]) / 2**30
    assert store < gibibytes(shared["sizeLimit"]) < gibibytes(ray["resources"]["limits"]["memory"])
    assert kuberay.variables(ray)["POSETUNE_CACHE"].startswith("/tmp/")
    assert mounted["/tmp"]["emptyDir"] == {}
    assert "ephemeral-storage" in ray["resources"]["requests"]


def test_a_study_is_told_how_far_the_autoscaler_can_go(kuberay, hardware, overlay):
    cluster, head = overlay["RayCluster", "posetune"], container(pod_templates(overlay)["ray-head"])
    assert cluster["spec"]["enableInTreeAutoscaling"]
    groups = as_the_autoscaler_reads(cluster)["available_node_types"]
    workers, offer = groups["workers"], groups["workers"]["resources"]
    told = json.loads(kuberay.variables(head)["POSETUNE_AUTOSCALE"])
    limits = container(pod_templates(overlay)["ray-worker"])["resources"]["limits"]
    assert told.pop("memory_gb") == gibibytes(limits["memory"])
    assert told.pop("disk_gb") == gibibytes(limits["ephemeral-storage"])
    assert bool(told.pop("gpu_memory_gb", 0)) == (hardware == "gpu")
    assert told == {
        "nodes": workers["max_workers"],
        "cpus": offer["CPU"],
        "gpus": offer.get("GPU", 0),
    }
    assert 0 == workers["min_workers"] < workers["max_workers"]
    assert bool(told["gpus"]) == (hardware == "gpu")
    assert groups["headgroup"]["resources"]["CPU"] == 0
    train_runs = told["nodes"] * (told["gpus"] or told["cpus"])
    assert gibibytes(head["resources"]["limits"]["memory"]) >= 6 + Needs.RUN * train_runs


def test_the_pods_agree_with_the_dockerfile(hardware, overlay, templates):
    dockerfile, target = (ROOT / "deploy/Dockerfile").read_text(), {"gpu": "cuda", "cpu": "cpu"}
    stage = dockerfile.partition(f" AS {target[hardware]}\n")[2].partition("\nFROM ")[0]
    for role in templates.keys() - {"postgres"}:
        assert container(templates[role])["image"].endswith(f"posetune:{target[hardware]}")
        user = templates[role]["spec"]["securityContext"]
        assert stage.strip().endswith(f"USER {user['runAsUser']}:{user['runAsGroup']}")
    assert overlay["RayCluster", "posetune"]["spec"]["rayVersion"] == PINNED["ray"]


def test_the_job_retries_and_cleans_up_a_copy_of_the_cluster(kuberay, overlay, job):
    assert list(job) == [("RayJob", "study")]
    spec = deepcopy(job["RayJob", "study"]["spec"])
    assert spec["backoffLimit"] > 0
    assert spec["activeDeadlineSeconds"] > 0
    assert spec["shutdownAfterJobFinishes"]
    # KubeRay refuses retries on a cluster that the job does not own.
    assert "clusterSelector" not in spec
    head = spec["rayClusterSpec"]["headGroupSpec"]["template"]
    volume, mount = head["spec"]["volumes"].pop(), container(head)["volumeMounts"].pop()
    assert spec["rayClusterSpec"] == overlay["RayCluster", "posetune"]["spec"]
    (file,) = kuberay.data("configmap", volume["configMap"]["name"])
    assert spec["entrypoint"] == f"python -m posetune run {mount['mountPath']}/{file}"
