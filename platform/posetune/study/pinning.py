"""Hashes the files that studies name, each once, so that a file counts by what it holds."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from poseface.errors import InputError
from poseface.location import Location
from poseface.models.recogniser import OnnxRecogniser, model_file, model_hash
from poseface.models.settings import PUBLISHED, BackboneSettings
from poseface.settings import Settings
from poseface.synthesis.settings import PROCEDURAL
from posetune.study.conventions import Conventions, stated_of
from posetune.study.space import show
from posetune.study.stage import ByContent
from posetune.study.study import Study, backbones_of, named


@dataclass(frozen=True)
class Pins:
    files: dict[str, tuple[Location, str]] = field(default_factory=dict)
    """For each file or folder that a setting names, its place and its hash."""
    published: dict[str, str | None] = field(default_factory=dict)
    """For each pretrained timm model, its weights' name in `files`. `None` if not yet fetched."""
    sides: dict[str, int] = field(default_factory=dict)
    """For each ONNX recogniser that trains, the height of its input."""
    conventions: Conventions = field(default_factory=dict)

    def with_(self, conventions: Conventions) -> Pins:
        return replace(self, conventions=conventions)

    def applied_to(self, settings: Settings) -> Any:
        if isinstance(settings, BackboneSettings):
            settings = settings.with_(**dict(self.conventions.get(stated_of(settings), {})))
            if settings.trainable and settings.backbone in self.sides:
                settings = settings.with_(image_size=self.sides[settings.backbone])
            if _is_published(settings):
                settings = settings.with_(weights=self.published[settings.backbone] or PUBLISHED)
        own = {k: self.files[v] for k, v in settings if isinstance(v, str) and v in self.files}
        if not own:
            return settings
        return ByContent(
            settings.with_(**{key: str(place) for key, (place, _) in own.items()}),
            settings.with_(**{key: digest for key, (_, digest) in own.items()}),
        )

    def shown(self, value: object) -> str:
        """With each file's hash in place of its name, alone or in a list, so that it can move."""
        text = show(value)
        for name, (_, digest) in self.files.items():
            whole_name = rf"(?<![^\[ =]){re.escape(name)}(?![^\],])"
            text = re.sub(whole_name, f"sha256 {digest[:16]}", text)
        return text


def pin(studies: Sequence[Study[Any]], fetch: bool) -> Pins:
    """Pretrained weights that this machine lacks are fetched only if `fetch` is set."""
    places, published = {}, dict[str, str | None]()
    for own in backbones_of(studies):
        if _is_published(own):
            from poseface.models.hub import published_weights

            published[own.backbone] = published_weights(own.backbone, fetch)
        elif own.is_pretrained:
            name = own.backbone if own.is_file else own.weights
            places[name] = _existing(name)
    places |= {file: Location.of(file) for file in published.values() if file}
    for key in ("synthesis.shape_model", "synthesis.regressor"):
        for name in set(named(studies, key)) - {PROCEDURAL, None}:
            if not (place := Location.of(name)).exists():
                raise InputError(f"{key} is {place}, which does not exist.")
            # Of ICT-FaceKit's repository, only this folder counts.
            inner = place / "FaceXModel"
            places[name] = inner if not place.is_file() and inner.exists() else place
    files = {name: (place, content_hash(place)) for name, place in places.items()}
    converted = (own for own in backbones_of(studies) if own.is_onnx and own.trainable)
    sides = {own.backbone: OnnxRecogniser(places[own.backbone]).size(own)[0] for own in converted}
    return Pins(files, published, sides)


def _existing(name: str) -> Location:
    if not (file := model_file(name)).is_file():
        raise InputError(f"The model {file} does not exist.")
    return file


def content_hash(place: Location) -> str:
    """Of a file, or of all the files in a folder."""
    if place.is_file():
        return model_hash(place)
    files = [(name, (place / name).sha256()) for name in sorted(place.sizes())]
    return hashlib.sha256(repr(files).encode()).hexdigest()


def _is_published(settings: BackboneSettings) -> bool:
    return settings.is_timm and settings.pretrained and settings.weights == PUBLISHED
