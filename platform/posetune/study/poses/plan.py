"""Checks a pose study against its data, and plans it."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np

from poseface.data.audit.coverage import coverage
from poseface.data.pose_grid import Angles
from poseface.data.pose_text import describe
from poseface.data.splits import Split
from poseface.errors import InputError
from poseface.evaluation.lineup import require_frontal_and_turned
from poseface.evaluation.pose_sets.candidates import Candidates
from poseface.evaluation.pose_sets.enrolment import Enrolment, Protocol
from poseface.evaluation.pose_sets.layouts import UNTRAINED, Layout, lay_out
from poseface.training.settings import ReconstructionSettings, TrainingSet
from posetune.study.base_plan import BasePlan, check_batch
from posetune.study.conventions import find_conventions
from posetune.study.data import open_data
from posetune.study.division import Division, divide
from posetune.study.pinning import pin_code, pin_files
from posetune.study.poses.graph import PoseGraph, Tuning
from posetune.study.poses.schema import SAME, PoseStudy
from posetune.study.space import Params
from posetune.study.stage import Stage

_ONLY_COUNTING = ("tolerance", "bins_deg", "objective", "max_size", "costs")


@dataclass(frozen=True)
class PosePlan(BasePlan):
    study: PoseStudy
    graph: PoseGraph
    candidates: Candidates
    present: Angles
    """Each of the target's poses, once."""

    DECIDE_A_TRIAL = (
        "seed",
        "split",
        "recogniser",
        "poses",
        "finetuning",
        "reconstruction",
        "search",
    )
    FREE_TO_CHANGE = ("search.trials", *(f"poses.{key}" for key in _ONLY_COUNTING))
    TRAINING_KINDS = ("recogniser-features", "finetuning", "pose-refit")

    @property
    def most_free_poses(self) -> int:
        """In a searched set, besides the required ones."""
        room = self.study.settings.search.max_poses - len(self.candidates.required)
        return min(room, len(self.candidates.free))

    @property
    def trials(self) -> int:
        """The budget, or the number of different trials if there are fewer."""
        search, candidates = self.study.settings.search, self.candidates
        if self.study.space:
            return search.trials
        frontal = [n for n, pose in enumerate(candidates.poses) if pose.yaw_deg == 0]
        sizes = range(not candidates.required, self.most_free_poses + 1)
        count = sum(comb(len(candidates.free), size) for size in sizes)
        if search.mirror == "search":  # A set with no turned pose has nothing to mirror.
            free = len(set(frontal) & set(candidates.free))
            unturned = sum(comb(free, size) for size in sizes)
            count += count - unturned * set(candidates.required).issubset(frontal)
        has_all = self.most_free_poses + len(candidates.required) == len(candidates.poses)
        return min(search.trials, count + (not has_all))

    @property
    def trains_whole_networks(self) -> bool:
        return "all" in self.study.possible("finetuning.layers")

    def before_search(self) -> list[Stage]:
        if self.study.trains and not self.trials:
            return []
        settings = self.study.settings.poses.for_counting()
        return [self.graph.development_sets(settings, mirrors) for mirrors in (False, True)]

    def known_stages(self) -> list[Stage]:
        return self.before_search() + ([] if self.study.space else self.tables({}))

    def trial_stages(self, params: Params) -> list[Stage]:
        features = self.graph.developing if self.study.reconstructs else self.graph.validating
        return [features(self.tuning(params), fold) for fold in range(len(self.graph.split.folds))]

    def trial_arguments(self, params: Params) -> dict[str, Any]:
        """What `score_training_set` takes."""
        graph, tuning = self.graph, self.tuning(params)
        folds = range(len(graph.split.folds)) if self.study.reconstructs else ()
        return {
            "start": graph.start(),
            "finetuned": [graph.finetuned(tuning, fold) for fold in folds],
            "features": self.trial_stages(params),
            "validation": graph.split.folds,
            "protocol": graph.protocol,
            "training_set": tuning.training_set,
            "enrolment": self.enrolment(params),
            "reconstruction": self.reconstruction(params) if self.study.reconstructs else None,
            "seed": graph.seed,
        }

    def tuning(self, params: Params) -> Tuning:
        sets = str(params["poses"]), self.study.settings.poses.gallery
        training_set = self._training_set(sets, bool(params["mirror"]))
        return Tuning(training_set, self.study.at(params).finetuning)

    def reconstruction(self, params: Params) -> ReconstructionSettings:
        settings = self.study.at(params).reconstruction
        return settings.model_copy(update={"mirror": settings.mirror and bool(params["mirror"])})

    def enrolment(self, params: Params) -> Enrolment:
        settings, own = self.study.settings, self.tuning(params).training_set
        same = settings.search.gallery == SAME
        return Enrolment(
            gallery=own.poses if same else settings.search.gallery,
            mirrors=own.mirror and same,
            probes=settings.poses.probes,
        )

    def tables(self, params: Params) -> list[Stage]:
        """Their models are fine-tuned with the settings of the trial with these params."""
        settings, graph = self.study.at(params), self.graph
        models: dict[str, Stage] = {}

        def model_of(sets: Sequence[str], mirror: bool) -> str:
            tuning = Tuning(self._training_set(sets, mirror), settings.finetuning)
            models[tuning.title] = graph.testing(tuning)
            return tuning.title

        layouts: list[Layout] = []
        for table in settings.tables:
            layouts += lay_out(table, settings.poses.bins_deg, model_of)
        models[UNTRAINED] = graph.start(test=self.study.trains)
        margin = settings.report.margin
        return [graph.experiments(layouts, models, settings.sampling, margin)] if layouts else []

    def _training_set(self, sets: Sequence[str], mirror: bool) -> TrainingSet:
        """However a set is written, it gets one name, and so is trained once."""
        within = np.all([self.present.within(text) for text in sets], axis=0)
        if not (poses := self.present[within].poses()[0]):
            named = " and ".join(text for text in sets if text != "all")
            raise InputError(f"A table trains on {named}, where the data has no face.")
        return TrainingSet(poses=describe(poses), mirror=mirror and any(p.yaw_deg for p in poses))


