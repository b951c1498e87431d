"""An arm that searches its methods' settings for the best objective."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

from poseface.evaluation.lineup import Scoring
from poseface.evaluation.selection import held_out_score
from poseface.settings import Idle
from poseface.training.trainees import Trainees
from posetune.study.arm import Arm, Found, Histories, Searching, Tests, Winner, complete_trials
from posetune.study.pipeline import START, UNTRAINED, Pipeline, everything_in, idle_settings
from posetune.study.schema import FrontalSettings
from posetune.study.search.points import Points
from posetune.study.search.settings import SearchSettings
from posetune.study.space import Params
from posetune.study.stage import Stage
from posetune.study.trial import Trial, pareto_front

_OF_THE_BACKBONE = ("latency", "parameters")


@dataclass(frozen=True)
class FrontalArm(Arm[FrontalSettings]):
    validation_probes: int
    untaught: frozenset[str]
    """The kinds of label that the training faces lack."""

    KIND = "reconstruction"
    DECIDE_A_TRIAL = ("seed", "split.", "search.", "protocol.probe_px")
    BEFORE_SEARCH = "First stage"

    @cached_property
    def trials(self) -> int:
        """The budget, or the number of different trials if there are fewer."""
        return Points(self.study).count(self.study.settings.search.trials)

    @property
    def races_networks(self) -> bool:
        return self.trains_whole_networks

    @property
    def pruning(self) -> SearchSettings | None:
        search, whole = self.study.settings.search, self.races_networks
        # A small backbone is meant to score lower.
        is_off = search.prune is True and self.study.cost in _OF_THE_BACKBONE
        if is_off or not search.prune:
            return None
        name = ("halving" if whole else "median") if search.prune is True else search.prune
        epochs = max(search.prune_after_epochs, self.most_epochs // 3 * whole)
        return search.with_(prune=name, prune_after_epochs=epochs)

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
        scoring = Scoring(
            captures=self.graph.captures,
            probe_px=settings.protocol.distant_px,
            objective=settings.search.objective,
        )
        trainees = getattr(settings, settings.BACKBONE).part(Trainees)
        return Pipeline.of(settings, trainees, scoring, settings.synthesis)

    def before_search(self) -> list[Stage]:
        """The refit's first stage is known too, so it trains with the folds'."""
        if self.trains_whole_networks:
            return self._sharp_baseline()
        pipeline = max(self.pipelines(), key=lambda own: len(own.models))
        return [*self._for_refit(pipeline), *self.graph.trial(pipeline).inputs]

    def search(
        self, trials: Sequence[Trial], found: Found, earlier: Sequence[Params] = ()
    ) -> Searching:
        from posetune.study.search.sampling import Search

        return Search(self.study, trials, earlier)

    def trial(self, params: Params) -> Stage:
        return self.graph.trial(self.pipeline_at(self.study.at(params)))

    def trial_stages(self, params: Params) -> list[Stage]:
        if not self.trains_whole_networks:
            return []
        return [*self.cost_stages(params), *super().trial_stages(params)]

    def cost_stages(self, params: Params) -> list[Stage]:
        if self.study.cost not in _OF_THE_BACKBONE:
            return []
        return [self.graph.costs(self.pipeline_at(self.study.at(params)))]

    def typical_trials(self, count: int) -> list[tuple[int, Params]]:
        """A range counts at its upper end, and a choice as it starts."""
        space, start = self.study.space, Points(self.study).defaults
        params = {key: start[key] for key in space if space[key].kind == "choice"}
        is_halved = self.races_networks and self.pruning and count > 2
        return [(2 + (count - 2) // 3 if is_halved else count, params)]

    def winner(self, trials: Sequence[Trial], history: Histories) -> Winner:
        """Trials that have forgotten too much win only if all have, and are then not exported."""
        settings, start = self.study.settings, self._start(trials)
        baselines = [history(stage)[0]["score"]["sharp_rank1"] for stage in self._sharp_baseline()]
        least = max(baselines, default=0) - settings.report.margin - 1e-9
        complete = complete_trials(trials)
        if baselines and (kept := [t for t in complete if t.score["sharp_rank1"] >= least]):
            trials = complete = kept
        front = pareto_front(complete)
        best = next(t for t in front if t.value >= front[-1].value - settings.search.tolerance)
        pipeline = self.pipeline_of(best)
        if self.study.cost in _OF_THE_BACKBONE:
            trials = [trial for trial in trials if trial.cost == best.cost]
        histories = [trial.history for trial in trials if trial.is_scored and not trial.is_partial]
        steps = [(epoch, history[0]) for history in histories for epoch in history[1:] or history]
        ends, starts = ([e["score"]["panels"] for e in side] for side in zip(*steps, strict=True))
        scores = held_out_score(ends, starts), held_out_score(ends, ends)
        own = zip(pipeline.models[1:], (best.history[0]["score"], best.score), strict=False)
        forgetful = tuple(name for name, score in own if baselines and score["sharp_rank1"] < least)
        held_out = dict(zip(pipeline.models[1:], scores, strict=False))
        front = front if self.study.cost else []
        return Winner(best, pipeline, held_out, front, forgetful=forgetful, start=start)

    def pipeline_of(self, trial: Trial) -> Pipeline:
        pipeline = self.pipeline_at(self.study.at(trial.params))
        # A trial that was pruned before its second stage has no epoch to stop at.
        unknown = pipeline.second.epochs if pipeline.second and trial.is_partial else 0
        return pipeline.refitted(trial.best_epoch or unknown)

    def _start(self, trials: Sequence[Trial]) -> tuple[Pipeline, str] | None:
        """The user's recogniser as it came, or else the first stage at its starting settings."""
        if self.variant:
            return None
        pipeline = self.pipeline_at(self.study.at(Points(self.study).starts[0])).refitted(0)
        if pipeline.backbone.is_file:
            return replace(pipeline, backbone=pipeline.backbone.with_(symmetric=False)), UNTRAINED
        has_failed = self.trains_whole_networks and trials[0].state == "failed"
        return None if has_failed else (pipeline, pipeline.first.MODEL)

    def before_test(self, winner: Winner) -> list[Stage]:
        start, name = winner.start or (winner.pipeline, UNTRAINED)
        trained = [] if name == UNTRAINED else [self.graph.first_stage(start, None)]
        return [*self._for_refit(winner.pipeline), *trained]

    def judged(self, winner: Winner, history: Histories) -> Winner:
        score = history(self.graph.baseline(winner.pipeline))[0]["score"]
        held_out = {UNTRAINED: fmean(score["panels"])} | winner.held_out
        return replace(winner, held_out=held_out, untrained=score)

    def tests(self, winner: Winner) -> Tests:
        pipeline, measuring = winner.pipeline, self.study.settings.protocol.for_measuring()
        named, start = {name: (pipeline, name) for name in pipeline.models}, None
        if winner.start:
            alone = (
                self.graph.test({"": own}).key for own in (winner.start, named[winner.start[1]])
            )
            start = winner.start[1] if len(set(alone)) == 1 else START
            named = {start: winner.start} | named if start == START else named
        protocols = self.graph.protocols(pipeline, measuring)
        return Tests(self.graph.test(named), {"protocols": protocols}, start)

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
