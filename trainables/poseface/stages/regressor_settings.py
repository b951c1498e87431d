"""How to train the shape regressor. This module loads no torch."""

from typing import Self

from pydantic import Field, model_validator

from poseface.data.face import CROP_PX
from poseface.settings import LARGEST_BATCH, MOST_EPOCHS, SEEDS
from poseface.training.settings import Arithmetic

RECORD = "regressor.json"
"""In a trained regressor's folder, beside its weights."""


class RegressorSettings(Arithmetic):
    width: float = Field(1.0, ge=1 / 32, le=2)
    """The width multiplier for VGG16's channel counts. No layer gets fewer than 16 channels."""
    pretrained: bool = False
    """Start from ImageNet weights, as Peng et al. do."""
    image_size: int = Field(CROP_PX, ge=33, le=512)
    """The side of the input image in pixels."""
    epochs: int = Field(20, ge=1, le=MOST_EPOCHS)
    """The number of passes over the training images."""
    batch_size: int = Field(64, ge=2, le=LARGEST_BATCH)
    """The number of images in each training step, summed over all workers."""
    learning_rate: float = Field(1e-3, gt=0)
    """Adam's initial learning rate, which decays to zero on a cosine schedule."""
    shift: float = Field(0.03, ge=0, le=0.5)
    """The largest random translation of a training image, as a fraction of its side."""
    validation: float = Field(0.1, gt=0, lt=1)
    """The fraction of people who are held out to measure the regressor's error."""
    seed: int = Field(0, ge=0, lt=SEEDS)
    """The random seed of the initial weights, the batches and the choice of held-out people."""

    @model_validator(mode="after")
    def _fits_imagenet(self) -> Self:
        if self.pretrained and self.width != 1:
            raise ValueError("can start from ImageNet weights only at a width of 1")
        return self
