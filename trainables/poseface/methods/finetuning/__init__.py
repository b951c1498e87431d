"""Fine-tuning a recogniser as Ung et al. do (§4.1.3), a first-stage method."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from poseface.methods.settings import FirstStageSettings
from poseface.models.settings import LossSettings
from poseface.settings import Idle, Reads
from poseface.training.settings import BatchSize, Epochs, Optimiser


class FineTuningSettings(FirstStageSettings):
    """The defaults of the loss are those of Ung et al.'s code."""

    NETWORK: ClassVar = "poseface.methods.finetuning.network:FineTuningNet"
    SECTION: ClassVar = "finetuning"
    MODEL: ClassVar = "finetuned"
    TITLE: ClassVar = "fine-tuning"

    layers: Literal["last", "all"] = "last"
    """Which layers to fine-tune. `last` trains only the last layer, on cached features and with
    batch norm frozen. `all` trains the whole network."""
    embedding_size: Annotated[int, Field(ge=2, le=4096)] | Literal["auto"] = "auto"
    """The dimension of the embedding. `auto` keeps the recogniser's own. A number adds a new,
    randomly initialised last layer of that size."""
    epochs: Epochs = 10
    """The number of passes over the training faces, including any mirror images."""
    batch_size: BatchSize = 16
    """The number of images in each training step, summed over all workers."""
    optimiser: Optimiser = "adam"
    """The optimiser: `adam` (here with decoupled weight decay, the same as `adamw`), `sgd` with a
    momentum of 0.9, or an optimiser class as `module:name`."""
    weight_decay: float = Field(5e-4, ge=0)
    """The optimiser's weight decay."""
    loss: str = "arcface"
    """The identity loss: `arcface`, `softmax`, `npair`, `supcon`, `triplet`, `cosface`, or your own
    as `module:name`."""
    scale: float = Field(64, gt=0)
    """ArcFace's scale s, which multiplies the cosines. `loss_scale` overrides it."""
    margin_rad: float = Field(0.5, ge=0, le=1.5)
    """ArcFace's additive angular margin m, in radians. `loss_margin` overrides it."""
    focus: float = Field(2, ge=0)
    """The focal γ of ArcFace's focal loss. With 0, the loss is plain cross-entropy."""

    @property
    def trains_the_body(self) -> bool:
        return self.layers == "all"

    @property
    def optimiser_name(self) -> str:
        return "adamw" if self.optimiser == "adam" else self.optimiser

    def identity_loss(self) -> LossSettings:
        if self.loss != "arcface":
            return super().identity_loss()
        return LossSettings(
            loss=self.loss,
            loss_scale=self.scale if self.loss_scale == "auto" else self.loss_scale,
            loss_margin=self.margin_rad if self.loss_margin == "auto" else self.loss_margin,
            loss_args={"focus": self.focus} | self.loss_args,
        )

    def loss_to_pass_on(self) -> LossSettings:
        return LossSettings() if self.loss == "arcface" else self.identity_loss()

    def idle(self, reads: Reads) -> Idle:
        replaced = {
            "scale": self.loss_scale != "auto",
            "margin_rad": self.loss_margin != "auto",
            "focus": "focus" in self.loss_args,
        }
        idle = {
            name: "it applies only to ArcFace, and another loss or setting overrides it"
            for name in replaced
            if replaced[name] or self.loss != "arcface"
        }
        if self.layers == "last":
            idle["freeze_batch_norm"] = "batch norm is frozen when only the last layer trains"
        return super().idle(reads) | idle
