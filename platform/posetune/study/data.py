"""Opens the face tables that a study names, and hashes what they hold."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa

from poseface.data.audit.leaks import Auditor, describe
from poseface.data.columns import LABELS
from poseface.data.names import require_one_spelling
from poseface.data.pair_lists import read_pairs
from poseface.data.selection import is_among
from poseface.data.splits import read_marks
from poseface.data.table import FaceTable, is_synthetic
from poseface.errors import InputError
from poseface.evaluation.lineup import Captures, line_up, strictest_captures
from poseface.location import Location
from poseface.synthesis.views import RenderSettings, plan_views
from posetune.study.schema import RENDERED, CommonSettings
from posetune.study.stage import ByContent, Stage
from posetune.study.table_hash import table_hash


@dataclass(frozen=True)
class Source:
    """One table of a study's data."""

    name: str
    faces: int
    people: int
    synthetic: bool
    digest: str


def is_same_table(recorded: Mapping[str, Any], source: Source) -> bool:
    """Whether a name means the same person in both. Real photos may have been imported again."""
    same_name = PurePath(recorded["name"]).name == PurePath(source.name).name
    return recorded["digest"] == source.digest or (same_name and not source.synthetic)


@dataclass(frozen=True)
class Data:
    tables: list[Stage | ByContent]
    sources: tuple[Source, ...]
    stored: list[FaceTable | None]
    """`None` stands for the rendered heads, which are not yet drawn."""
    labels: pa.Table
    """The target's."""
    others: list[pa.Table]
    """The other tables' labels."""


@dataclass(frozen=True)
class TestTable:
    """A table that is tested, and never trained or validated on."""

    name: str
    table: ByContent
    people: tuple[str, ...] | None
    captures: Captures


def open_data(settings: CommonSettings) -> Data:
    if len(set(settings.data)) < len(settings.data):
        raise InputError("data lists the same table twice, which would train on its test people.")
    stored = [None if name == RENDERED else FaceTable(Location.of(name)) for name in settings.data]
    tables: list[Stage | ByContent] = []
    sources, every = [], []
    for name, table in zip(settings.data, stored, strict=True):
        if table:
            labels, digest = table.labels, table.digest
            tables.append(ByContent(table.folder, table_hash(table)))
        else:
            arguments = {"settings": settings.rendered}
            tables.append(
                stage := Stage(
                    "faces", "synthetic heads", "poseface.stages.rendering:render_table", arguments
                )
            )
            labels, digest = _rendered_labels(settings.rendered), stage.key.removeprefix("faces-")
        every.append(labels)
        people = labels["identity"].unique()
        sources.append(Source(name, len(labels), len(people), is_synthetic(labels), digest))
    return Data(tables, tuple(sources), stored, labels, every[:-1])


def read_labels(settings: CommonSettings) -> list[pa.Table]:
    """Of each table, without hashing its images."""
    return [
        _rendered_labels(settings.rendered)
        if name == RENDERED
        else FaceTable(Location.of(name)).labels
        for name in settings.data
    ]


def open_test_table(name: str, data: Data, settings: CommonSettings) -> TestTable:
    """Nobody who is tested there may be in any table of the study."""
    table = FaceTable(Location.of(name))
    marks = read_marks(table.labels) if settings.split.official else None
    people = tuple(sorted(marks.test)) if marks else None
    tested = is_among(table.labels, people) if people else np.ones(len(table.labels), bool)
    require_one_spelling(labels := table.labels.filter(tested), name)
    captures = strictest_captures(labels)
    if not (line_up(labels, captures).is_scorable or read_pairs(table.folder)):
        raise InputError(f"{name} cannot be tested: it has neither pair lists nor probes.")
    others = [each for each in data.stored if each]
    sides = [np.ones(len(each.labels), int) for each in others]
    auditor = Auditor([*others, table], settings.audit)
    if leaks := auditor.leaks(np.concatenate([*sides, tested - 1]), ["only tested", "the study's"]):
        raise InputError(f"protocol.tables shares faces with the study's data:\n{describe(leaks)}")
    return TestTable(name, ByContent(table.folder, table_hash(table)), people, captures)


def _rendered_labels(settings: RenderSettings) -> pa.Table:
    return pa.Table.from_pylist(
        [
            {"identity": v.identity, "yaw_deg": v.yaw_deg, "pitch_deg": v.pitch_deg}
            | {"capture": v.capture, "alignment": "rendered", "synthetic": True}
            for v in plan_views(settings)
        ],
        LABELS,
    )
