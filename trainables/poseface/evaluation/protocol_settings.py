"""How the protocols are run. This module loads nothing heavy."""

from itertools import pairwise
from typing import Annotated

from pydantic import Field, field_validator

from poseface.plugins import is_plugin
from poseface.settings import Settings


class ProtocolSettings(Settings):
    gallery_images: int = Field(2, ge=1, le=1000)
    """A person's frontal faces in the gallery, under P1 and the continuous bins."""
    draws: int = Field(10, ge=2, le=1000)
    """How many galleries P1 draws."""
    false_accept_rates: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = (0.01, 0.001)
    """Where verification's true-accept rate is read."""
    pose_edges_deg: tuple[Annotated[float, Field(gt=0, lt=180)], ...] = (30.0, 45.0, 60.0)
    """The values of |yaw| that divide verification's pairs into ranges."""
    yaw_probe_folds: int = Field(5, ge=3, le=20)
    """The groups of people over which the yaw probe is cross-validated."""
    metrics: tuple[str, ...] = ()
    """Functions of the labels and the embeddings, each as `module:name`."""

    @field_validator("pose_edges_deg")
    @classmethod
    def _rise(cls, edges: tuple[float, ...]) -> tuple[float, ...]:
        if not edges or any(low >= high for low, high in pairwise(edges)):
            raise ValueError("must be one angle or more, in rising order")
        return edges

    @field_validator("metrics")
    @classmethod
    def _are_names(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if not all(map(is_plugin, names)):
            raise ValueError("must be given as module:name")
        return names
