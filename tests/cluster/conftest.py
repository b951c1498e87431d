import secrets

import pytest
import s3fs

from poseface.location import Location
from support.deployment import BUCKET, S3_ENDPOINT
from support.kubernetes import api_server
from support.minio import Minio


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    """An S3 server, with its address and keys in the environment."""
    with Minio(tmp_path_factory.mktemp("minio")) as server, pytest.MonkeyPatch.context() as patch:
        server.start()
        for name, value in server.client_variables.items():
            patch.setenv(name, value)
        s3fs.S3FileSystem(skip_instance_cache=True).mkdir("bucket")
        yield server


@pytest.fixture
def bucket(minio, tmp_path, monkeypatch):
    """An empty folder on S3, seen from a node that has fetched nothing."""
    monkeypatch.setenv("POSETUNE_CACHE", str(tmp_path / "node"))
    return Location.of(f"s3://bucket/{tmp_path.name}")


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """A Kubernetes API server, on which a user has created the secrets as the docs say."""
    with api_server(tmp_path_factory.mktemp("kubernetes")) as api:
        shell = {
            "BUCKET": BUCKET,
            "AWS_ENDPOINT_URL": S3_ENDPOINT,
            "AWS_ACCESS_KEY_ID": secrets.token_hex(10),
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(20),
        }
        api.follow_docs("create secret", shell)
        yield api
