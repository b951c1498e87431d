"""What an adapted recogniser gains under cameras that it did not train on.

`python -m benchmarks.adaptation FACES ORIGINAL STUDY [OTHER_FACES]` scores the study's test people,
and everyone in the other table. With `PARTS=1`, it also trains short runs that each lack one part
of the method, and a plain script's recipe, on the study's development people.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context

import cv2
import numpy as np
import torch

import posetune
from benchmarks.gamma_study import stored
from poseface.data.selection import Selection, from_afar
from poseface.evaluation.lineup import line_up, strictest_captures
from poseface.evaluation.scores import score
from poseface.location import Location
from poseface.models.recogniser import open_recogniser
from poseface.training.worker import KEEP_MEMORY
from posetune.study.planning import plan_study

SIZE = (112, 112)
SHORT = {"epochs": 12}
PLAIN = {"gamma_identity": 0, "variety": 0, "depth": 1, "misalignment": 0, "learning_rate": 3e-3}
PARTS = {
    "the defaults, shortened": {},
    "no blend": {"blend": 1},
    "no identity loss": {"gamma_identity": 0},
    "no variety": {"variety": 0},
    "no blur, noise or JPEG": {"cheap_share": 0},
    "every layer": {"depth": 1},
    "a plain script": PLAIN
    | {"cheap_share": 0, "smallest_px": 13, "largest_px": 22, "blend": 0.75},
}


def cheap_camera(pixels):
    """Motion blur, 20 px, sensor noise and JPEG, enlarged bicubically. Training has other kinds."""
    random, seen = np.random.default_rng(0), []
    for image in pixels:
        small = cv2.resize(cv2.blur(image, (9, 3)), (20, 20), interpolation=cv2.INTER_AREA)
        noisy = np.uint8((small + random.normal(0, 6, (20, 20, 1))).clip(0, 255))
        file = cv2.imencode(".jpg", noisy[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 60])[1]
        decoded = cv2.imdecode(file, cv2.IMREAD_COLOR_RGB)
        seen.append(cv2.resize(decoded, SIZE, interpolation=cv2.INTER_CUBIC))
    return np.stack(seen)


CAMERAS = {
    "sharp": lambda pixels: pixels,
    "16 px": lambda pixels: from_afar(pixels, 16),
    "12 px": lambda pixels: from_afar(pixels, 12),
    "cheap camera": cheap_camera,
}


def compare(faces, people, models, most_probes=None, cameras=CAMERAS):
    selection = Selection([Location.of(faces)], people)
    lineup = line_up(selection.labels, strictest_captures(selection.labels))
    every = slice(None, None, len(lineup.probes) // most_probes if most_probes else 1)
    lineup = replace(lineup, probes=lineup.probes[every], bins=lineup.bins[every])
    gallery, probes = (selection.pixels(SIZE, rows) for rows in (lineup.gallery, lineup.probes))
    seen = {name: CAMERAS[name](probes) for name in cameras}
    print(f"{faces}, {len(probes)} probes: {', '.join(seen)}")
    scores = {}
    for name, model in models.items():
        enrolled = model(gallery)
        embeddings = (np.concatenate([enrolled, model(own)]) for own in seen.values())
        scores[name] = [score([lineup.compacted()], [own])["rank1"] for own in embeddings]
        print(f"  {name}: {', '.join(f'{rank1:.3f}' for rank1 in scores[name])}", flush=True)
    return scores


def trained(study_file, changes):
    """The exported model of a study with these settings, without its search."""
    torch.set_num_threads(1)
    written = ", ".join(f"{key}: {value}" for key, value in (SHORT | changes).items())
    arm = plan_study(study_file, [f"adaptation={{{written}}}"]).common
    export = arm.graph.export(arm.pipeline_at(arm.study.settings), "embedding")
    return stored(export, [export]) / "model.onnx"


if __name__ == "__main__":
    faces, original, folder, *others = sys.argv[1:]
    study, most_probes = posetune.load(folder), None
    files = {"original": Location.of(original), "adapted": Location.of(study.model)}
    if os.environ.get("PARTS"):
        os.environ |= KEEP_MEMORY
        with ProcessPoolExecutor(os.cpu_count(), get_context("spawn")) as pool:
            train, last = partial(trained, f"{folder}/study.yaml"), "no blend"
            names = sorted(PARTS, key=lambda name: name == last)  # It shares the first's training.
            files |= dict(zip(names, pool.map(train, map(PARTS.get, names)), strict=True))
        most_probes = 400
    models = {name: open_recogniser(file) for name, file in files.items()}
    compare(faces, study.results["test"]["people"], models)
    for other in others:
        compare(other, None, models, most_probes)
