"""What an adapted recogniser gains under cameras that it did not train on.

`python -m benchmarks.adaptation FACES ORIGINAL STUDY [OTHER_FACES]` scores the study's test people,
and everyone in the other table.
"""

import sys

import cv2
import numpy as np
import torch

import posetune
from poseface.data.selection import Selection, from_afar
from poseface.evaluation.lineup import line_up, strictest_captures
from poseface.evaluation.scores import score
from poseface.location import Location
from poseface.models.recogniser import open_recogniser

SIZE = (112, 112)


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


def compare(faces, people, models):
    selection = Selection([Location.of(faces)], people)
    lineup = line_up(selection.labels, strictest_captures(selection.labels))
    gallery, probes = (selection.pixels(SIZE, rows) for rows in (lineup.gallery, lineup.probes))
    enrolled, compact = [model(gallery) for model in models], lineup.compacted()
    for name, camera in CAMERAS.items():
        seen, found = camera(probes), []
        for model, own in zip(models, enrolled, strict=True):
            embeddings = torch.from_numpy(np.concatenate([own, model(seen)]))
            found.append(score([compact], [embeddings])["rank1"])
        print(
            f"{faces}, {len(probes)} probes, {name}: {found[0]:.3f} to {found[1]:.3f}", flush=True
        )


if __name__ == "__main__":
    faces, original, folder, *others = sys.argv[1:]
    study = posetune.load(folder)
    models = [open_recogniser(Location.of(file)) for file in (original, study.model)]
    compare(faces, study.results["test"]["people"], models)
    for other in others:
        compare(other, None, models)
