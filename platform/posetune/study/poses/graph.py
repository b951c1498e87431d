"""The stages of a pose study, and whom each may see.

Only features that nothing trains on, the tables, the final count and the test have test people.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from poseface.evaluation.pose_sets.enrolment import Enrolment, Protocol
from poseface.evaluation.pose_sets.layouts import Layout, Sampling
from poseface.evaluation.pose_sets.settings import PoseSettings
from poseface.models.settings import BackboneSettings
from poseface.training.settings import FineTuningSettings, ReconstructionSettings, TrainingSet
from posetune.study.graph import BaseGraph, fold_name
from posetune.study.stage import Stage

People = tuple[str, ...]


@dataclass(frozen=True)
class Tuning:
    """All that decides a fine-tuned model, besides who trains it."""

    training_set: TrainingSet
    settings: FineTuningSettings

    @property
    def title(self) -> str:
        return self.training_set.poses + " with mirrors" * self.training_set.mirror


@dataclass(frozen=True)
class PoseGraph(BaseGraph):
    """Where nothing trains, everyone is a development person."""

    protocol: Protocol
    recogniser: BackboneSettings
    probe_px: int | None
    caches_body: bool
    """Whether some last layer trains, so that the body's output is worth keeping."""

    def finetuned(self, tuning: Tuning, fold: int | None) -> Stage:
        return self.stage(
            "finetuning",
            f"fine-tuning on {tuning.title}, {fold_name(fold)}",
            epochs=tuning.settings.epochs,
            **self._faces(self.split.development, others=True),
            validation=() if fold is None else self.split.folds[fold],
            grid=self.protocol.grid,
            training_set=tuning.training_set,
            recogniser=self.pinned(self.recogniser),
            settings=tuning.settings,
            seed=self.seed,
            body_features=self._body(test=False) if tuning.settings.layers == "last" else None,
        )

    def start(self, test: bool = False) -> Stage:
        """The features of the recogniser as it starts."""
        people = self.split.test if test else self.split.development
        title = f"untrained, {'test' if test else 'development'} people"
        body = self._body(test) if self.caches_body else None
        return self._features(title, self._faces(people), body_features=body)

    def validating(self, tuning: Tuning, fold: int) -> Stage:
        return self._tuned(tuning, fold, self._faces(self.split.folds[fold]), fold_name(fold))

    def developing(self, tuning: Tuning, fold: int | None) -> Stage:
        """Of the training people too, for reconstruction."""
        faces = self._faces(self.split.development, others=True)
        return self._tuned(tuning, fold, faces, fold_name(fold))

    def testing(self, tuning: Tuning | None) -> Stage:
        if tuning is None:
            return self.start(test=True)
        return self._tuned(tuning, None, self._faces(self.split.test), "test people")

    def refit(self, tuning: Tuning, settings: ReconstructionSettings) -> Stage:
        return self.stage(
            "pose-refit",
            "refit of the winner's reconstruction",
            epochs=settings.epochs,
            finetuned=self.finetuned(tuning, None),
            features=self.developing(tuning, None),
            protocol=self.protocol,
            training_set=tuning.training_set,
            settings=settings,
            seed=self.seed,
        )

    def test(self, models: dict[str, tuple[Tuning | None, Stage | None, Enrolment]]) -> Stage:
        """Each model is its fine-tuning, its refit, and its gallery."""
        return self.stage(
            "pose-test",
            "test",
            models={name: [self.testing(own), *rest] for name, (own, *rest) in models.items()},
            protocol=self.protocol,
        )

    def export(self, tuning: Tuning | None, refit: Stage | None) -> Stage:
        return self.stage(
            "pose-export",
            "export",
            settings=self.pinned(self.recogniser),
            seed=self.seed,
            finetuned=self.finetuned(tuning, None) if tuning else None,
            reconstruction=refit,
        )

    def development_sets(self, settings: PoseSettings, mirrors: bool) -> Stage:
        """The starting recogniser's gallery sets, without the test people."""
        lineups = [[self.start(), self.split.development, 0]]
        return self._sets("development people", lineups, settings, mirrors, ())

    def final_sets(
        self, fold_features: Sequence[Stage], test: Stage, settings: PoseSettings, mirrors: bool
    ) -> Stage:
        """A trained model meets only people that it never saw: each fold apart, and the test."""
        folds = zip(fold_features, self.split.folds, strict=False)
        lineups = [[features, people, n] for n, (features, people) in enumerate(folds, start=1)]
        lineups = lineups or [[self.start(), self.split.development, 0]]
        lineups.append([test, self.split.test, 0])
        return self._sets("everyone", lineups, settings, mirrors, self.split.test)

    def experiments(
        self, layouts: Sequence[Layout], models: dict[str, Stage], sampling: Sampling, margin: float
    ) -> Stage:
        return self.stage(
            "pose-tables",
            "tables of experiments",
            layouts=tuple(layouts),
            models=models,
            people=self.split.test or self.split.development,
            protocol=self.protocol,
            sampling=sampling,
            margin=margin,
            seed=self.seed,
        )

    def _sets(
        self, who: str, lineups: list[Any], settings: PoseSettings, mirrors: bool, test: People
    ) -> Stage:
        return self.stage(
            "gallery-sets",
            f"gallery sets{' with mirrors' * mirrors}, {who}",
            lineups=lineups,
            protocol=self.protocol,
            settings=settings,
            mirrors=mirrors,
            test=test,
            seed=self.seed,
        )

    def _body(self, test: bool) -> Stage:
        faces = self._faces(self.split.test if test else self.split.development, others=not test)
        title = f"all but the last layer, {'test' if test else 'development'} people"
        return self._features(title, faces, body_only=True)

    def _tuned(self, tuning: Tuning, fold: int | None, faces: dict[str, Any], who: str) -> Stage:
        test = faces["people"] == self.split.test
        return self._features(
            f"{tuning.title}, {who}",
            faces,
            finetuned=self.finetuned(tuning, fold),
            body_features=self._body(test) if tuning.settings.layers == "last" else None,
        )

    def _features(self, title: str, faces: dict[str, Any], **network: Any) -> Stage:
        return self.stage(
            "recogniser-features",
            f"features, {title}",
            **faces,
            **network,
            settings=self.pinned(self.recogniser),
            seed=self.seed_of(self.recogniser),
            probe_px=self.probe_px,
        )

    def _faces(self, people: People, others: bool = False) -> dict[str, Any]:
        tables = slice(0 if others else -1, None)
        return {"tables": self.tables[tables], "barred": self.barred[tables], "people": people}
