"""Hashes the files and the code that studies name, each once."""

import hashlib
from collections.abc import Sequence
from typing import Any

from poseface.errors import InputError
from poseface.location import Location
from poseface.models.recogniser import model_file, model_hash
from poseface.models.settings import BackboneSettings
from poseface.plugins import is_plugin, look_in_working_folder
from poseface.synthesis.settings import PROCEDURAL
from posetune.study.code import plugin_hash
from posetune.study.schema import BaseStudy, named
from posetune.study.stage import code_hashes

Studies = Sequence[BaseStudy[Any]]


def pin_files(studies: Studies) -> dict[str, tuple[Location, str]]:
    """The place and the hash of each file or folder that the settings may name."""
    places = {}
    for name in named(studies, "embedding.backbone", "recogniser.backbone"):
        if BackboneSettings(backbone=name).is_file:
            places[name] = file = model_file(name)
            if not file.is_file():
                raise InputError(f"The model {file} does not exist.")
    for key in ("synthesis.shape_model", "synthesis.regressor"):
        for name in set(named(studies, key)) - {PROCEDURAL, None}:
            if not (place := Location.of(name)).exists():
                raise InputError(f"{key} is {place}, which does not exist.")
            # Of ICT-FaceKit's repository, only this folder counts.
            inner = place / "FaceXModel"
            places[name] = inner if not place.is_file() and inner.exists() else place
    return {name: (place, content_hash(place)) for name, place in places.items()}


def content_hash(place: Location) -> str:
    """Of a file, or of all the files in a folder."""
    if place.is_file():
        return model_hash(place)
    files = [(name, (place / name).sha256()) for name in sorted(place.sizes())]
    return hashlib.sha256(repr(files).encode()).hexdigest()


def pin_code(studies: Studies) -> dict[str, str]:
    """The hash of each kind of stage, and of each `module:name` that the settings may name."""
    keys = ("embedding.backbone", "recogniser.backbone", "embedding.loss", "reconstruction.loss")
    metrics = [name for names in named(studies, "protocol.metrics") for name in names]
    if plugins := list(filter(is_plugin, [*named(studies, *keys), *metrics])):
        look_in_working_folder()
    return code_hashes() | {name: plugin_hash(name) for name in plugins}
