"""The store on a real MinIO."""

import json
import pickle
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit

import pytest

from poseface.data.table import FaceTable
from poseface.errors import InputError
from poseface.location import Location
from posetune.errors import DamagedStageError, StudyError
from posetune.store import lease
from posetune.store.inputs import Inputs, share
from posetune.store.lease import sole_driver
from posetune.store.outputs import Outputs
from posetune.store.stages import StageRecord, StageStore
from posetune.study.stage import ByContent
from support.makers import noise_table, stand_in
from support.processes import finish, free_port, posetune

STAGE = stand_in("embedding", "trunk")


@pytest.fixture
def quick_leases(monkeypatch):
    monkeypatch.setattr(lease, "_RENEW_EVERY_S", 0.1)
    monkeypatch.setattr(lease, "_EXPIRES_AFTER_S", 3)


def test_a_brief_outage_is_ridden_out(minio, bucket):
    (bucket / "before").write_bytes(b"1")
    minio.close()
    (restart := threading.Timer(2, minio.start)).start()
    (bucket / "during").write_bytes(b"2")
    restart.join()
    assert bucket.sizes() == {"before": 1, "during": 1}


@pytest.mark.parametrize("name", ["run[1]", "run?", "run*"])
def test_a_name_that_looks_like_a_pattern_deletes_only_itself(bucket, name):
    for path in (f"{name}/a", f"{name}/b/c", "run1/a", "run1/b/c"):
        (bucket / path).write_bytes(b"1")
    (bucket / name / "a").delete()
    assert set(bucket.sizes()) == {f"{name}/b/c", "run1/a", "run1/b/c"}
    for _ in range(2):
        (bucket / name).delete()
    assert set(bucket.sizes()) == {"run1/a", "run1/b/c"}


def test_a_file_that_is_refused_is_not_taken_for_absent(minio, bucket, monkeypatch):
    (bucket / "file").write_bytes(b"1")
    with pytest.raises(FileNotFoundError):
        (bucket / "absent").open()
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    # Another spelling of the endpoint gets a client of its own, which reads the secret anew.
    with pytest.raises(PermissionError):
        Location(f"{bucket}/file", f"{bucket.endpoint}/").open()


def test_the_endpoint_travels_with_a_location_and_the_secret_does_not(minio, bucket):
    (bucket / "file").write_bytes(b"found")
    sent = pickle.dumps(bucket / "file")
    assert minio.secret.encode() not in sent
    # The proxy is a closed port of this machine: without the endpoint, nothing gets out.
    code = f"import pickle; print(pickle.loads({sent}).read_bytes())"
    elsewhere = {"HTTPS_PROXY": f"http://127.0.0.1:{free_port()}"}
    assert (
        "found"
        in finish(["env", "-uAWS_ENDPOINT_URL", sys.executable, "-c", code], env=elsewhere).stdout
    )


