"""The same commands in this checkout and in the first release, from start to exit.

Both sides run the release's own study files. The London study needs the London set among the test
assets. There, this checkout also gets the progressive resizing that its own study file has.
"""

import json
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from io import BytesIO

from benchmarks.gamma_study import STORAGE
from benchmarks.harness import TINY, least_of, side_by_side, timed
from support import processes
from support.needs import ASSETS, ROOT

COMMIT = "85b574d"
RELEASED, LONDON, FRONTAL = (STORAGE / name for name in (COMMIT, "london", "frontal"))
FASTER = "embedding.early_scale=0.57"


def command(source, *arguments):
    path = {"PYTHONPATH": f"{source}/platform:{source}/trainables"}
    with tempfile.TemporaryDirectory() as folder:
        seconds, ended = timed(processes.posetune, *arguments, "--json", env=path, cwd=folder)
    return seconds, json.loads(ended.stdout)


def study(source, name, *overrides):
    seconds, results = command(source, "run", RELEASED / f"search_spaces/{name}.yaml", *overrides)
    models = results["test"]["models"]
    return {"seconds": seconds} | {name: own["mean"]["rank1"] for name, own in models.items()}


def views(source):
    seconds, made = command(source, "synthesize", FRONTAL, "views")
    return {"seconds": seconds, "views_a_second": made["faces"] / seconds}


def ratio(title, side, *arguments, own=()):
    print(f" {title}")
    sides = {"posetune": (ROOT, *arguments, *own), COMMIT: (RELEASED, *arguments)}
    now, then = side_by_side({name: partial(side, *each) for name, each in sides.items()}).values()
    return then["seconds"] / now["seconds"]


def prepare():
    """The release writes the tables, so that both sides can read them."""
    if not RELEASED.exists():
        packed = subprocess.check_output(["git", "archive", COMMIT], cwd=ROOT)
        with tarfile.open(fileobj=BytesIO(packed)) as files:
            files.extractall(RELEASED, filter="data")
    if not FRONTAL.exists():
        command(RELEASED, "render", FRONTAL, f"--people={4 if TINY else 160}")
    if not LONDON.exists() and (photos := ASSETS / "data/london").exists():
        detector = ASSETS / "models/yunet.onnx"
        command(RELEASED, "import", "london", photos, LONDON, "--detector", detector)


CASES = {
    "synthesize": lambda: ratio("synthesize", views),
    "demo": lambda: ratio("the demo", study, "demo"),
    "london": lambda: ratio("London", study, "reconstruction", f"data={LONDON}", own=[FASTER]),
}


def measure():
    prepare()
    studies = ["demo", *["london"] * LONDON.exists()]
    found = {name: {"study_vs_released": CASES[name]()} for name in studies}
    return {"synthesize": CASES["synthesize"]()} | least_of(found)


if __name__ == "__main__":
    prepare()
    print({name: round(CASES[name](), 2) for name in sys.argv[1:]})
