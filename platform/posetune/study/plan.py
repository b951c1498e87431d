"""Checks a study against its data, and plans it. Nothing here trains, starts Ray or writes."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar

from poseface.data.audit.coverage import coverage
from poseface.data.selection import is_among
from poseface.errors import InputError
from poseface.evaluation.lineup import line_up, require_frontal_and_turned
from poseface.models.settings import BackboneSettings
from posetune.study.data import Source, open_data, pin_recognisers
from posetune.study.division import divide
from posetune.study.graph import BaseGraph, Graph
from posetune.study.schema import BaseStudy, Study
from posetune.study.space import Params
from posetune.study.stage import Stage, code_hashes


@dataclass(frozen=True)
class BasePlan(ABC):
    study: BaseStudy[Any]
    graph: BaseGraph
    sources: tuple[Source, ...]
    audit: dict[str, Any]
    """The target's people and images by pose, and what is left out of training."""

    DECIDE_A_TRIAL: ClassVar[tuple[str, ...]]
    """The beginnings of those settings' keys."""
    FREE_TO_CHANGE: ClassVar[tuple[str, ...]] = ("search.trials",)
    TRAINING_KINDS: ClassVar[tuple[str, ...]]
    BACKBONE: ClassVar[str]
    """The section that names it."""

    @property
    def synthetic(self) -> bool:
        """Whether results are measured on rendered faces."""
        return self.sources[-1].synthetic

    @property
    @abstractmethod
    def trials(self) -> int: ...

    @property
    @abstractmethod
    def trains_whole_networks(self) -> bool:
        """Whether a trial does, and so needs Ray Train."""

    @abstractmethod
    def before_search(self) -> list[Stage]:
        """What every trial shares."""

    @abstractmethod
    def trial_stages(self, params: Params) -> list[Stage]:
        """What the trial with these params must compute for itself."""

    def definition(self) -> dict[str, Any]:
        """All that gives a trial its meaning. A study continues only while this stays the same."""
        definition = {
            key: value
            for key, value in self.study.flat().items()
            if key.startswith(self.DECIDE_A_TRIAL) and key not in self.FREE_TO_CHANGE
        }
        if digests := [f"sha256 {digest[:16]}" for _, digest in self.graph.recognisers.values()]:
            definition["recogniser"] = ", ".join(digests)
            if (key := f"{self.BACKBONE}.backbone") not in self.study.space:
                definition[key] = "a file"
        return definition | {
            "data": "; ".join(
                f"{source.faces} faces of {source.people} people, hash {source.digest[:16]}"
                for source in self.sources
            ),
            "people in each split": _short_hash([self.graph.split, self.graph.barred]),
            "training code": _short_hash([self.graph.code[kind] for kind in self.TRAINING_KINDS]),
        }

    def check_networks(self) -> None:
        """Build each backbone that may not fit, so that it is refused before any training.

        This also fetches timm's weights once for all the workers of this machine.
        """
        keys = ("backbone", "pretrained", "image_size")
        for values in product(*(self.study.possible(f"{self.BACKBONE}.{key}") for key in keys)):
            settings = BackboneSettings(**dict(zip(keys, values, strict=True)))
            if settings.backbone.startswith("timm/") or (settings.is_file and not settings.frozen):
                from poseface.models.backbones import build_backbone, feature_count

                feature_count(build_backbone(settings, seed=0), settings)


@dataclass(frozen=True)
class Plan(BasePlan):
    study: Study
    graph: Graph
    validation_probes: int

    DECIDE_A_TRIAL = ("seed", "split.", "embedding.", "reconstruction.", "search.")
    TRAINING_KINDS = ("backbone-features", "embedding", "features", "refit")
    BACKBONE = "embedding"

    @property
    def trials(self) -> int:
        return self.study.trials

    @property
    def trains_whole_networks(self) -> bool:
        return self.study.searches_embedding

    def before_search(self) -> list[Stage]:
        """The refit's trunk is known too, so it trains with the folds'."""
        if self.study.searches_embedding:
            return []
        embedding = self.study.settings.embedding
        return [
            self.graph.features(embedding, fold=None),
            *self.graph.fold_features(embedding),
            self.graph.baseline(embedding),
        ]

    def trial_stages(self, params: Params) -> list[Stage]:
        if not self.study.searches_embedding:
            return []
        return self.graph.fold_features(self.study.at(params).embedding)


def make_plan(study: Study) -> Plan:
    settings, code = study.settings, code_hashes()
    check_batch(study, "embedding.batch_size", a_worker=2)  # Batch norm needs two.
    check_batch(study, "reconstruction.batch_size", a_worker=1)
    data = open_data(settings, code)
    require_frontal_and_turned(labels := data.labels, settings.data[-1])
    recognisers = pin_recognisers(study.possible("embedding.backbone"))
    division = divide(data.stored, labels, settings)
    split, captures = division.split, division.captures
    graph = Graph(data.tables, split, settings.seed, code, recognisers, division.barred, captures)
    validating = is_among(labels, [person for fold in split.folds for person in fold])
    probes = len(line_up(labels, captures, validating).probes)
    return Plan(study, graph, data.sources, coverage(labels) | division.summary(), probes)


def check_batch(study: BaseStudy[Any], key: str, a_worker: int) -> None:
    resources = study.settings.resources
    most = max(resources.embedding.workers, resources.reconstruction.workers)
    if (size := min(study.possible(key))) < a_worker * most:
        raise InputError(
            f"{key} is shared by {most} workers: it must be {a_worker * most} or more, not {size}."
        )


def _short_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