def test_an_endpoint_that_is_down_and_a_secret_in_a_url_are_refused(bucket, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(InputError, match="cannot be reached"):
        Location.of("s3://bucket/runs")
    with pytest.raises(InputError, match="must not hold credentials") as refusal:
        Location.of("s3://key:hun/ter2@bucket/runs")
    assert "ter2" not in str(refusal.value)


def test_of_racing_attempts_one_is_published_whole_and_a_node_fetches_it_once(bucket):
    store = StageStore(bucket)
    attempts = [store.begin(STAGE) for _ in range(4)]
    for out in attempts:
        (out / "weights").write_bytes(out.name.encode())
    assert not store.has(STAGE)

    def publish(out):
        store.publish(STAGE.key, StageRecord(title="", started=1, attempt=out.name))

    list(ThreadPoolExecutor(4).map(publish, attempts))
    (winner,) = [out for out in attempts if out.exists()]
    for _ in range(2):
        with Inputs(store) as inputs:
            assert (inputs.output(STAGE) / "weights").read_bytes() == winner.name.encode()
        winner.delete()


def test_a_damaged_object_is_never_used(bucket):
    store = StageStore(bucket)
    (out := store.begin(STAGE) / "weights").write_bytes(b"whole")
    attempt = out.url.split("/")[-2]
    store.publish(
        STAGE.key,
        StageRecord(title="", started=1, attempt=attempt, files={"weights": out.sha256()}),
    )
    out.write_bytes(b"who")
    with pytest.raises(DamagedStageError), Inputs(store) as inputs:
        inputs.output(STAGE)
    assert not store.has(STAGE)


def test_a_table_on_the_drivers_disk_reaches_other_nodes_and_a_changed_one_is_refused(
    bucket, folder
):
    table = noise_table(folder / "faces")
    digest = FaceTable(table).digest
    share([(table, digest)], bucket)
    table.delete()
    with Inputs(StageStore(bucket)) as inputs:
        assert FaceTable(inputs.resolve(ByContent(table, digest))).digest == digest
        with pytest.raises(StudyError, match="has changed since"):
            inputs.resolve(ByContent(noise_table(bucket / "faces"), "another digest"))


def test_of_several_drivers_one_runs_and_the_next_need_not_wait(bucket, quick_leases):
    refused = threading.Semaphore(0)

    def drive(_):
        try:
            with sole_driver(bucket):
                return all(refused.acquire(timeout=20) for _ in range(3))
        except InputError:
            refused.release()

    assert sorted(ThreadPoolExecutor(4).map(drive, range(4)), key=bool) == [None, None, None, True]
    assert (bucket / "leases").children()[-1].read_bytes() == b"released"


def test_a_dead_drivers_lease_is_taken_over(bucket, quick_leases):
    (bucket / "leases/000000").write_bytes(b"never renewed")
    with sole_driver(bucket):
        assert [each.name for each in (bucket / "leases").children()] == ["000000", "000001"]


def test_a_driver_that_was_taken_for_dead_stops(bucket, quick_leases):
    takeover = threading.Timer(1, (bucket / "leases/000001").write_bytes, [b"another"])
    takeover.start()
    with pytest.raises(StudyError, match="taken over"), sole_driver(bucket):
        time.sleep(60)


def test_a_studys_files_are_checked_on_s3(bucket):
    Outputs(bucket).write("basis", {"figures/a.svg": b"a"})
    assert (Outputs(bucket).basis, Outputs(bucket).lost()) == ("basis", {})
    (bucket / "figures/a.svg").write_bytes(b"b")
    assert list(Outputs(bucket).lost()) == ["figures/a.svg"]


@contextmanager
def proxy(minio, change_status=lambda status: status, change_reply=lambda reply: reply):
    """An S3 endpoint in front of MinIO. Each connection carries one request."""
    target = urlsplit(minio.client_variables["AWS_ENDPOINT_URL"])

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"  # Or a client would wait for ever to be told to continue.

        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with closing(HTTPConnection(target.hostname, target.port)) as server:
                server.request(self.command, self.path, body, dict(self.headers))
                reply = server.getresponse()
                content = reply.read()
            self.send_response_only(status := change_status(reply.status))
            headers = reply.getheaders()
            if status != reply.status:
                headers, content = [("Content-Length", "0"), ("ETag", '"0"')], b""
            for name, value in headers:
                self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(change_reply(content))

        do_GET = do_HEAD = do_PUT = do_DELETE = forward  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_large_read_whose_body_breaks_is_tried_again(minio, bucket):
    (bucket / "large").write_bytes(content := bytes(range(256)) * 20_000)
    breaks = [True]

    def once_cut_short(reply):
        return reply[:1000] if len(reply) > 500_000 and breaks and breaks.pop() else reply

    with proxy(minio, change_reply=once_cut_short) as endpoint:
        assert Location(f"{bucket}/large", endpoint).read_bytes() == content
    assert not breaks


def test_a_server_that_ignores_conditional_writes_is_found_out_at_the_start(minio, bucket):
    with (
        proxy(minio, lambda status: 200 if status == 412 else status) as endpoint,
        pytest.raises(InputError, match="ignores conditional writes"),
        sole_driver(Location(f"{bucket}/study", endpoint)),
    ):
        pass


def test_check_tries_the_storage_and_says_that_nothing_would_be_tracked(bucket):
    printed = posetune("check", "--storage", bucket, "--json", expect=1).stdout
    found = {each["check"].rpartition(": ")[2]: each for each in json.loads(printed)}
    assert "MLFLOW_TRACKING_URI" in found.pop("MLflow")["fix"]
    assert {name for name, each in found.items() if each["ok"]} >= {"storage", "versions"}
    assert all(each["ok"] for each in found.values())
    assert not bucket.children()