def make_pose_plan(study: PoseStudy) -> PosePlan:
    settings, code = study.settings, pin_code([study])
    if study.space and not settings.search.trials:
        raise InputError(f"{min(study.space)} is a distribution, but search.trials is 0.")
    data, where = open_data(settings, code), settings.data[-1]
    protocol = Protocol.of(data.labels, settings.poses.step_deg)
    angles = protocol.grid.angles(data.labels)
    gallery, probes = protocol.sides(data.labels)
    if not gallery.any():
        raise InputError(f"{where} has no poses: none of its faces has a yaw_deg.")
    if len(protocol.scorable(data.labels)) < 2:
        raise InputError(
            f"{where} cannot be parted into a gallery and probes. Two people or more need a second "
            "capture, or a second photo at some pose."
        )
    _check_sets(study, angles[gallery], angles[probes], where)
    enrolled = angles[gallery & angles.within(settings.poses.gallery)]
    candidates = Candidates.of(enrolled, settings.poses, "poses.")

    if study.trains:
        check_batch(study, "finetuning.batch_size", a_worker=2)
        require_frontal_and_turned(data.labels, where)
        division = divide(data.stored, data.labels, settings)
    elif len(settings.data) > 1:
        raise InputError("data lists tables to train on, but this study trains nothing.")
    else:
        everyone = tuple(sorted(data.labels["identity"].unique().to_pylist()))
        division = Division(Split((), everyone, ()), protocol.captures, False, ((),))
    graph = PoseGraph(
        data.tables,
        division.split,
        settings.seed,
        code,
        pin_files([study]),
        division.barred,
        find_conventions([study], data, division.split),
        protocol,
        settings.recogniser,
        settings.poses.distant_px,
        caches_body=study.trains and "last" in study.possible("finetuning.layers"),
    )
    numbers = angles.poses()[1]
    present = angles[numbers >= 0][np.unique(numbers[numbers >= 0], return_index=True)[1]]
    audit = coverage(data.labels) | division.summary()
    plan = PosePlan(study, graph, data.sources, audit, candidates, present)
    if settings.search.trials and plan.most_free_poses < 0:
        raise InputError("poses.require has more poses than search.max_poses allows.")
    plan.tables({})
    return plan


def _check_sets(study: PoseStudy, gallery: Angles, probes: Angles, where: str) -> None:
    settings = study.settings
    named = [("poses.gallery", settings.poses.gallery), ("poses.probes", settings.poses.probes)]
    if settings.search.gallery != SAME:
        named.append(("search.gallery", settings.search.gallery))
    for number, table in enumerate(settings.tables):
        named += [(f"tables.{number}.{key}", text) for key, text in table.named_sets()]
    for key, text in named:
        side, name = (probes, "probes") if key.endswith("probes") else (gallery, "gallery")
        side.require(text, key, f"the {name} of {where}")
        if not key.endswith("training") and not side.within(text).any():
            raise InputError(f"{key} has no pose.")
