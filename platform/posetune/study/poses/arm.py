"""An arm that looks for the fewest poses to enrol and to train on, as Ung et al. do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from poseface.data.pose_grid import Angles
from poseface.data.pose_text import describe
from poseface.errors import InputError
from poseface.evaluation.pose_sets.enrolment import Enrolment, Protocol
from poseface.evaluation.pose_sets.layouts import Layout, lay_out
from poseface.evaluation.selection import held_out_score
from poseface.methods.model import Embedded
from poseface.settings import Idle
from poseface.training.trainees import PoseSet
from posetune.study.arm import Arm, Found, Histories, Searching, Tests, Winner, complete_trials
from posetune.study.graph import stage
from posetune.study.pipeline import UNTRAINED, Pipeline, everything_in, idle_settings
from posetune.study.poses.schema import SAME, PoseStudySettings
from posetune.study.poses.space import SetSpace
from posetune.study.schema import StudySynthesis
from posetune.study.space import Params
from posetune.study.stage import Stage
from posetune.study.trial import Trial, pareto_front

ALL_POSES = "all_poses"
"""The model that the winner is tested against. It differs from it only in its poses."""
_ONLY_COUNTING = ("tolerance", "bins_deg", "objective", "max_size", "costs")
_EVERY_POSE: Params = {"poses": "all", "mirror": False}
_Lineup = tuple[Embedded, Sequence[str], int]


@dataclass(frozen=True)
class PoseArm(Arm[PoseStudySettings]):
    protocol: Protocol
    sets: SetSpace
    present: Angles
    """Each of the target's poses, once."""

    KIND = "poses"
    DECIDE_A_TRIAL = ("seed", "split.", "search.", "poses.")
    FREE_TO_CHANGE = ("search.trials", "split.outer", *(f"poses.{key}" for key in _ONLY_COUNTING))
    BEFORE_SEARCH = "Gallery sets to start from"

    @cached_property
    def trials(self) -> int:
        """The budget, or the number of different trials if there are fewer."""
        budget = self.study.settings.search.trials
        return budget if self.study.space else min(budget, self.sets.count())

    @property
    def trains_whole_networks(self) -> bool:
        return any(case.methods()[1].trains_the_body for case in self.study.cases)

    @property
    def has_second_stage(self) -> bool:
        settings = self.study.settings
        return settings.search.reconstruct or self.study.searches(settings.SECOND.SECTION)

    def idle_at(self, settings: PoseStudySettings) -> Idle:
        idle, (_, first, second) = idle_settings(settings), settings.methods()
        if not (self.has_second_stage and settings.search.trials):
            reason = "the second stage needs search.reconstruct and search.trials"
            idle |= everything_in(second.SECTION, second, reason)
        if not settings.trains:
            idle |= everything_in(first.SECTION, first, "nothing trains, as search.trials is 0")
        return idle

    def pipeline_at(self, settings: PoseStudySettings, params: Params = _EVERY_POSE) -> Pipeline:
        trainees = self._pose_set([str(params["poses"]), settings.poses.gallery], params["mirror"])
        same = settings.search.gallery == SAME
        scoring = Enrolment(
            **dict(self.protocol),
            probe_px=settings.poses.distant_px,
            gallery=trainees.poses if same else settings.search.gallery,
            mirrors=trainees.mirror and same,
            probes=settings.poses.probes,
        )
        pipeline = Pipeline.of(settings, trainees, scoring, StudySynthesis())
        if not (self.has_second_stage and (second := pipeline.second)):
            return replace(pipeline, second=None)
        return replace(pipeline, second=second.with_(mirror=second.mirror and params["mirror"]))

    def before_search(self) -> list[Stage]:
        """The starting recogniser's gallery sets, without any test people."""
        if self.study.settings.trains and not self.trials:
            return []
        untrained = self.graph.untrained(self.pipeline_at(self.study.settings), "validation")
        return self._gallery_sets(
            "development people", [(untrained, self.graph.split.development, 0)], ()
        )

    def known_stages(self) -> list[Stage]:
        return self.before_search() + ([] if self.study.space else self.tables({}))

    def search(
        self, trials: Sequence[Trial], found: Found, earlier: Sequence[Params] = ()
    ) -> Searching:
        from posetune.study.poses.search import SetSearch

        starts = self.sets.starts(*map(found, self.before_search()))
        return SetSearch(self.study, self.sets, starts, trials)

    def trial(self, params: Params) -> Stage:
        return self.graph.trial(
            self.pipeline_at(self.study.at(params), params), from_untrained=True
        )

    def typical_trials(self, count: int) -> list[tuple[int, Params]]:
        """The first has every pose, and so has the model that the winner is tested against."""
        return [(2, _EVERY_POSE), (count, _EVERY_POSE | {"poses": self.sets.middling()})]

    def winner(self, trials: Sequence[Trial], history: Histories) -> Winner:
        """It has the fewest poses of those within the tolerance of the best score."""
        settings = self.study.settings
        if not settings.search.trials:
            return Winner(None, self.pipeline_at(settings), {UNTRAINED: 0})
        complete = complete_trials(trials)
        front = pareto_front(trial.with_(cost=trial.params["size"]) for trial in complete)
        bar = front[-1].score["rank1"] - settings.poses.tolerance
        best = next(trial for trial in front if trial.score["rank1"] >= bar)
        pipeline = self.pipeline_of(best)

        # Steps 0, 1, and 2 onwards of a history are the pipeline's three models.
        rivals = [
            trial.history for trial in complete if trial.params["size"] == best.params["size"]
        ]
        held_out = {}
        for name, steps in zip(
            pipeline.models, (slice(1), slice(1, 2), slice(2, None)), strict=False
        ):
            panels = [epoch["score"]["panels"] for own in rivals for epoch in own[steps]]
            held_out[name] = held_out_score(panels, panels)
        return Winner(best, pipeline, held_out, front)

    def pipeline_of(self, trial: Trial) -> Pipeline:
        pipeline = self.pipeline_at(self.study.at(trial.params), trial.params)
        return pipeline.refitted(trial.best_epoch - 1)

    def before_test(self, winner: Winner) -> list[Stage]:
        tables = self.tables(winner.trial.params if winner.trial else {})
        return tables[0].inputs if tables and self.study.settings.trains else []

    def tests(self, winner: Winner) -> Tests:
        pipeline, params = winner.pipeline, winner.trial.params if winner.trial else {}
        named = {name: (pipeline, name) for name in winner.held_out}
        if winner.trial:
            reference = self.pipeline_at(self.study.at(params), _EVERY_POSE)
            named[ALL_POSES] = reference, reference.first.MODEL
        others = {"sets": self._final_sets(winner), "tables": self.tables(params)}
        return Tests(self.graph.test(named), others)

    def probes(self) -> list[Any]:
        poses = self.study.settings.poses
        return [self.protocol.model_dump(), poses.probe_px, poses.probes]

    def tables(self, params: Params) -> list[Stage]:
        """Their models are fine-tuned with the settings of the trial with these params."""
        settings, graph = self.study.at(params), self.graph
        pipeline, models = self.pipeline_at(settings), dict[str, Embedded]()

        def model_of(sets: Sequence[str], mirror: bool) -> str:
            own = replace(pipeline, trainees=self._pose_set(sets, mirror))
            models[name := own.trainees.title.removeprefix(" on ")] = graph.model(
                own, own.first.MODEL, "test"
            )
            return name

        layouts: list[Layout] = []
        for table in settings.tables:
            layouts += lay_out(table, settings.poses.bins_deg, model_of)
        filling = stage(
            "pose-tables",
            "tables of experiments",
            "pose_sets:pose_tables",
            layouts=layouts,
            models=models | {UNTRAINED: graph.untrained(pipeline, "test")},
            people=graph.tested,
            protocol=self.protocol,
            sampling=settings.sampling,
            margin=settings.report.margin,
            seed=graph.seed,
        )
        return [filling] if layouts else []

    def _final_sets(self, winner: Winner) -> list[Stage]:
        """Of the exported model before any second stage, on people that it never saw."""
        if not self.study.settings.trains:
            return self.before_search()
        graph, split, pipeline = self.graph, self.graph.split, winner.pipeline
        name = UNTRAINED if winner.model == UNTRAINED else pipeline.first.MODEL
        lineups: list[_Lineup] = [(graph.untrained(pipeline, "validation"), split.development, 0)]
        if name != UNTRAINED:
            folds = enumerate(split.folds)
            lineups = [
                (graph.model(pipeline, name, "validation", n), people, n + 1) for n, people in folds
            ]
        lineups.append((graph.model(pipeline, name, "test"), split.test, 0))
        return self._gallery_sets("everyone", lineups, split.test)

    def _gallery_sets(self, who: str, lineups: list[_Lineup], test: Sequence[str]) -> list[Stage]:
        """Without mirrors, and with them."""
        return [
            stage(
                "gallery-sets",
                f"gallery sets{' with mirrors' * mirrors}, {who}",
                "pose_sets:gallery_sets",
                lineups=lineups,
                protocol=self.protocol,
                settings=self.study.settings.poses.for_counting(),
                mirrors=mirrors,
                test=test,
                seed=self.graph.seed,
            )
            for mirrors in (False, True)
        ]

    def _pose_set(self, sets: Sequence[str], mirror: object) -> PoseSet:
        """However a set is written, it gets one name, and so is trained once."""
        within = np.all([self.present.within(text) for text in sets], axis=0)
        if not (poses := self.present[within].poses()[0]):
            named = " and ".join(text for text in sets if text != "all")
            raise InputError(f"A table trains on {named}, where the data has no face.")
        mirror = bool(mirror) and any(pose.yaw_deg for pose in poses)
        return PoseSet(grid=self.protocol.grid, poses=describe(poses), mirror=mirror)
