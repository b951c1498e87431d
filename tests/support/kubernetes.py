"""A real Kubernetes API server, with no nodes behind it, and what a kubelet would read from it."""

import base64
import json
import os
import re
import secrets
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ruamel.yaml import YAML

from support.needs import ROOT, program
from support.processes import finish, free_port, started, wait_until

MANIFESTS = ROOT / "deploy/kubernetes"


def render(kustomization):
    """Its objects, by (kind, name)."""
    text = finish([program("kubectl"), "kustomize", MANIFESTS / kustomization]).stdout
    return {(o["kind"], o["metadata"]["name"]): o for o in YAML(typ="safe").load_all(text)}


def pod_templates(objects):
    """The pod templates anywhere in these objects, by the role in their labels."""
    if isinstance(objects, dict) and "containers" in objects.get("spec", {}):
        return {objects["metadata"]["labels"]["posetune/role"]: objects}
    parts = objects.values() if isinstance(objects, dict) else objects
    nested = (part for part in parts if isinstance(part, dict | list))
    return {role: found for part in nested for role, found in pod_templates(part).items()}


def container(template):
    (only,) = template["spec"]["containers"]
    return only


@dataclass(frozen=True)
class Api:
    config: Path
    process: subprocess.Popen

    @property
    def environment(self):
        return {"KUBECONFIG": str(self.config), "KUBECACHEDIR": str(self.config.parent / "cache")}

    def kubectl(self, *arguments, **options):
        return finish([program("kubectl"), *arguments], env=self.environment, **options)

    def wait_for(self, *arguments):
        """Repeat a kubectl command until it succeeds."""
        command, environment = [program("kubectl"), *arguments], os.environ | self.environment
        attempt = partial(subprocess.run, command, env=environment, capture_output=True)
        wait_until(lambda: attempt().returncode == 0, self.process)

    def follow_docs(self, containing, variables=None):
        """Run the block of commands in docs/kubernetes.md that holds these words."""
        blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/kubernetes.md").read_text(), re.S)
        (commands,) = [block for block in blocks if containing in block]
        # What follows the creation of objects waits for pods, which never come.
        commands = re.sub(r".* (--watch|--follow).*", "", commands)
        finish(["bash", "-euc", commands], env=self.environment | (variables or {}), cwd=ROOT)

    def data(self, kind, name):
        """What a Secret or a ConfigMap holds."""
        found = json.loads(self.kubectl("-n", "posetune", "get", kind, name, "-o", "json").stdout)
        if kind == "configmap":
            return found["data"]
        return {key: base64.b64decode(value).decode() for key, value in found["data"].items()}

    def variables(self, container):
        """A container's environment."""
        found = {}
        for source in container.get("envFrom", []):
            found |= self.data("secret", source["secretRef"]["name"])
        for variable in container.get("env", []):
            if "value" in variable:
                found[variable["name"]] = variable["value"]
            else:
                ((source, where),) = variable["valueFrom"].items()
                kind = {"secretKeyRef": "secret", "configMapKeyRef": "configmap"}[source]
                found[variable["name"]] = self.data(kind, where["name"])[where["key"]]
        return found

    def command(self, container):
        """A container's command line, with each `$(NAME)` filled in."""
        variables, words = self.variables(container), container["command"] + container["args"]
        return [re.sub(r"\$\((\w+)\)", lambda name: variables[name[1]], word) for word in words]


@contextmanager
def api_server(folder):
    token, port = secrets.token_hex(16), free_port()
    clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    (folder / "tokens.csv").write_text(f"{token},tester,1,system:masters\n")
    finish([program("openssl"), "genrsa", "-out", folder / "accounts.key", "2048"])
    address = f"https://127.0.0.1:{port}"
    server = {"server": address, "certificate-authority": "certificates/apiserver.crt"}
    config = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "config").write_text(json.dumps(config))
    etcd = [
        program("etcd"),
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls={peers}",
    ]
    kube = [
        program("kube-apiserver"),
        f"--etcd-servers={clients}",
        f"--secure-port={port}",
        f"--service-account-issuer={address}",
        "--advertise-address=127.0.0.1",
        "--authorization-mode=RBAC",
        "--bind-address=127.0.0.1",
        "--cert-dir=certificates",
        "--endpoint-reconciler-type=none",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--token-auth-file=tokens.csv",
    ]
    with (folder / "servers.log").open("w") as log:
        options = {"cwd": folder, "stdout": log, "stderr": subprocess.STDOUT}
        with started(etcd, **options), started(kube, **options) as process:
            api = Api(folder / "config", process)
            api.wait_for("get", "--raw", "/readyz")
            yield api
