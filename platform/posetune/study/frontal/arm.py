"""An arm that searches its methods' settings for the best rank-1."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from poseface.evaluation.lineup import Scoring
from poseface.evaluation.selection import held_out_score
from poseface.settings import Idle
from poseface.training.trainees import Trainees
from posetune.study.arm import Arm, Found, Histories, Searching, Tests, Winner, complete_trials
from posetune.study.pipeline import UNTRAINED, Pipeline, everything_in, idle_settings
from posetune.study.schema import FrontalSettings
from posetune.study.space import Params
from posetune.study.stage import Stage
from posetune.study.trial import Trial


@dataclass(frozen=True)
class FrontalArm(Arm[FrontalSettings]):
    validation_probes: int
    untaught: frozenset[str]
    """The kinds of label that the training faces lack."""

    KIND = "reconstruction"
    DECIDE_A_TRIAL = ("seed", "split.", "search.", "protocol.probe_px")
    BEFORE_SEARCH = "Embedding stage"

    @property
    def trials(self) -> int:
        """With nothing to search, every trial would be the same."""
        return self.study.settings.search.trials if self.study.space else 1

    @property
    def trains_whole_networks(self) -> bool:
        settings = self.study.settings
        return self.study.searches("synthesis", settings.BACKBONE, settings.FIRST.SECTION)

    def idle_at(self, settings: FrontalSettings) -> Idle:
        idle = idle_settings(settings)
        if not settings.synthesis.share and self.graph.captures != "views":
            idle |= everything_in("synthesis", settings.synthesis.for_rendering(), "its share is 0")
        if not settings.protocol.distant_px:
            idle[f"{settings.SECOND.SECTION}.distant_peers"] = "the probes are not downsampled"
        return idle

    def unlabelled(self) -> Idle:
        first = self.study.settings.methods()[1]
        return {
            f"{first.SECTION}.{weight}": f"the training faces have no {kind} labels that vary. "
            "Use data that has, or synthesis"
            for weight, kind in first.labels_taught().items()
            if kind in self.untaught
        }

    def pipeline_at(self, settings: FrontalSettings) -> Pipeline:
        scoring = Scoring(captures=self.graph.captures, probe_px=settings.protocol.distant_px)
        trainees = getattr(settings, settings.BACKBONE).part(Trainees)
        return Pipeline.of(settings, trainees, scoring, settings.synthesis)

    def before_search(self) -> list[Stage]:
        """The refit's first stage is known too, so it trains with the folds'."""
        if self.trains_whole_networks:
            return self._sharp_baseline()
        pipeline = max(self.pipelines(), key=lambda own: len(own.models))
        return [*self._for_refit(pipeline), *self.graph.trial(pipeline).inputs]

    def search(self, trials: Sequence[Trial], found: Found) -> Searching:
        from posetune.study.search import Search

        return Search(self.study, trials)

    def trial(self, params: Params) -> Stage:
        return self.graph.trial(self.pipeline_at(self.study.at(params)))

    def trial_stages(self, params: Params) -> list[Stage]:
        is_shared = (
            not self.trains_whole_networks and self.pipeline_at(self.study.at(params)).second
        )
        return [] if is_shared else super().trial_stages(params)

    def typical_trials(self, count: int) -> list[tuple[int, Params]]:
        """A searched setting counts at the upper end of its range, or as its last choice."""
        return [(count, {})]

    def winner(self, trials: Sequence[Trial], history: Histories) -> Winner:
        """Trials that have forgotten too much win only if all have, and are then not exported."""
        baselines = [history(stage)[0]["score"]["sharp_rank1"] for stage in self._sharp_baseline()]
        least = max(baselines, default=0) - self.study.settings.report.margin - 1e-9
        complete = complete_trials(trials)
        if baselines and (kept := [t for t in complete if t.score["sharp_rank1"] >= least]):
            trials = complete = kept
        best = max(complete, key=lambda trial: trial.objective)
        pipeline = self.pipeline_at(self.study.at(best.params)).refitted(best.best_epoch)
        histories = [trial.history for trial in trials if trial.is_scored]
        steps = [(epoch, history[0]) for history in histories for epoch in history[1:] or history]
        ends, starts = ([e["score"]["panels"] for e in side] for side in zip(*steps, strict=True))
        scores = held_out_score(ends, starts), held_out_score(ends, ends)
        own = zip(pipeline.models[1:], (best.history[0]["score"], best.score), strict=False)
        forgetful = tuple(name for name, score in own if baselines and score["sharp_rank1"] < least)
        held_out = dict(zip(pipeline.models[1:], scores, strict=False))
        return Winner(best, pipeline, held_out, forgetful=forgetful)

    def before_test(self, winner: Winner) -> list[Stage]:
        return self._for_refit(winner.pipeline)

    def judged(self, winner: Winner, history: Histories) -> Winner:
        score = history(self.graph.baseline(winner.pipeline))[0]["score"]
        held_out = {UNTRAINED: fmean(score["panels"])} | winner.held_out
        return replace(winner, held_out=held_out, untrained=score)

    def tests(self, winner: Winner) -> Tests:
        pipeline, measuring = winner.pipeline, self.study.settings.protocol.for_measuring()
        test = self.graph.test({name: (pipeline, name) for name in pipeline.models})
        return Tests(test, {"protocols": self.graph.protocols(pipeline, measuring)})

    def probes(self) -> list[Any]:
        views = self.graph.views(self.pipeline_at(self.study.settings), "test")
        return [self.study.settings.protocol.probe_px, views and views.key]

    def _sharp_baseline(self) -> list[Stage]:
        """What must not be forgotten: the one pretrained backbone that every trial starts from."""
        protocol, (first, *others) = self.study.settings.protocol, self.pipelines()
        is_one = first.backbone.is_pretrained and all(o.backbone == first.backbone for o in others)
        applies = is_one and protocol.distant_px and protocol.keep_sharp
        return [self.graph.baseline(first)] if applies else []

    def _for_refit(self, pipeline: Pipeline) -> list[Stage]:
        graph = self.graph
        trained = (
            graph.refit(pipeline).inputs if pipeline.second else [graph.first_stage(pipeline, None)]
        )
        return [*trained, graph.baseline(pipeline)]
