"""The stages that any pipeline needs, and whom each may see.

The test people appear in the stages that test, and nowhere else.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from poseface.data.selection import Faces, Runs
from poseface.data.splits import Split
from poseface.evaluation.lineup import Captures
from poseface.evaluation.protocol_settings import ProtocolSettings
from poseface.methods.model import Embedded, EmbeddingLayer, Fold, TrainedHead, Trunk, Untrained
from posetune.study.data import TestTable
from posetune.study.pinning import Pins
from posetune.study.pipeline import UNTRAINED, Pipeline
from posetune.study.stage import ByContent, Stage

Who = Literal["training", "validation", "test"] | TestTable
"""`validation` is the target's development people, and `training` adds any other tables."""
Planned = Any
"""A stage, or a pinned file, in the place of the folder or the settings that it stands for."""


def stage(kind: str, title: str, function: str, epochs: int = 0, /, **arguments: Any) -> Stage:
    return Stage(kind, title, f"poseface.stages.{function}", arguments, epochs)


@dataclass(frozen=True)
class Graph:
    """Plain data, so that a worker builds the same stages as the driver.

    Fold `None` trains on every development person. Where nothing trains, everyone is one.
    """

    tables: list[Stage | ByContent]
    split: Split
    seed: int
    pins: Pins
    barred: tuple[Runs, ...]
    """For each table, the rows that no stage may use."""
    captures: Captures
    test_tables: Sequence[TestTable] = ()
    tests_mirrors: bool = True
    """Whether the test needs mirror images, as pair lists and sets of poses do."""

    @property
    def tested(self) -> tuple[str, ...]:
        return self.split.test or self.split.development

    # Training

    def first_stage(self, pipeline: Pipeline, fold: int | None) -> Planned:
        settings, trainees, start = pipeline.first, pipeline.trainees, None
        who = _fold_name(fold)
        if trainees.sources == "others":  # It sees nobody of the target, so every fold shares it.
            fold, who = None, "the other tables"
        elif trainees.sources == "others_then_target":
            start = self.first_stage(
                replace(pipeline, trainees=trainees.with_(sources="others")), None
            )
        # A curve by a gallery of poses would keep sets that differ only in that from sharing it.
        draws_curve = fold is not None and not pipeline.scoring.enrols_mirrors
        return stage(
            settings.SECTION,
            f"{settings.TITLE}{trainees.title}, {who}",
            "first_stage:train_network",
            settings.epochs,
            faces=self._faces(pipeline, "training"),
            trainees=trainees,
            validation=self._validating(fold),
            backbone=self.pins.applied_to(pipeline.backbone),
            settings=settings.for_training(),
            seed=self.seed,
            scoring=pipeline.scoring if draws_curve else None,
            cached=self.untrained(pipeline, "training").features if pipeline.is_cached else None,
            start=start,
            view_share=pipeline.synthesis.share,
            originals=self.untrained(pipeline, "training") if settings.NEEDS_CENTRES else None,
        )

    def fold(self, pipeline: Pipeline, fold: int | None) -> Fold:
        """What a second stage trains on, and what either stage is validated on."""
        features = None if fold is None else self._trunk(pipeline, fold, "validation")
        pairs = self._pairs(pipeline, fold) if pipeline.second else None
        return Fold(self.first_stage(pipeline, fold), self._validating(fold), features, pairs)

    def _pairs(self, pipeline: Pipeline, fold: int | None) -> Planned:
        return stage(
            "pair-features",
            f"features of pairs{pipeline.trainees.title}, {_fold_name(fold)}",
            "features:cache_pairs",
            faces=self._faces(pipeline, "training"),
            part=self._trunk_part(pipeline, fold),
            trainees=pipeline.trainees,
            validation=self._validating(fold),
            probe_px=pipeline.scoring.probe_px,
            cached=self.untrained(pipeline, "training").features if pipeline.is_cached else None,
        )

    def trial(self, pipeline: Pipeline, from_untrained: bool = False) -> Stage:
        """Its record is the study's, so it is never stored as a stage."""
        return stage(
            "trial",
            "trial",
            "trial:cross_validate",
            folds=[self.fold(pipeline, fold) for fold in range(len(self.split.folds))],
            scoring=pipeline.scoring,
            settings=pipeline.second,
            seed=self.seed,
            untrained=self.untrained(pipeline, "validation") if from_untrained else None,
        )

    def refit(self, pipeline: Pipeline) -> Planned:
        return stage(
            "refit",
            "refit of the winner",
            "second_stage:refit_head",
            pipeline.refit_epochs,
            fold=self.fold(pipeline, None),
            settings=pipeline.second,
            seed=self.seed,
            epochs=pipeline.refit_epochs,
        )

    # Models on faces

    def untrained(self, pipeline: Pipeline, who: Who) -> Embedded:
        first, *others = self._untrained_parts(pipeline)
        if pipeline.is_cached and who == "validation" and self.split.folds:
            who = "training"  # It has run on the validation people, as faces of the other folds.
        title = f"backbone features, {self._title(who)}"
        return Embedded(self._features("backbone-features", title, pipeline, who, first), others)

    def model(self, pipeline: Pipeline, name: str, who: Who, fold: int | None = None) -> Embedded:
        """One of the pipeline's `models`."""
        if name == UNTRAINED:
            return self.untrained(pipeline, who)
        trunk = self._trunk(pipeline, fold, who)
        return Embedded(trunk.features, [*trunk.parts, self._last_part(pipeline, name, fold)])

    # Judging

    def baseline(self, pipeline: Pipeline) -> Stage:
        return stage(
            "baseline",
            "untrained model, validation",
            "evaluation:validate",
            model=self.untrained(pipeline, "validation"),
            validation=self.split.folds,
            scoring=pipeline.scoring,
        )

    def costs(self, pipeline: Pipeline) -> Stage:
        network = self.pins.applied_to(pipeline.backbone)
        return stage(
            "costs", "latency and size of a backbone", "costs:measure_costs", network=network
        )

    def test(self, named: Mapping[str, tuple[Pipeline, str]]) -> Stage:
        """Of some pipelines' models, each under a name."""
        models = {
            name: (self.model(own, model, "test"), own.scoring)
            for name, (own, model) in named.items()
        }
        return stage(
            "test", "test", "evaluation:score_test_people", models=models, people=self.tested
        )

    def protocols(self, pipeline: Pipeline, settings: ProtocolSettings) -> list[Stage]:
        """On the test people, and then on each table that is only tested."""
        tested: list[Who] = ["test", *self.test_tables]
        return [
            stage(
                "protocols",
                f"protocols, {self._title(who)}",
                "evaluation:measure_protocols",
                models={name: self.model(pipeline, name, who) for name in pipeline.models},
                faces=self._faces(pipeline, who),
                captures=who.captures if isinstance(who, TestTable) else self.captures,
                settings=settings,
                seed=self.seed,
            )
            for who in tested
        ]

    def inspection(self, pipeline: Pipeline) -> Stage:
        """Of the model before its last stage of training, and after."""
        return stage(
            "inspection",
            "t-SNE and failures",
            "inspection:inspect_models",
            models={name: self.model(pipeline, name, "test") for name in pipeline.models[-2:]},
            faces=self._faces(pipeline, "test"),
            scoring=pipeline.scoring,
            seed=self.seed,
        )

    def export(self, pipeline: Pipeline, name: str) -> Stage:
        parts: list[Any] = self._untrained_parts(pipeline)
        if name != UNTRAINED:
            trained = self._trunk_part(pipeline, None), self._last_part(pipeline, name, None)
            parts = [*parts[: pipeline.is_cached], *trained]
        title = f"export of the {name} model"
        return stage("export", title, "export:export_model", first=parts[0], others=parts[1:])

    def views(self, pipeline: Pipeline, who: Who) -> Stage | None:
        """Training may take synthetic views. Scoring needs them only for want of probes."""
        views: Planned = self._faces(pipeline, who).views
        return views or None

    def _untrained_parts(self, pipeline: Pipeline) -> list[Any]:
        """The body is apart where a last layer will train on its output."""
        own = pipeline.backbone.with_(trainable=False)
        # Weights that are read from somewhere are the same for any seed, and so are shared.
        seed = 0 if own.is_pretrained else self.seed
        apart = pipeline.is_cached and own.has_last_layer and bool(self.split.folds)
        portions = ("body", "last") if apart else ("whole",)
        return [Untrained(self.pins.applied_to(own), seed, portion) for portion in portions]

    def _trunk(self, pipeline: Pipeline, fold: int | None, who: Who) -> Embedded:
        trunk = self._trunk_part(pipeline, fold)
        if pipeline.is_cached:
            return Embedded(self.untrained(pipeline, who).features, [trunk])
        developing = who in ("training", "validation")
        whose = _fold_name(fold) if developing else self._title(who)
        title = f"features{pipeline.trainees.title}, {whose}"
        people = self._validating(fold) if who == "validation" else ()
        return Embedded(self._features("features", title, pipeline, who, trunk, people), [])

    def _trunk_part(self, pipeline: Pipeline, fold: int | None) -> Trunk:
        backbone = self.pins.applied_to(pipeline.backbone)
        return Trunk(backbone, pipeline.first, self.first_stage(pipeline, fold))

    def _last_part(self, pipeline: Pipeline, name: str, fold: int | None) -> Any:
        first = self.first_stage(pipeline, fold)
        if name == pipeline.first.MODEL:
            return EmbeddingLayer(first)
        assert pipeline.second
        return TrainedHead(pipeline.second, first, self.refit(pipeline), self.seed)

    def _features(
        self,
        kind: str,
        title: str,
        pipeline: Pipeline,
        who: Who,
        part: Any,
        only: tuple[str, ...] = (),
    ) -> Planned:
        faces, scoring = self._faces(pipeline, who), pipeline.scoring
        # The protocols know the downsampled view by its place after the mirrored one.
        needs_mirrors = {
            "validation": scoring.enrols_mirrors,
            "test": self.tests_mirrors or bool(scoring.probe_px),
        }
        return stage(
            kind,
            title,
            "features:cache_features",
            faces=replace(faces, people=only) if only and not faces.views else faces,
            part=part,
            mirrored=isinstance(who, TestTable) or needs_mirrors.get(who, True),
            probe_px=scoring.probe_px,
        )

    def _faces(self, pipeline: Pipeline, who: Who) -> Faces:
        if isinstance(who, TestTable):
            table: Planned = who.table
            return Faces([table], who.people)
        own_only = pipeline.trainees.sources in ("target", "others_then_target")
        chosen = slice(0 if who == "training" and not own_only else -1, None)
        tables: list[Planned] = self.tables[chosen]
        people, barred = (
            self.tested if who == "test" else self.split.development,
            self.barred[chosen],
        )
        if self.captures != "views" and not (who == "training" and pipeline.synthesis.share):
            return Faces(tables, people, barred)
        views: Planned = stage(
            "synthesis",
            f"synthetic views, {'test' if who == 'test' else 'development'} people",
            "synthesis:synthesize_views",
            tables=tables,
            people=people,
            barred=barred,
            settings=self.pins.applied_to(pipeline.synthesis.for_rendering()),
        )
        return Faces(tables, people, barred, views)

    def _validating(self, fold: int | None) -> tuple[str, ...]:
        return () if fold is None else self.split.folds[fold]

    def _title(self, who: Who) -> str:
        if isinstance(who, TestTable):
            return who.name
        return f"{who} faces" if self.split.folds else "everyone"


def _fold_name(fold: int | None) -> str:
    return "all development people" if fold is None else f"fold {fold + 1}"
