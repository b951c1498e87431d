"""Checks a study against its data, and plans it. Nothing here trains, starts Ray or writes."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import pyarrow as pa

from poseface.data.audit.coverage import coverage
from poseface.data.columns import LABELS
from poseface.data.selection import is_among
from poseface.data.splits import Split
from poseface.data.table import FaceTable, is_synthetic
from poseface.errors import InputError
from poseface.evaluation.lineup import line_up, require_frontal_and_turned
from poseface.location import Location
from poseface.models.recogniser import Recogniser
from poseface.models.settings import BackboneSettings
from poseface.synthesis.views import plan_views
from posetune.study.division import divide
from posetune.study.graph import Graph
from posetune.study.schema import RENDERED, Study
from posetune.study.stage import ByContent, Stage, code_hashes

_DECIDE_A_TRIAL = ("seed", "split.", "embedding.", "reconstruction.", "search.")
_TRAINING_KINDS = ("backbone-features", "embedding", "features", "refit")


@dataclass(frozen=True)
class Source:
    """One table of a study's data."""

    name: str
    faces: int
    people: int
    synthetic: bool
    digest: str


@dataclass(frozen=True)
class Plan:
    study: Study
    graph: Graph
    sources: tuple[Source, ...]
    validation_probes: int
    audit: dict[str, Any]
    """The target's people and images by pose, and what is left out of training."""

    @property
    def synthetic(self) -> bool:
        """Whether results are measured on rendered faces."""
        return self.sources[-1].synthetic

    def before_search(self) -> list[Stage]:
        """What every trial shares. The refit's trunk is known too, so it trains with them."""
        if self.study.searches_embedding:
            return []
        embedding = self.study.settings.embedding
        return [
            self.graph.features(embedding, fold=None),
            *self.graph.fold_features(embedding),
            self.graph.baseline(embedding),
        ]

    def definition(self) -> dict[str, Any]:
        """All that gives a trial its meaning. A study continues only while this stays the same."""
        definition = {k: v for k, v in self.study.flat().items() if k.startswith(_DECIDE_A_TRIAL)}
        del definition["search.trials"]
        if digests := [f"sha256 {digest[:16]}" for _, digest in self.graph.recognisers.values()]:
            definition["recogniser"] = ", ".join(digests)
            if "embedding.backbone" not in self.study.space:
                definition["embedding.backbone"] = "an ONNX recogniser"
        return definition | {
            "data": "; ".join(
                f"{source.faces} faces of {source.people} people, hash {source.digest[:16]}"
                for source in self.sources
            ),
            "people in each split": _short_hash([self.graph.split, self.graph.barred]),
            "training code": _short_hash([self.graph.code[kind] for kind in _TRAINING_KINDS]),
        }


def make_plan(study: Study) -> Plan:
    settings, code = study.settings, code_hashes()
    _check_batches(study)
    if len(set(settings.data)) < len(settings.data):
        raise InputError("data lists the same table twice, which would train on its test people.")
    stored = {name: FaceTable(Location.of(name)) for name in settings.data if name != RENDERED}

    tables: list[Stage | ByContent] = []
    sources = []
    for name in settings.data:
        if table := stored.get(name):
            labels, digest = table.labels, table.digest
            tables.append(ByContent(table.folder, digest))
        else:
            stage = Stage(
                "faces", "synthetic heads", code["faces"], {"settings": settings.rendered}
            )
            labels, digest = _rendered_labels(study), stage.key.removeprefix("faces-")
            tables.append(stage)
        people = labels["identity"].unique()
        sources.append(Source(name, len(labels), len(people), is_synthetic(labels), digest))

    # The loop ends on the target.
    require_frontal_and_turned(labels, settings.data[-1])
    recognisers = dict(_recognisers(study))
    division = divide([stored.get(name) for name in settings.data], labels, settings)
    split, captures = division.split, division.captures
    graph = Graph(tables, split, captures, settings.seed, code, recognisers, division.barred)
    audit = coverage(labels) | division.summary()
    return Plan(study, graph, tuple(sources), _validation_probes(labels, split, graph), audit)


def check_networks(study: Study) -> None:
    """Build each timm backbone once, so that a wrong name or size is refused before any training.

    This also fetches its weights once for all the workers of this machine.
    """
    keys = ("backbone", "pretrained", "image_size")
    for values in product(*(study.possible(f"embedding.{key}") for key in keys)):
        settings = BackboneSettings(**dict(zip(keys, values, strict=True)))
        if settings.backbone.startswith("timm/"):
            from poseface.models.backbones import build_backbone, feature_count

            feature_count(build_backbone(settings, seed=0), settings)


def _rendered_labels(study: Study) -> pa.Table:
    return pa.Table.from_pylist(
        [
            {"identity": v.identity, "yaw_deg": v.yaw_deg, "pitch_deg": v.pitch_deg}
            | {"capture": v.capture, "alignment": "rendered", "synthetic": True}
            for v in plan_views(study.settings.rendered)
        ],
        LABELS,
    )


def _recognisers(study: Study) -> Iterator[tuple[str, tuple[Location, str]]]:
    for name in study.possible("embedding.backbone"):
        if BackboneSettings(backbone=name).frozen:
            Recogniser(file := Location.of(name))
            yield name, (file, file.sha256())


def _validation_probes(labels: pa.Table, split: Split, graph: Graph) -> int:
    everyone = [person for fold in split.folds for person in fold]
    return len(line_up(labels, graph.captures, is_among(labels, everyone)).probes)


def _check_batches(study: Study) -> None:
    resources = study.settings.resources
    most = max(resources.embedding.workers, resources.reconstruction.workers)
    # Batch norm needs two images on each worker.
    for key, least in (("embedding.batch_size", 2 * most), ("reconstruction.batch_size", most)):
        if (size := min(study.possible(key))) < least:
            raise InputError(
                f"{key} is shared by {most} workers: it must be {least} or more, not {size}."
            )


def _short_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
