"""`posetune.embed`, from a table of PNG crops to its file, beside ONNX Runtime alone.

The bare model has every core, and input that is decoded and scaled already. Its session is warm.
It runs at several batch sizes, and the quickest counts.
"""

import os
import tempfile
from functools import partial

import numpy as np

import posetune
from benchmarks.harness import TINY, side_by_side, timed
from poseface.data.embeddings import read_embeddings
from poseface.data.face import CROP_PX
from poseface.data.selection import Selection
from poseface.location import Location
from support.needs import ASSETS

MODEL = ASSETS / "models/mobilefacenet.onnx"
PEOPLE, BATCHES = (1, [4]) if TINY else (128, [1, 4, 16, 64])


def ours(folder):
    seconds, count = timed(posetune.embed, f"{folder}/faces", MODEL, f"{folder}/out.parquet")
    return {"seconds": seconds, "faces_a_second": count / seconds}


def bare(folder, batch):
    """It also checks the embeddings that `ours` wrote."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    session = onnxruntime.InferenceSession(MODEL)
    pixels = Selection([Location.of(f"{folder}/faces")]).pixels((CROP_PX, CROP_PX))
    images = pixels.transpose(0, 3, 1, 2).astype(np.float32, order="C") / 127.5 - 1
    name = session.get_inputs()[0].name
    feeds = [{name: each} for each in np.split(images, len(images) // batch)]
    session.run(None, feeds[0])
    seconds, outputs = timed(lambda: [session.run(None, feed)[0] for feed in feeds])
    written = read_embeddings(Location.of(f"{folder}/out.parquet"), mirrored=False)[1][0]
    np.testing.assert_allclose(written, np.concatenate(outputs), atol=1e-4)
    return {"seconds": seconds, "faces_a_second": len(images) / seconds}


def measure():
    """The share of the bare model's rate."""
    with tempfile.TemporaryDirectory() as folder:
        posetune.render(f"{folder}/faces", people=PEOPLE)
        sides = {f"bare, batch {batch}": partial(bare, folder, batch) for batch in BATCHES}
        found = side_by_side({"posetune": partial(ours, folder)} | sides)
    return {"embed": min(found[name]["seconds"] for name in sides) / found["posetune"]["seconds"]}
