"""Times import, audit and one epoch as the faces grow, and watches their private memory.

Run it with `make scale`, on Linux. Each step is a process of its own, and its start is included.
The photos are patterns, not faces: 128 px JPEG files, in a manifest with angles and 68 landmarks.
"""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from poseface.data.alignment import TEMPLATE
from poseface.location import Location
from support.photos import encoded, picture
from support.processes import POSETUNE, started

SIZES = (50_000, 160_000, 500_000)
PEOPLE = 10_000


def make_photos(folder, count):
    random = np.random.default_rng(0)
    points = random.uniform(20, 90, (68, 2))
    points[36:42], points[42:48], points[[30, 48, 54]] = *TEMPLATE[:2], TEMPLATE[2:]
    with (folder / "manifest.csv").open("w") as manifest:
        print("path,identity,yaw_deg,pitch_deg,landmarks", file=manifest)
        for number in range(count):
            person, place = divmod(number, count // PEOPLE)
            (folder / str(person)).mkdir(exist_ok=True)
            path = f"{person}/{place}.jpg"
            (folder / path).write_bytes(encoded(picture(number, 128), "JPEG"))
            yaw_deg = random.integers(-90, 91) if place else 0
            marks = " ".join(
                map(str, (points + random.normal(8, 1, (68, 2))).round(1).ravel().tolist())
            )
            print(path, person, yaw_deg, 0, marks, sep=",", file=manifest)


def measure(command):
    """Seconds, and the most gigabytes that were neither mapped from a file nor shared."""
    start, most_kb = time.monotonic(), 0
    with tempfile.TemporaryFile("w+") as log:
        with started(command, stdout=log, stderr=subprocess.STDOUT) as process:
            while process.poll() is None:
                with suppress(OSError, TypeError):
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    most_kb = max(most_kb, int(re.search(r"RssAnon:\s*(\d+)", status)[1]))
                time.sleep(0.02)
        log.seek(0)
        assert process.returncode == 0, log.read()
    return time.monotonic() - start, most_kb * 1024 / 1e9


def train_one_epoch(table):
    from support.stages import embed

    faces = Location.of(table)
    embed(faces.parent / "weights", faces, people=None, epochs=1, batch_size=256)


def main(sizes):
    for count in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            make_photos(folder := Path(scratch), count)
            table = folder / "table"
            steps = {
                "import": [*POSETUNE, "import", "manifest", folder / "manifest.csv", table],
                "audit": [*POSETUNE, "audit", table],
                "plan": [*POSETUNE, "plan", "demo", f"data={table}", "--storage", folder / "runs"],
                "epoch": [sys.executable, __file__, "epoch", table],
            }
            for name, command in steps.items():
                seconds, gigabytes = measure(command)
                print(
                    f"{count:>7} faces  {name:6} {seconds:6.1f} s  "
                    f"{1e3 * seconds / count:5.2f} ms a face  {gigabytes:4.2f} GB",
                    flush=True,
                )


if __name__ == "__main__":
    if sys.argv[1:2] == ["epoch"]:
        train_one_epoch(sys.argv[2])
    else:
        main(list(map(int, sys.argv[1:])) or SIZES)
