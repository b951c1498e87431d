"""The CPU overlay's pods as processes, each on a machine of its own, beside an S3 server."""

import json
import sys
import sysconfig
import urllib.request
import venv
from contextlib import contextmanager
from pathlib import Path

import boto3

from support.kubernetes import container, pod_templates, render
from support.machines import network
from support.needs import program
from support.processes import BIN, wait_until

BUCKET = "faces"
S3_ENDPOINT = "http://s3:9000"
_HEAD = "posetune-head-svc"
_WORKERS = ["worker-1", "worker-2", "worker-3"]


@contextmanager
def deployed(api, folder):
    """Everything but Ray's workers. The Secrets and the ConfigMap are those in `api`."""
    image = _without_posetune(folder / "image")
    servers = Path(program("minio")).parents[1]
    software = [image, servers, sys.prefix, sys.base_prefix]
    with network(folder, ["s3", "postgres", "mlflow", _HEAD, *_WORKERS], software) as boot:
        path = f"{image}/bin:{servers}/bin:{Path(program('initdb')).parent}:/usr/bin:/bin"
        yield Deployment(api, boot, path)


class Deployment:
    def __init__(self, api, boot, path):
        self._api, self._boot, self._objects = api, boot, render("overlays/cpu")
        self._templates = pod_templates(self._objects)
        self._cluster = self._objects["RayCluster", "posetune"]["spec"]
        self._worker_names = iter(_WORKERS)
        self.image = {"PATH": path, "HOME": "/tmp", "LANG": "C.UTF-8"} | {
            "AWS_EC2_METADATA_DISABLED": "true",
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "ORT_DISABLE_TELEMETRY": "1",
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        token = api.data("secret", self._cluster["authOptions"]["secretName"])["auth_token"]
        self.ray_token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token}
        self.storage, self.database, self.mlflow, self.head = map(
            boot, ["s3", "postgres", "mlflow", _HEAD]
        )
        head = self._start_head()
        self._start_s3()
        self._start_postgres()
        self._start_mlflow()
        self._wait_for_probes("ray-head", self.head, head)

    def add_workers(self, count):
        """Each has one CPU, so that two Train workers cannot share a node."""
        (group,) = self._cluster["workerGroupSpecs"]
        options = group["rayStartParams"] | {"address": f"{_HEAD}:6379", "num-cpus": 1}
        machines = [self._boot(next(self._worker_names)) for _ in range(count)]
        nodes = [self._start_ray("ray-worker", machine, options) for machine in machines]
        for machine, node in zip(machines, nodes, strict=True):
            self._wait_for_probes("ray-worker", machine, node)
        return machines

    def variables(self, role):
        return self.image | self._api.variables(container(self._templates[role]))

    def stored(self, prefix=""):
        """The names of the bucket's objects."""
        with self.storage.visited():
            pages = self._s3.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=prefix)
            return [found["Key"] for page in pages for found in page.get("Contents", [])]

    def read(self, name):
        with self.storage.visited():
            return self._s3.get_object(Bucket=BUCKET, Key=name)["Body"].read()

    def ask_ray(self, path):
        login = {"Authorization": f"Bearer {self.ray_token['RAY_AUTH_TOKEN']}"}
        return json.loads(get(self.head, f"http://localhost:8265{path}", login))

    def dump_database(self):
        server = self.variables("postgres")
        login = {"PGUSER": server["POSTGRES_USER"], "PGPASSWORD": server["POSTGRES_PASSWORD"]}
        dump = ["pg_dump", "--host=postgres", server["POSTGRES_DB"]]
        return self.mlflow.run(dump, self.image | login).stdout

    def _start_s3(self):
        keys = self._api.data("secret", "s3")
        user, password = keys["AWS_ACCESS_KEY_ID"], keys["AWS_SECRET_ACCESS_KEY"]
        variables = self.image | {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
        variables |= {"MINIO_ROOT_USER": user, "MINIO_ROOT_PASSWORD": password}
        server = self.storage.start(["minio", "server", "data"], variables, "server.log")
        address = "http://localhost:9000"
        wait_until(lambda: get(self.storage, f"{address}/minio/health/cluster") == b"", server)
        self._s3 = boto3.client(
            "s3", endpoint_url=address, aws_access_key_id=user, aws_secret_access_key=password
        )
        with self.storage.visited():
            self._s3.create_bucket(Bucket=BUCKET)

    def _start_postgres(self):
        """As PostgreSQL's image does with the same variables."""
        variables, template = self.variables("postgres"), self._templates["postgres"]
        user, password = variables["POSTGRES_USER"], variables["POSTGRES_PASSWORD"]
        (self.database.disk / "password").write_text(password)
        # It refuses to run as root. Like this it still reads its programs, wherever they are.
        as_user = ["unshare", "--map-user=nobody"]
        setup = ["initdb", "data", "--no-sync", "--auth=scram-sha-256", "--pwfile=password"]
        self.database.run([*as_user, *setup, f"--username={user}"], variables)
        with (self.database.disk / "data/pg_hba.conf").open("a") as rules:
            rules.write("host all all all scram-sha-256\n")
        command = [*as_user, "postgres", "-D", "data", "-h", "*", "-k", "/tmp", "-F"]
        self.database.start(command, variables, "server.log")
        probe = container(template)["startupProbe"]["exec"]["command"]
        self.database.run(
            ["sh", "-c", 'until "$@"; do sleep 0.2; done', "probe", *probe], variables
        )
        create = ["createdb", "--host=localhost", f"--username={user}", variables["POSTGRES_DB"]]
        self.database.run(create, variables | {"PGPASSWORD": password})

    def _start_mlflow(self):
        variables, template = self.variables("mlflow"), self._templates["mlflow"]
        # A machine can have new files under /tmp alone, so the ConfigMap goes there.
        (volume,), (mount,) = template["spec"]["volumes"], container(template)["volumeMounts"]
        for name, text in self._objects["ConfigMap", volume["configMap"]["name"]]["data"].items():
            (self.mlflow.disk / name).write_text(text)
        variables = {k: v.replace(mount["mountPath"], "/tmp") for k, v in variables.items()}
        server = self.mlflow.start(self._api.command(container(template)), variables, "server.log")
        self._wait_for_probes("mlflow", self.mlflow, server)

    def _start_head(self):
        options = self._cluster["headGroupSpec"]["rayStartParams"]
        size = {"POSETUNE_AUTOSCALE": json.dumps({"nodes": 2, "cpus": 1, "gpus": 0})}
        return self._start_ray("ray-head", self.head, options, ["--head"], size)

    def _start_ray(self, role, machine, options, flags=(), variables=None):
        # As in the image. Without this file, Ray asks cloud metadata addresses where it is.
        (machine.disk / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        options = options | {"node-ip-address": machine.address}
        command = ["ray", "start", "--block", *flags, *(f"--{k}={v}" for k, v in options.items())]
        variables = self.variables(role) | self.ray_token | (variables or {})
        return machine.start(command, variables, "server.log")

    def _wait_for_probes(self, role, machine, process):
        for kind in ("startupProbe", "readinessProbe", "livenessProbe"):
            probe = container(self._templates[role])[kind]["httpGet"]
            url = f"http://{machine.address}:{probe['port']}{probe['path']}"
            wait_until(lambda url=url: get(machine, url), process)


def get(machine, url, headers=None):
    """Asked from this machine's network, and through no proxy."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    request = urllib.request.Request(url, headers=headers or {})
    with machine.visited(), opener.open(request, timeout=60) as answer:
        return answer.read()


def _without_posetune(folder):
    """A Python environment with every package of this one but posetune."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(name in package.name for name in ("posetune", "poseface", "__pycache__")):
            (packages / package.name).symlink_to(package)
    for name in ("ray", "mlflow"):
        script = folder / "bin" / name
        script.write_text(f"#!{folder}/bin/python\n{(BIN / name).read_text()}")
        script.chmod(0o755)
    return folder
