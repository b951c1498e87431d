"""The stages of a study, and what each is allowed to see.

The test people appear in the stages that test, and nowhere else.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from poseface.data.selection import Runs
from poseface.data.splits import Split
from poseface.evaluation.lineup import Captures
from poseface.location import Location
from poseface.models.settings import BackboneSettings
from poseface.settings import Settings
from posetune.study.conventions import Conventions, stated_of
from posetune.study.data import TestTable
from posetune.study.schema import StudySettings
from posetune.study.stage import ByContent, Stage

Model = Literal["untrained", "embedding", "reconstruction"]
MODELS: tuple[Model, ...] = ("untrained", "embedding", "reconstruction")
_Faces = Literal["training", "validation", "test"] | TestTable


@dataclass(frozen=True)
class BaseGraph:
    """Plain data, so that a worker builds the same stages as the driver."""

    tables: list[Stage | ByContent]
    split: Split
    seed: int
    code: dict[str, str]
    """By kind of stage, and by `module:name` for the user's own."""
    files: dict[str, tuple[Location, str]]
    """For each file or folder that a setting names, its place and its hash."""
    barred: tuple[Runs, ...]
    """For each table, the rows that no stage may use."""
    conventions: Conventions

    def pinned(self, settings: Settings) -> Settings | ByContent:
        """So that a file among them counts by what it holds."""
        named = {k: self.files[v] for k, v in settings if isinstance(v, str) and v in self.files}
        if not named:
            return settings
        if isinstance(settings, BackboneSettings):
            settings = settings.model_copy(update=dict(self.conventions[stated_of(settings)]))
        return ByContent(
            settings.model_copy(update={key: str(place) for key, (place, _) in named.items()}),
            settings.model_copy(update={key: digest for key, (_, digest) in named.items()}),
        )

    def seed_of(self, backbone: BackboneSettings) -> int:
        """Weights that are read from somewhere are the same for any seed, and so are shared."""
        published = backbone.backbone.startswith("timm/") and backbone.pretrained
        return 0 if published or backbone.is_file else self.seed

    def stage(self, kind: str, title: str, epochs: int = 0, **arguments: Any) -> Stage:
        given = (a.value if isinstance(a, ByContent) else a for a in arguments.values())
        values = [value for a in given if isinstance(a, Settings) for _, value in a]
        names = [n for value in values for n in (value if isinstance(value, tuple) else [value])]
        plugins = {
            n: self.code[n] for n in names if isinstance(n, str) and ":" in n and n in self.code
        }
        return Stage(kind, title, self.code[kind], arguments, epochs, plugins)


