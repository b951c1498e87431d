"""The rich feature embedding of Peng et al. (§3.2), a first-stage method."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from poseface.methods.settings import FirstStageSettings
from poseface.training.settings import Schedule


class EmbeddingSettings(FirstStageSettings):
    """Equation 2. The defaults of the optimiser and its schedule are the paper's."""

    NETWORK: ClassVar = "poseface.methods.embedding.network:EmbeddingNet"
    SECTION: ClassVar = "embedding"
    MODEL: ClassVar = "embedding"
    TITLE: ClassVar = "embedding"

    lambda_identity: float = Field(1.0, gt=0)
    """The weight of the identity loss."""
    lambda_pose: float = Field(0.1, ge=0)
    """The weight of the squared error of the 7 normalised pose values."""
    lambda_landmarks: float = Field(0.01, ge=0)
    """The weight of the squared error of the 136 normalised landmark coordinates."""
    embedding_size: Annotated[int, Field(ge=2, le=4096)] | Literal["auto"] = "auto"
    """The number of identity features, by which faces are matched. `auto` is 256. Behind a
    recogniser's file it is the recogniser's own, and training then starts from its embeddings."""
    schedule: Schedule = "step"
    """How the learning rate falls: in steps, or to zero along a cosine or a line, or not at all."""
    mirror: bool = True
    """Mirror half of the training images, and their labels."""
    shift: float = Field(0.045, ge=0, le=0.5)
    """The largest random shift, as a fraction of the image's side. A frozen backbone has none."""

    @property
    def mirrors_at_random(self) -> bool:
        return self.mirror

    def labels_taught(self) -> dict[str, str]:
        return {"lambda_pose": "pose", "lambda_landmarks": "landmarks"}
