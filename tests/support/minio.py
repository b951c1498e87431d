"""A real S3 server on loopback, which a test can stop and start again."""

import secrets
import urllib.request
from contextlib import ExitStack

from support.needs import program
from support.processes import free_port, started, wait_until


class Minio(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder, self._address = folder, f"127.0.0.1:{free_port()}"
        self.secret = secrets.token_hex(16)
        self.client_variables = {
            "AWS_ACCESS_KEY_ID": "tester",
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_ENDPOINT_URL": f"http://{self._address}",
        }

    def start(self):
        command = [program("minio"), "server", self._folder, "--address", self._address, "--quiet"]
        login = {"MINIO_ROOT_USER": "tester", "MINIO_ROOT_PASSWORD": self.secret}
        settings = login | {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
        server = self.enter_context(started(command, settings))
        health = f"http://{self._address}/minio/health/cluster"
        wait_until(lambda: urllib.request.urlopen(health), server)
