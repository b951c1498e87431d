"""The commands that need no Ray, from start to exit and as warm Python calls, at two sizes."""

import csv
import shutil
import tempfile
from contextlib import chdir, redirect_stderr
from functools import partial
from io import StringIO
from pathlib import Path

from PIL import Image

import posetune
from benchmarks.harness import REPEATS, TINY, spread, timed
from poseface.synthesis.portraits import render_faces
from poseface.synthesis.views import RenderSettings
from support import processes
from support.needs import ASSETS

PEOPLE = (16,) if TINY else (16, 160)
"""Of 16 faces each."""
MODEL = str(ASSETS / "models/mobilefacenet.onnx")


def calls(people):
    """Each command's arguments and options, which its function takes too. Some write `out`."""
    return {
        "render": (["out"], {"people": people}),
        "import": (["manifest", "photos/faces.csv", "out"], {"cropped": True}),
        "audit": (["faces"], {}),
        "synthesize": (["faces", "out"], {}),
        "init": (["faces", "out/study.yaml"], {}),
        "plan": (["reconstruction", "data=faces"], {}),
        "embed": (["faces"], {"model": MODEL, "out": "out/embeddings.parquet"}),
        "evaluate": (["faces"], {"model": MODEL}),
        "compare": ([MODEL, "copy.onnx"], {"faces": "faces"}),
        "poses": ([], {"gallery": "1.parquet", "probes": "2.parquet", "max_size": 3}),
    }


def write_inputs(people):
    posetune.render("faces", people=people)
    shutil.copy(MODEL, "copy.onnx")
    for capture in "12":
        posetune.embed("faces", MODEL, f"{capture}.parquet", capture=[capture])
    Path("photos").mkdir()
    with Path("photos/faces.csv").open("w") as file:
        (rows := csv.writer(file)).writerow(["path", "identity", "yaw_deg", "pitch_deg"])
        for number, face in enumerate(render_faces(RenderSettings(people=people))):
            Image.fromarray(face.image).save(f"photos/{number}.jpg", quality=95)
            rows.writerow([f"{number}.jpg", face.identity, face.yaw_deg, face.pitch_deg])


def seconds(work, prepare=lambda: None):
    def once():
        prepare()
        return timed(work)[0]

    return spread([once() for _ in range(REPEATS)])


def print_times(title, arguments, function, **options):
    command = seconds(partial(processes.posetune, *arguments), **options)
    print(f"  {title}: command {command}; function {seconds(function, **options)}")


def measure():
    print(f"  --help: seconds {seconds(partial(processes.posetune, '--help'))}")
    print_times("schema", ["schema"], posetune.schema)
    for people in PEOPLE:
        with tempfile.TemporaryDirectory() as folder, chdir(folder), redirect_stderr(StringIO()):
            write_inputs(people)
            for name, (arguments, options) in calls(people).items():
                flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
                flags = [flag.removesuffix("=True") for flag in flags]
                function = getattr(posetune, "import_faces" if name == "import" else name)
                print_times(
                    f"{name}, {16 * people} faces",
                    [name, *arguments, *flags],
                    partial(function, *arguments, **options),
                    prepare=partial(shutil.rmtree, "out", ignore_errors=True),
                )
    return {}
