"""The settings of the training stages. This module loads no torch, so planning stays quick."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from poseface.models.settings import BackboneSettings, LossSettings
from poseface.settings import LARGEST_BATCH, MOST_EPOCHS, Settings
from poseface.stages.trainees import Trainees

Precision = Literal["auto", "float32", "bfloat16", "float16"]


class Arithmetic(Settings):
    """How the training loop computes. Neither changes a result by more than rounding."""

    precision: Precision = "auto"
    """`auto` is mixed precision where the device is fast at it, else float32."""
    compile: bool = False
    """Use `torch.compile`, and on a GPU its CUDA graphs. It takes up to a minute to start, needs a
    C++ compiler, and has not been tried on a GPU."""


class EmbeddingSettings(Arithmetic, Trainees, LossSettings, BackboneSettings):
    """Equation 2. The optimiser and its schedule are the paper's."""

    lambda_identity: float = Field(1.0, gt=0)
    """The weight of the identity loss."""
    lambda_pose: float = Field(0.1, ge=0)
    """The weight of the squared error of the 7 normalised pose values."""
    lambda_landmarks: float = Field(0.01, ge=0)
    """The weight of the squared error of the 136 normalised landmark coordinates."""
    epochs: int = Field(20, ge=1, le=MOST_EPOCHS)
    """Passes over the training images."""
    batch_size: int = Field(128, ge=2, le=LARGEST_BATCH)
    """Images a step, over all workers together. A pair loss rounds it down to whole runs of one
    person."""
    learning_rate: float = Field(3e-4, gt=0)
    """Adam's, at the start."""
    decay: float = Field(0.25, gt=0, le=1)
    """Multiplies the learning rate every `decay_epochs`."""
    decay_epochs: int = Field(5, ge=1, le=MOST_EPOCHS)
    """Epochs between drops in the learning rate."""
    mirror: bool = True
    """Mirror half of the training images, and their labels."""
    shift: float = Field(0.045, ge=0, le=0.5)
    """The largest random shift, as a fraction of the image's side. A frozen backbone has none."""
    freeze_batch_norm: bool = False
    """Keep batch-norm statistics as they start."""

    def only_backbone(self) -> BackboneSettings:
        return BackboneSettings(**self.model_dump(include=set(BackboneSettings.model_fields)))


class ReconstructionSettings(Arithmetic, LossSettings):
    """Equation 3. Its norms are sums over 512 features, so a γ of 1/512 weighs their mean as 1."""

    LOSSES: ClassVar[tuple[str, ...]] = ("same", *LossSettings.LOSSES)

    loss: str = "same"
    """Any value of `embedding.loss`, or `same`: the loss that trained the trunk, whose scale and
    margin `auto` then means."""
    gamma_identity: float = Field(1.0, ge=0)
    """The weight of the identity loss. Under Adam only the γ ratios matter."""
    gamma_self: float = Field(0.002, ge=0)
    """The weight of self reconstruction, a sum over 512 features."""
    gamma_cross: float = Field(0.002, ge=0)
    """The weight of cross reconstruction, a sum over 512 features."""
    gamma_pair: float = Field(0.0, ge=0)
    """The weight of the squared distance between a pair's 256 identity features (§5.4)."""
    learning_rate: float = Field(1e-4, gt=0)
    """Adam's."""
    epochs: int = Field(30, ge=0, le=MOST_EPOCHS)
    """The limit. An epoch pairs each non-frontal face with a reference."""
    patience: int = Field(5, ge=1, le=MOST_EPOCHS)
    """Stop after this many epochs without a better validation score."""
    batch_size: int = Field(128, ge=1, le=LARGEST_BATCH)
    """Pairs a step in each fold, over all workers together."""
    mirror: bool = True
    """Use the mirror image's features for half of the faces."""

    @model_validator(mode="after")
    def _has_a_loss(self) -> Self:
        if self.gamma_identity == self.gamma_self == self.gamma_cross == self.gamma_pair == 0:
            raise ValueError("needs at least one γ above zero")
        return self

    def loss_after(self, trunk: LossSettings) -> LossSettings:
        if self.loss != "same":
            return self.only_loss()
        own = self.model_dump(include={"loss_scale", "loss_margin"}, exclude_defaults=True)
        return trunk.model_copy(update=own)


class FineTuningSettings(Arithmetic):
    """ArcFace on a pose set. The loss's defaults are those of Ung et al.'s code."""

    layers: Literal["last", "all"] = "last"
    """The last layer alone, on cached features and with batch norm frozen, or the whole network."""
    epochs: int = Field(10, ge=1, le=MOST_EPOCHS)
    """Passes over the set's faces and their mirrors."""
    batch_size: int = Field(16, ge=2, le=LARGEST_BATCH)
    """Faces a step, over all workers together."""
    optimiser: Literal["adam", "sgd"] = "adam"
    """SGD has a momentum of 0.9."""
    learning_rate: float = Field(3e-4, gt=0)
    """It stays constant."""
    weight_decay: float = Field(5e-4, ge=0)
    """Decoupled, under Adam."""
    scale: float = Field(64, gt=0)
    """ArcFace's scale, which multiplies the cosines."""
    margin_rad: float = Field(0.5, ge=0, le=1.5)
    """ArcFace's margin, added to the angle between a face and its own person's centre."""
    focus: float = Field(2, ge=0)
    """Focal loss's exponent. 0 is plain cross-entropy."""
    freeze_batch_norm: bool = False
    """Keep batch-norm statistics as they start, even when the whole network trains."""


class TrainingSet(Settings):
    poses: str
    mirror: bool
    """Whether each turned face's mirror image trains too, standing in for the opposite side."""
