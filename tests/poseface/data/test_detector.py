from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from poseface.data.detector import Detector
from poseface.data.table import FaceTable
from poseface.errors import InputError
from support.photos import plant
from support.processes import posetune

YUNET = "/opencv/face_detection_yunet/resolve/main/face_detection_yunet_2023mar.onnx"


@pytest.fixture
def hub(assets, tmp_path):
    """The variables that lead to a stand-in for Hugging Face, which holds YuNet alone."""
    weights = (assets / "models/yunet.onnx").read_bytes()

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200 if self.path == YUNET else 404)
            for header in (("X-Repo-Commit", "0" * 40), ("ETag", '"1"')):
                self.send_header(*header)
            self.send_header("Content-Length", str(len(weights)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(weights)

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        Thread(target=server.serve_forever).start()
        yield {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "hub"),
            "HF_HUB_ETAG_TIMEOUT": "10",
            "NO_PROXY": "127.0.0.1",
        }
        server.shutdown()


def test_a_detector_is_fetched_by_its_hub_name(hub, folder):
    command = ["import", "folders", plant(folder / "in", ["a/1.png"]), folder / "out", "--detector"]
    errors = posetune(*command, "hf://some/other/file.onnx", env=hub, expect=2).stderr
    assert "hf://some/other/file.onnx cannot be fetched" in errors
    posetune(*command, "yunet", env=hub)
    assert FaceTable(folder / "out").labels["detector_missed"].null_count == 0


def test_a_file_that_is_absent_or_no_detector_is_named(folder):
    with pytest.raises(InputError, match="does not exist"):
        Detector(folder / "yunet.onnx")
    (folder / "yunet.onnx").write_bytes(b"junk")
    with pytest.raises(InputError, match="not a YuNet"):
        Detector(folder / "yunet.onnx")
