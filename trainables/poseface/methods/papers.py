"""Each paper as a list of methods, under the sections of a study file that set them."""

from typing import ClassVar, Self

from pydantic import model_validator

from poseface.methods.adaptation import AdaptationSettings
from poseface.methods.embedding import EmbeddingSettings
from poseface.methods.finetuning import FineTuningSettings
from poseface.methods.reconstruction import ReconstructionSettings
from poseface.methods.settings import NONE, FirstStageSettings, SecondStageSettings
from poseface.models.settings import BUILT_IN, BackboneSettings
from poseface.settings import Settings
from poseface.training.trainees import Trainees


class Paper(Settings):
    BACKBONE: ClassVar[str]
    """The section that names the backbone."""
    FIRST: ClassVar[type[FirstStageSettings]]
    SECOND: ClassVar[type[SecondStageSettings]]

    def methods(self) -> tuple[BackboneSettings, FirstStageSettings, SecondStageSettings]:
        backbone, first = getattr(self, self.BACKBONE), getattr(self, self.FIRST.SECTION)
        second = getattr(self, self.SECOND.SECTION)
        return backbone.part(BackboneSettings), first.part(self.FIRST), second


class EmbeddingSection(EmbeddingSettings, Trainees, BackboneSettings):
    pass


class Peng2017(Paper):
    BACKBONE: ClassVar = "embedding"
    FIRST: ClassVar = EmbeddingSettings
    SECOND: ClassVar = ReconstructionSettings

    embedding: EmbeddingSection = EmbeddingSection()
    """The first stage, which trains the network with Peng et al.'s multi-task loss on identity,
    pose and landmarks (their equation 2)."""
    reconstruction: ReconstructionSettings = ReconstructionSettings()
    """The second stage, which trains a small head on the first stage's cached features. By default
    it is Peng et al.'s feature reconstruction (their equation 3). `reconstruction: none` leaves it
    out."""


class Ung2025(Paper):
    BACKBONE: ClassVar = "recogniser"
    FIRST: ClassVar = FineTuningSettings
    SECOND: ClassVar = ReconstructionSettings

    recogniser: BackboneSettings = BackboneSettings()
    """The model that embeds the gallery and the probes, and that any fine-tuning starts from."""
    finetuning: FineTuningSettings = FineTuningSettings()
    """How the recogniser is fine-tuned on a set of poses."""
    reconstruction: ReconstructionSettings = ReconstructionSettings()
    """The second stage, if it follows fine-tuning."""


class RecogniserSection(Trainees, BackboneSettings):
    trainable: bool = True
    """Whether to convert an ONNX recogniser to torch, so that its own weights can be trained.
    Otherwise it is frozen."""


class Adapting(Paper):
    BACKBONE: ClassVar = "embedding"
    FIRST: ClassVar = AdaptationSettings
    SECOND: ClassVar = ReconstructionSettings

    embedding: RecogniserSection = RecogniserSection()
    """The recogniser to adapt, and the faces that it is trained on."""
    adaptation: AdaptationSettings = AdaptationSettings()
    """Adaptation fine-tunes the recogniser by distillation, so that its embedding of a downsampled
    photo matches the starting model's embedding of the full-resolution photo."""
    reconstruction: ReconstructionSettings = ReconstructionSettings(method=NONE)
    """An optional second stage, which runs only if the study has this section."""

    @model_validator(mode="after")
    def _has_a_recogniser(self) -> Self:
        if self.embedding.backbone in BUILT_IN or self.embedding.frozen:
            raise ValueError(
                "Adaptation trains a pretrained recogniser: give embedding.backbone=MODEL.onnx, "
                "and leave embedding.trainable on"
            )
        return self


PAPERS = (Peng2017, Ung2025, Adapting)
