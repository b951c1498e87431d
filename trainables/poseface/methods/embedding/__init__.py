"""The rich feature embedding of Peng et al. (§3.2), a first-stage method."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from poseface.methods.settings import FirstStageSettings
from poseface.models.settings import BackboneSettings
from poseface.settings import Idle, Reads
from poseface.training.settings import Schedule


class EmbeddingSettings(FirstStageSettings):
    """Equation 2. The defaults of the optimiser and its schedule are the paper's."""

    NETWORK: ClassVar = "poseface.methods.embedding.network:EmbeddingNet"
    SECTION: ClassVar = "embedding"
    MODEL: ClassVar = "embedding"
    TITLE: ClassVar = "embedding"

    lambda_identity: float = Field(1.0, gt=0)
    """The weight λ of the identity loss."""
    lambda_pose: float = Field(0.1, ge=0)
    """The weight λ of the pose regression loss, which is the squared error of the 7 normalised pose
    parameters."""
    lambda_landmarks: float = Field(0.01, ge=0)
    """The weight λ of the landmark regression loss, which is the squared error of the 136
    normalised landmark coordinates."""
    embedding_size: Annotated[int, Field(ge=2, le=4096)] | Literal["auto"] = "auto"
    """The dimension of the identity embedding, by which faces are matched. `auto` is 256. If the
    backbone is a recogniser's file, `auto` is that recogniser's own dimension, and training starts
    from its embeddings."""
    schedule: Schedule = "step"
    """The learning-rate schedule: `step` decay, `cosine` or `linear` decay to zero, or
    `constant`."""
    mirror: bool = True
    """Whether to flip a random half of the training images horizontally, along with their pose and
    landmark labels."""
    shift: float = Field(0.045, ge=0, le=0.5)
    """The largest random translation of a training image, as a fraction of its side. It is not
    applied if the backbone is frozen."""
    early_scale: float = Field(1.0, ge=0.25, le=1)
    """Progressive resizing: the side of the training images in the early epochs, as a fraction of
    the backbone's input. At 0.5, those epochs need a quarter of the arithmetic. The backbone must
    accept any size, as convolutional networks with global pooling do."""
    early_share: float = Field(0.7, gt=0, lt=1)
    """The fraction of the epochs that train at `early_scale`, rounded down. The rest train at full
    size."""

    @property
    def mirrors_at_random(self) -> bool:
        return self.mirror

    def scale_at(self, epoch: int) -> float:
        return self.early_scale if epoch <= self.early_share * self.epochs + 1e-9 else 1

    def idle_behind(self, backbone: BackboneSettings, reads: Reads) -> Idle:
        idle = super().idle_behind(backbone, reads)
        if self.is_cached(backbone):
            idle |= dict.fromkeys(("early_scale", "early_share"), idle["shift"])
        elif self.early_scale == 1:
            idle["early_share"] = "early_scale is 1"
        return idle

    def labels_taught(self) -> dict[str, str]:
        return {"lambda_pose": "pose", "lambda_landmarks": "landmarks"}
