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
    """The fraction of training photos that stay at full resolution. The rest are downsampled."""
    smallest_px: Side = "auto"
    """The smallest side, in pixels, that a training photo is downsampled to before it is enlarged
    again. `auto` is 0.75 times `protocol.probe_px`, or 16 if that is not set."""
    largest_px: Side = "auto"
    """The largest side, in pixels, that a training photo is downsampled to before it is enlarged
    again. `auto` is 1.5 times `protocol.probe_px`, or 64 if that is not set."""
    cheap_share: Share = 0.5
    """The fraction of downsampled photos that also get blur, noise and JPEG compression, as from a
    cheap camera."""
    blur_px: float = Field(0.7, ge=0, le=8)
    """The largest standard deviation of the blur, in pixels of the downsampled photo."""
    noise: float = Field(7, ge=0, le=128)
    """The largest standard deviation of the added noise, in intensity levels out of 255."""
    worst_jpeg: int = Field(40, ge=1, le=100)
    """The lowest JPEG quality that is applied. At 100, nothing is compressed."""
    misalignment: float = Field(0.02, ge=0, le=0.25)
    """The largest alignment jitter of a downsampled photo. It bounds the shift (as a fraction of
    the side), the relative change of scale, and the rotation (in radians). The starting model sees
    the photo without jitter."""


class AdaptationSettings(FirstStageSettings, Camera):
    NETWORK: ClassVar = "poseface.methods.adaptation.network:AdaptationNet"
    SECTION: ClassVar = "adaptation"
    MODEL: ClassVar = "embedding"
    TITLE: ClassVar = "adaptation"
    NEEDS_CENTRES: ClassVar = True

    gamma_distil: float = Field(1.0, ge=0)
    """The weight of the distillation loss: the cosine distance to the starting model's embedding of
    the same photo at full resolution. It needs no identity labels."""
    gamma_pair: float = Field(0.0, ge=0)
    """The weight of the cosine distance to the person's class centre, which is the starting model's
    mean embedding of their photos."""
    gamma_identity: float = Field(0.4, ge=0)
    """The weight of the identity loss. A higher weight fits your own data better, and generalises
    worse to other data."""
    loss: str = "supcon"
    """The identity loss: `supcon`, `npair`, `triplet`, `cosface`, `arcface`, `softmax`, or your own
    as `module:name`. For `cosface`, `arcface` and `softmax`, the classifier is fixed at the
    starting model's mean embedding of each person."""
    variety: Share = 0.3
    """The fraction of training photos that are warped, recoloured and blended with another photo
    before either the starting or the adapted model sees them. They stand in for people and scenes
    that the data lacks."""
    depth: float = Field(0.4, gt=0, le=1)
    """The fraction of the backbone's layers that are trained, counted from the input."""
    rank: Annotated[int, Field(ge=1, le=1024)] | Literal["full"] = "full"
    """The rank of a low-rank adapter (LoRA) on each trained layer. With `full`, the weight updates
    have full rank."""
    blend: float = Field(0.8, gt=0, le=1)
    """The interpolation between the starting weights (0) and the fully adapted weights (1). It is
    applied after training, so searching it needs no retraining."""
    epochs: Epochs = 60
    """The number of training epochs. Each is one pass over the training images, or over
    `epoch_images` of them if there are more."""
    epoch_images: int = Field(1024, ge=2, le=10**9)
    """The largest number of images in one epoch, so that a large data set does not take much longer
    than a small one."""
    batch_size: BatchSize = 16
    """The number of images in each training step, summed over all workers."""
    learning_rate: float = Field(2e-3, gt=0)
    """The peak learning rate, reached at the end of the warm-up. It is relative: each weight's step
    is scaled by the root mean square of its filter's weights."""
    schedule: Schedule = "cosine"
    """The learning-rate schedule: `step` decay, `cosine` or `linear` decay to zero, or
    `constant`."""
    warmup_epochs: float = Field(1.0, ge=0)
    """The number of warm-up epochs, over which the learning rate rises linearly from zero."""
    shift: float = Field(0.03, ge=0, le=0.5)
    """The largest random translation of a training image, as a fraction of its side. The starting
    and the adapted model see the same translation."""
    freeze_batch_norm: bool = True
    """Whether to freeze the running statistics of batch normalisation during training."""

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
            idle |= dict.fromkeys(Camera.model_fields.keys() - {"sharp_share"}, "sharp_share is 1")
        return idle
