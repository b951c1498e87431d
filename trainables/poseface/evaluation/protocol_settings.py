"""How the protocols are run. This module loads nothing heavy."""

from itertools import pairwise
from typing import Annotated

from pydantic import Field, field_validator

from poseface.plugins import is_plugin
from poseface.settings import Settings


class ProtocolSettings(Settings):
    gallery_images: int = Field(2, ge=1, le=1000)
    """The number of frontal gallery images for each person, in MultiPIE's protocol P1 and in the
    protocol for continuous yaws."""
    draws: int = Field(10, ge=2, le=1000)
    """The number of random galleries that MultiPIE's protocol P1 draws."""
    false_accept_rates: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = (0.01, 0.001)
    """The false-accept rates (FAR) at which verification's true-accept rate (TAR) is reported."""
    pose_edges_deg: tuple[Annotated[float, Field(gt=0, lt=180)], ...] = (30.0, 45.0, 60.0)
    """The values of absolute yaw, in degrees, that divide verification pairs into pose ranges. A
    pair counts by the larger of its two yaws."""
    yaw_probe_folds: int = Field(5, ge=3, le=20)
    """The number of cross-validation folds for the linear probe that predicts yaw from the
    embeddings."""
    metrics: tuple[str, ...] = ()
    """Your own metrics to report, each a function of the labels and the embeddings, as
    `module:name`."""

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
