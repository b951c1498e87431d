"""Opens the tables and the recognisers that a study names, and hashes what they hold."""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from poseface.data.columns import LABELS
from poseface.data.table import FaceTable, is_synthetic
from poseface.errors import InputError
from poseface.location import Location
from poseface.models.recogniser import Recogniser
from poseface.models.settings import BackboneSettings
from poseface.synthesis.views import RenderSettings, plan_views
from posetune.study.schema import RENDERED, CommonSettings
from posetune.study.stage import ByContent, Stage


@dataclass(frozen=True)
class Source:
    """One table of a study's data."""

    name: str
    faces: int
    people: int
    synthetic: bool
    digest: str


@dataclass(frozen=True)
class Data:
    tables: list[Stage | ByContent]
    sources: tuple[Source, ...]
    stored: list[FaceTable | None]
    """`None` stands for the rendered heads, which are not yet drawn."""
    labels: pa.Table
    """The target's."""


def open_data(settings: CommonSettings, code: dict[str, str]) -> Data:
    if len(set(settings.data)) < len(settings.data):
        raise InputError("data lists the same table twice, which would train on its test people.")
    stored = [None if name == RENDERED else FaceTable(Location.of(name)) for name in settings.data]
    tables: list[Stage | ByContent] = []
    sources = []
    for name, table in zip(settings.data, stored, strict=True):
        if table:
            labels, digest = table.labels, table.digest
            tables.append(ByContent(table.folder, digest))
        else:
            arguments = {"settings": settings.rendered}
            tables.append(stage := Stage("faces", "synthetic heads", code["faces"], arguments))
            labels, digest = _rendered_labels(settings.rendered), stage.key.removeprefix("faces-")
        people = labels["identity"].unique()
        sources.append(Source(name, len(labels), len(people), is_synthetic(labels), digest))
    return Data(tables, tuple(sources), stored, labels)


def pin_recognisers(backbones: Iterable[str]) -> dict[str, tuple[Location, str]]:
    """The place and the hash of each that is a file."""
    pinned = {}
    for name in backbones:
        if (settings := BackboneSettings(backbone=name)).is_file:
            if not (file := Location.of(name)).is_file():
                raise InputError(f"The model {file} does not exist.")
            if settings.frozen:
                Recogniser(file)
            pinned[name] = file, file.sha256()
    return pinned


def _rendered_labels(settings: RenderSettings) -> pa.Table:
    return pa.Table.from_pylist(
        [
            {"identity": v.identity, "yaw_deg": v.yaw_deg, "pitch_deg": v.pitch_deg}
            | {"capture": v.capture, "alignment": "rendered", "synthetic": True}
            for v in plan_views(settings)
        ],
        LABELS,
    )
