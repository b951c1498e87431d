"""The stages of a study, and what each is allowed to see.

The test people appear in `test` and nowhere else.
"""

from dataclasses import dataclass
from typing import Any, Literal

from poseface.data.selection import Runs
from poseface.data.splits import Split
from poseface.evaluation.lineup import Captures
from poseface.location import Location
from poseface.models.settings import BackboneSettings
from poseface.stages.settings import EmbeddingSettings, ReconstructionSettings
from posetune.study.stage import ByContent, Stage

Model = Literal["untrained", "embedding", "reconstruction"]
MODELS: tuple[Model, ...] = ("untrained", "embedding", "reconstruction")
_Faces = Literal["training", "validation", "test"]


@dataclass(frozen=True)
class BaseGraph:
    """Plain data, so that a worker builds the same stages as the driver."""

    tables: list[Stage | ByContent]
    split: Split
    seed: int
    code: dict[str, str]
    recognisers: dict[str, tuple[Location, str]]
    """For each backbone file as the study names it, its place and its hash."""
    barred: tuple[Runs, ...]
    """For each table, the rows that no stage may use."""

    def pinned(self, settings: BackboneSettings) -> BackboneSettings | ByContent:
        if not settings.is_file:
            return settings
        place, digest = self.recognisers[settings.backbone]
        return ByContent(
            settings.model_copy(update={"backbone": str(place)}),
            settings.model_copy(update={"backbone": digest}),
        )

    def stage(self, kind: str, title: str, epochs: int = 0, **arguments: Any) -> Stage:
        return Stage(kind, title, self.code[kind], arguments, epochs)


@dataclass(frozen=True)
class Graph(BaseGraph):
    captures: Captures

    def embedding(self, settings: EmbeddingSettings, fold: int | None) -> Stage:
        """A fold's trunk. Fold `None` trains on every development person, for the refit."""
        return self.stage(
            "embedding",
            f"embedding, {fold_name(fold)}",
            epochs=settings.epochs,
            tables=self.tables,
            people=self.split.development,
            barred=self.barred,
            validation=() if fold is None else self.split.folds[fold],
            captures=self.captures,
            settings=self.pinned(settings),
            seed=self.seed,
            frozen_features=self._backbone_features(settings, "training")
            if settings.frozen
            else None,
        )

    def features(self, settings: EmbeddingSettings, fold: int | None) -> Stage:
        return self._rich_features(settings, fold, "training")

    def fold_features(self, settings: EmbeddingSettings) -> list[Stage]:
        return [self.features(settings, fold) for fold in range(len(self.split.folds))]

    def trial_arguments(self, settings: EmbeddingSettings) -> dict[str, Any]:
        """What `cross_validate` takes, besides its own settings."""
        return {
            "embeddings": [self.embedding(settings, fold) for fold in range(len(self.split.folds))],
            "features": self.fold_features(settings),
            "validation": self.split.folds,
            "captures": self.captures,
            "seed": self.seed,
        }

    def baseline(self, settings: EmbeddingSettings) -> Stage:
        return self.stage(
            "baseline",
            "untrained model, validation",
            features=self._backbone_features(
                settings, "training" if settings.frozen else "validation"
            ),
            validation=self.split.folds,
            captures=self.captures,
        )

    def refit(self, embedding: EmbeddingSettings, reconstruction: ReconstructionSettings) -> Stage:
        return self.stage(
            "refit",
            "refit of the winner",
            epochs=reconstruction.epochs,
            embedding=self.embedding(embedding, None),
            features=self.features(embedding, None),
            settings=reconstruction,
            seed=self.seed,
        )

    def test(self, embedding: EmbeddingSettings, reconstruction: ReconstructionSettings) -> Stage:
        return self.stage(
            "test",
            "test",
            reconstruction=self.refit(embedding, reconstruction),
            embedding=self.embedding(embedding, None),
            backbone_features=self._backbone_features(embedding, "test"),
            rich_features=self._rich_features(embedding, None, "test"),
            captures=self.captures,
        )

    def export(
        self, model: Model, embedding: EmbeddingSettings, reconstruction: ReconstructionSettings
    ) -> Stage:
        return self.stage(
            "export",
            f"export of the {model} model",
            settings=self.pinned(embedding.only_backbone()),
            seed=self.seed,
            embedding=None if model == "untrained" else self.embedding(embedding, None),
            reconstruction=self.refit(embedding, reconstruction)
            if model == "reconstruction"
            else None,
        )

    def _backbone_features(self, settings: EmbeddingSettings, faces: _Faces) -> Stage:
        return self.stage(
            "backbone-features",
            f"backbone features, {faces} faces",
            **self._faces(faces),
            settings=self.pinned(settings.only_backbone()),
            seed=self.seed,
        )

    def _rich_features(self, settings: EmbeddingSettings, fold: int | None, faces: _Faces) -> Stage:
        return self.stage(
            "features",
            f"features, {'test people' if faces == 'test' else fold_name(fold)}",
            **self._faces(faces),
            settings=self.pinned(settings.only_backbone()),
            embedding=self.embedding(settings, fold),
            frozen_features=self._backbone_features(settings, faces) if settings.frozen else None,
        )

    def _faces(self, faces: _Faces) -> dict[str, Any]:
        """Training needs every table and the mirrors; scoring needs only the target as it is."""
        tables = slice(0 if faces == "training" else -1, None)
        return {
            "tables": self.tables[tables],
            "barred": self.barred[tables],
            "people": self.split.test if faces == "test" else self.split.development,
            "mirrored": faces == "training",
        }


def fold_name(fold: int | None) -> str:
    return "all development people" if fold is None else f"fold {fold + 1}"
