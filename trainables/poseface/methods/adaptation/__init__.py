"""Adapting a pretrained recogniser to distant probes, a first-stage method."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field

from poseface.methods.settings import FirstStageSettings
from poseface.models.settings import LossSettings
from poseface.settings import Idle, Reads, Settings
from poseface.training.settings import BatchSize, Epochs, Schedule

Share = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[float, Field(ge=4, le=1024)] | Literal["auto"]

_AROUND_THE_PROBES = (0.75, 1.5)
_WITHOUT_PROBES_PX = (16, 64)


class Camera(Settings):
    """What training does to a sharp photo, so that it looks like a probe."""

    sharp_share: Share = 0.3
    """Of the photos, which stay sharp."""
    smallest_px: Side = "auto"
    """The others are shrunk to a side between this and `largest_px`, and enlarged again. `auto` is
    0.75 times `protocol.probe_px`, or 16."""
    largest_px: Side = "auto"
    """`auto` is 1.5 times `protocol.probe_px`, or 64."""
    cheap_share: Share = 0.5
    """Of the shrunken photos, which also get blur, noise and compression."""
    blur_px: float = Field(0.7, ge=0, le=8)
    """The largest standard deviation of the blur, in pixels of the shrunken photo."""
    noise: float = Field(7, ge=0, le=128)
    """The largest standard deviation of the noise, in levels out of 255."""
    worst_jpeg: int = Field(40, ge=1, le=100)
    """The lowest JPEG quality. At 100 nothing is compressed."""
    misalignment: float = Field(0.02, ge=0, le=0.25)
    """The largest error of a shrunken photo's crop: a share of its side, of its scale, and of a
    radian. The original recogniser sees the photo without it."""


class AdaptationSettings(FirstStageSettings, Camera):
    NETWORK: ClassVar = "poseface.methods.adaptation.network:AdaptationNet"
    SECTION: ClassVar = "adaptation"
    MODEL: ClassVar = "embedding"
    TITLE: ClassVar = "adaptation"
    NEEDS_CENTRES: ClassVar = True

    gamma_distil: float = Field(1.0, ge=0)
    """The weight of the cosine distance to what the original gives for the same photo, sharp. It
    needs no labels."""
    gamma_pair: float = Field(0.0, ge=0)
    """The weight of the cosine distance to the original's mean for the person's photos."""
    gamma_identity: float = Field(0.4, ge=0)
    """The weight of the identity loss. More fits your own photos better, and others worse."""
    loss: str = "supcon"
    """The identity loss: `supcon`, `npair`, `triplet`, `module:name`, or `cosface`, `arcface` or
    `softmax`, whose classifier is those means."""
    variety: Share = 0.3
    """Of the photos, which are warped, recoloured and blended with another before either model
    sees them. They stand in for people and places that the table lacks."""
    depth: float = Field(0.4, gt=0, le=1)
    """The share of the layers that train, from the input onwards."""
    rank: Annotated[int, Field(ge=1, le=1024)] | Literal["full"] = "full"
    """With a number, each layer's change is a low-rank adapter of that rank."""
    blend: float = Field(0.8, gt=0, le=1)
    """The share of the change in the weights that is kept. Searching it trains nothing anew."""
    epochs: Epochs = 60
    """Passes over the training images, or over `epoch_images` of them."""
    epoch_images: int = Field(1024, ge=2, le=10**9)
    """An epoch ends after this many, so that a large table does not take much longer."""
    batch_size: BatchSize = 16
    """Images a step, over all workers together."""
    learning_rate: float = Field(2e-3, gt=0)
    """At the end of the warm-up. A weight's step is this share of the size of its filter."""
    schedule: Schedule = "cosine"
    """How the learning rate falls: in steps, or to zero along a cosine or a line, or not at all."""
    warmup_epochs: float = Field(1.0, ge=0)
    """The learning rate rises from zero over this many epochs, step by step."""
    shift: float = Field(0.03, ge=0, le=0.5)
    """The largest random shift, as a fraction of the image's side. Both models see it."""
    freeze_batch_norm: bool = True
    """Keep batch-norm statistics as they start."""

    @property
    def mirrors_at_random(self) -> bool:
        return True

    @property
    def most_steps(self) -> int:
        return -(-self.epoch_images // self.batch_size)

    def for_probes(self, probe_px: int | None) -> Self:
        usual = [probe_px * n for n in _AROUND_THE_PROBES] if probe_px else _WITHOUT_PROBES_PX
        sides = zip(("smallest_px", "largest_px"), usual, strict=True)
        return self.with_(**{key: float(px) for key, px in sides if getattr(self, key) == "auto"})

    def identity_loss(self) -> LossSettings:
        """A pair loss would order the batches, even without a weight."""
        return super().identity_loss() if self.gamma_identity else LossSettings(loss="cosface")

    def loss_to_pass_on(self) -> LossSettings:
        return LossSettings(loss="cosface")

    def for_training(self) -> Self:
        return self.with_(blend=1.0)

    def idle(self, reads: Reads) -> Idle:
        idle = super().idle(reads)
        if not self.gamma_identity:
            idle |= dict.fromkeys(LossSettings.model_fields, "the identity loss has no weight")
        if not self.cheap_share:
            idle |= dict.fromkeys(("blur_px", "noise", "worst_jpeg"), "cheap_share is 0")
        if self.sharp_share == 1:
            idle |= dict.fromkeys(Camera.model_fields.keys() - {"sharp_share"}, "all stay sharp")
        return idle