@dataclass(frozen=True)
class Graph(BaseGraph):
    """Each method takes the settings of one trial."""

    captures: Captures
    test_tables: Sequence[TestTable]

    def embedding(self, settings: StudySettings, fold: int | None) -> Stage:
        """A fold's trunk. Fold `None` trains on every development person, for the refit."""
        own, start = settings.embedding, None
        who = fold_name(fold)
        if own.sources == "others":  # It sees nobody of the target, so every fold shares it.
            fold, who = None, "the other tables"
        elif own.sources == "others_then_target":
            first = own.model_copy(update={"sources": "others"})
            start = self.embedding(settings.model_copy(update={"embedding": first}), None)
        faces = self._faces(settings, "training")
        return self.stage(
            "embedding",
            f"embedding, {who}",
            epochs=own.epochs,
            **faces,
            view_share=settings.synthesis.share,
            validation=() if fold is None else self.split.folds[fold],
            captures=self.captures,
            probe_px=None if fold is None else settings.protocol.distant_px,
            settings=self.pinned(own),
            seed=self.seed,
            start=start,
            frozen_features=self._backbone_features(settings, "training") if own.frozen else None,
        )

    def fold_features(self, settings: StudySettings) -> list[Stage]:
        """What a trial needs. One that does not reconstruct needs no training faces."""
        faces: _Faces = "training" if settings.reconstruction.epochs else "validation"
        return [self._rich_features(settings, fold, faces) for fold in range(len(self.split.folds))]

    def refit_inputs(self, settings: StudySettings) -> Stage:
        if settings.reconstruction.epochs:
            return self._rich_features(settings, None, "training")
        return self.embedding(settings, None)

    def trial_arguments(self, settings: StudySettings) -> dict[str, Any]:
        """What `cross_validate` takes besides its own settings, or else what `validate` takes."""
        embeddings = [self.embedding(settings, fold) for fold in range(len(self.split.folds))]
        features = self.fold_features(settings)
        if settings.reconstruction.epochs:
            own = {"embeddings": embeddings, "features": features, "seed": self.seed}
        else:
            own = {"models": list(map(list, zip(features, embeddings, strict=True)))}
        return own | {"validation": self.split.folds} | self._scoring(settings)

    def baseline(self, settings: StudySettings) -> Stage:
        features = self._backbone_features(settings, "validation")
        return self.stage(
            "baseline",
            "untrained model, validation",
            models=[[features, None]] * len(self.split.folds),
            validation=self.split.folds,
            **self._scoring(settings),
        )

    def refit(self, settings: StudySettings) -> Stage:
        return self.stage(
            "refit",
            "refit of the winner",
            epochs=settings.reconstruction.epochs,
            embedding=self.embedding(settings, None),
            features=self.refit_inputs(settings),
            settings=settings.reconstruction,
            seed=self.seed,
        )

    def test(self, settings: StudySettings) -> Stage:
        models = self._models(settings, "test")
        return self.stage("test", "test", models=models, **self._scoring(settings))

    def protocols(self, settings: StudySettings) -> list[Stage]:
        """On the test people, and then on each table that is only tested."""
        return [
            self.stage(
                "protocols",
                f"protocols, {_title(faces)}",
                models=self._models(settings, faces),
                **self._faces(settings, faces),
                captures=faces.captures if isinstance(faces, TestTable) else self.captures,
                settings=settings.protocol.for_measuring(),
                seed=settings.seed,
            )
            for faces in self._tested()
        ]

    def inspection(self, settings: StudySettings) -> Stage:
        """Of the model before its last stage of training, and after."""
        return self.stage(
            "inspection",
            "t-SNE and failures",
            models=dict(list(self._models(settings, "test").items())[-2:]),
            **self._faces(settings, "test"),
            **self._scoring(settings),
            seed=self.seed,
        )

    def export(self, model: Model, settings: StudySettings) -> Stage:
        return self.stage(
            "export",
            f"export of the {model} model",
            settings=self.pinned(backbone := settings.embedding.only_backbone()),
            seed=self.seed_of(backbone),
            embedding=None if model == "untrained" else self.embedding(settings, None),
            reconstruction=self.refit(settings) if model == "reconstruction" else None,
        )

    def _tested(self) -> list[_Faces]:
        return ["test", *self.test_tables]

    def _scoring(self, settings: StudySettings) -> dict[str, Any]:
        return {"captures": self.captures, "probe_px": settings.protocol.distant_px}

    def _models(self, settings: StudySettings, faces: _Faces) -> dict[str, list[Stage | None]]:
        rich = self._rich_features(settings, None, faces)
        models: dict[str, list[Stage | None]] = {
            "untrained": [self._backbone_features(settings, faces), None],
            "embedding": [rich, self.embedding(settings, None)],
        }
        if settings.reconstruction.epochs:
            models["reconstruction"] = [rich, self.refit(settings)]
        return models

    def _backbone_features(self, settings: StudySettings, faces: _Faces) -> Stage:
        backbone = settings.embedding.only_backbone()
        # A frozen backbone has run on the validation people already, as faces of other folds.
        faces = "training" if backbone.frozen and faces == "validation" else faces
        return self.stage(
            "backbone-features",
            f"backbone features, {_title(faces)}",
            **self._features_of(settings, faces),
            seed=self.seed_of(backbone),
        )

    def _rich_features(self, settings: StudySettings, fold: int | None, faces: _Faces) -> Stage:
        frozen = settings.embedding.frozen
        who = fold_name(fold) if faces in ("training", "validation") else _title(faces)
        return self.stage(
            "features",
            f"features, {who}",
            **self._features_of(settings, faces),
            embedding=self.embedding(settings, fold),
            frozen_features=self._backbone_features(settings, faces) if frozen else None,
        )

    def _features_of(self, settings: StudySettings, faces: _Faces) -> dict[str, Any]:
        return self._faces(settings, faces) | {
            "mirrored": faces != "validation",
            "probe_px": settings.protocol.distant_px,
            "settings": self.pinned(settings.embedding.only_backbone()),
        }

    def _faces(self, settings: StudySettings, faces: _Faces) -> dict[str, Any]:
        """Training needs every table and any views. Scoring needs views only for want of probes."""
        if isinstance(faces, TestTable):
            return {"tables": [faces.table], "barred": (), "people": faces.people, "views": None}
        own_only = settings.embedding.sources in ("target", "others_then_target")
        tables = slice(0 if faces == "training" and not own_only else -1, None)
        chosen: dict[str, Any] = {
            "tables": self.tables[tables],
            "barred": self.barred[tables],
            "people": self.split.test if faces == "test" else self.split.development,
        }
        if self.captures != "views" and not (faces == "training" and settings.synthesis.share):
            return chosen | {"views": None}
        title = f"synthetic views, {'test' if faces == 'test' else 'development'} people"
        making = self.pinned(settings.synthesis.for_rendering())
        return chosen | {"views": self.stage("synthesis", title, **chosen, settings=making)}


def fold_name(fold: int | None) -> str:
    return "all development people" if fold is None else f"fold {fold + 1}"


def _title(faces: _Faces) -> str:
    return faces.name if isinstance(faces, TestTable) else f"{faces} faces"
