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
    """Multiplies VGG16's channel counts, down to 16."""
    pretrained: bool = False
    """Start from ImageNet weights, as the paper does."""
    image_size: int = Field(CROP_PX, ge=33, le=512)
    """The input's side in pixels."""
    epochs: int = Field(20, ge=1, le=MOST_EPOCHS)
    """Passes over the training images."""
    batch_size: int = Field(64, ge=2, le=LARGEST_BATCH)
    """Images a step, over all workers together."""
    learning_rate: float = Field(1e-3, gt=0)
    """Adam's, at the start. It falls to zero along a cosine."""
    shift: float = Field(0.03, ge=0, le=0.5)
    """The largest random shift, as a fraction of the image's side."""
    validation: float = Field(0.1, gt=0, lt=1)
    """The share of people who are held out, to measure the error on."""
    seed: int = Field(0, ge=0, lt=SEEDS)
    """Of the starting weights, the batches and who is held out."""

    @model_validator(mode="after")
    def _fits_imagenet(self) -> Self:
        if self.pretrained and self.width != 1:
            raise ValueError("can start from ImageNet weights only at a width of 1")
        return self
