"""Packs what a release stores, for the tests that later versions still open it.

    python tests/released/make.py RELEASED_SOURCE

`format-1.tar.xz` came from commit 85b574d. All of its faces are rendered heads.
"""

import os
import shutil
import sys
import tarfile
from pathlib import Path
from unittest.mock import patch

HOME = Path("/tmp/format-1")
"""MLflow and the records keep this path, so it is one that says nothing of the machine."""

COMMON = """\
data: rendered
rendered: {people: 20, frontal_views: 2, turned_views: 4}
split: {test: 0.5, folds: 1, validation: 0.3}
embedding:
  {backbone: casia, width: 0.125, image_size: 24, epochs: 2, batch_size: 16, precision: float32}
reconstruction: {epochs: 2, gamma_self: {loguniform: [1e-5, 1]}}
"""
STUDIES = {
    "search": COMMON + "search: {trials: 4, random_trials: 2}\n",
    "ablation": COMMON
    + """\
search: {trials: 2}
ablation:
  seeds: 2
  baseline: plain
  variants: {plain: {reconstruction: none}, full: {}}
""",
    "poses": """\
data: rendered
rendered: {people: 20, grid_deg: 45, max_pitch_deg: 0}
split: {test: 0.5, folds: 2}
recogniser: {backbone: model.onnx}
poses: {probe_px: 8, tolerance: 0.3}
finetuning: {epochs: 2, learning_rate: 1e-2}
search: {trials: 5, max_poses: 3, random_trials: 3}
""",
}
KEPT_WHOLE = (
    "export",
    "test",
    "protocols",
    "inspection",
    "gallery-sets",
    "pose-export",
    "pose-test",
)


def store():
    import posetune
    from poseface.synthesis.views import CAPTURES
    from support.makers import linear_recogniser
    from support.without_ray import run_here

    linear_recogniser("model.onnx")
    for name, text in STUDIES.items():
        Path(f"{name}.yaml").write_text(f"name: {name}\n{text}")
        run_here(f"{name}.yaml", storage="runs")
    posetune.render("faces", people=6, grid_deg=45, max_pitch_deg=0)
    posetune.embed("faces", "model.onnx", "gallery.parquet", capture=CAPTURES[:1])
    posetune.embed("faces", "model.onnx", "probes.parquet", capture=CAPTURES[1:])


def pack(archive):
    """Without the weights, features and faces inside stages, which are most of the bytes."""
    for file in HOME.glob("runs/stages/*/*/**/*"):
        kind = file.relative_to(HOME).parts[2].rpartition("-")[0]
        if file.is_file() and kind not in KEPT_WHOLE and file.suffix != ".json":
            file.unlink()

    def anonymous(member):
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(archive, "w:xz", preset=9) as packed:
        for child in sorted(HOME.iterdir()):
            packed.add(child, child.name, filter=anonymous)


if __name__ == "__main__":
    archive, source = Path(__file__).resolve().with_name("format-1.tar.xz"), Path(sys.argv[1])
    sys.path[:0] = [str(source.resolve() / part) for part in ("platform", "trainables", "tests")]
    shutil.rmtree(HOME, ignore_errors=True)
    HOME.mkdir()
    os.chdir(HOME)
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with patch("socket.gethostname", return_value="host"):
        store()
    pack(archive)
