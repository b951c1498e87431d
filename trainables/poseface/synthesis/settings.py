"""Which views to make of which photos. Imports nothing heavy, so that planning is instant."""

from typing import Annotated, Literal, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import Field, model_validator

from poseface.settings import SEEDS, Settings

PROCEDURAL = "procedural"

_MOST_VIEWS = 4096
MostViews = Annotated[int, Field(ge=1, le=10**9)] | Literal["all"]


class SynthesisSettings(Settings):
    """Pose variants of near-frontal photos: §3.1 of Peng et al."""

    shape_model: str = Field(PROCEDURAL, min_length=1)
    """The 3D morphable model: `procedural` for the built-in one, ICT-FaceKit's folder, or an npz
    file."""
    regressor: str | None = None
    """The folder of a trained shape regressor. If it is given, it predicts each face's 3D shape,
    which is otherwise fitted to the landmarks."""
    max_yaw_deg: float = Field(90.0, gt=0, le=90)
    """The largest yaw of a synthetic view to either side, in degrees."""
    step_deg: float = Field(5.0, ge=0.1, le=90)
    """The step in yaw between synthetic views, in degrees."""
    max_pitch_deg: float = Field(0.0, ge=0, le=45)
    """The largest pitch of a synthetic view, up or down, in degrees."""
    pitch_step_deg: float = Field(15.0, ge=0.1, le=45)
    """The step in pitch between synthetic views, in degrees."""
    max_views: MostViews = "all"
    """The limit on the total number of synthetic views. If rendering every photo at every angle
    would exceed it, each photo gets a random subset of the angles, and at least one."""
    frontal_deg: float = Field(15.0, ge=0, le=45)
    """A photo counts as frontal, and is used for synthesis, if its yaw and its pitch are both
    within this many degrees of zero."""
    max_fit_error: float = Field(0.1, gt=0)
    """A photo is skipped if the landmark error of its 3D fit exceeds this fraction of the distance
    between its eyes."""
    jitter: float = Field(1.0, ge=0, le=4)
    """The strength of the alignment jitter in each synthetic view, as a multiple of a face
    detector's typical error."""
    seed: int = Field(0, ge=0, lt=SEEDS)
    """The random seed of the alignment jitter, and of any random subset of the angles."""

    @model_validator(mode="after")
    def _has_views(self) -> Self:
        if self.step_deg > self.max_yaw_deg:
            raise ValueError(f"needs a step_deg of at most max_yaw_deg, {self.max_yaw_deg:g}")
        if 0 < self.max_pitch_deg < self.pitch_step_deg:
            raise ValueError(
                f"needs a pitch_step_deg of at most max_pitch_deg, {self.max_pitch_deg:g}"
            )
        if (views := len(self.angles_deg)) > _MOST_VIEWS:
            raise ValueError(
                f"would make {views} views of each photo, and the limit is {_MOST_VIEWS}"
            )
        return self

    @property
    def angles_deg(self) -> list[tuple[float, float]]:
        """Each view's yaw and pitch. The photo itself is the frontal one."""
        yaws = _multiples(self.step_deg, self.max_yaw_deg)
        pitches = _multiples(self.pitch_step_deg, self.max_pitch_deg)
        return [(yaw, pitch) for pitch in pitches for yaw in yaws if yaw or pitch]

    def views_a_photo(self, photos: int) -> int:
        allowed = _MOST_VIEWS if self.max_views == "all" else self.max_views // max(photos, 1)
        return min(len(self.angles_deg), max(allowed, 1))


def _multiples(step: float, limit: float) -> list[float]:
    count = int(limit / step + 1e-9)
    return [round(step * number, 6) for number in range(-count, count + 1)]


def may_be_frontal(labels: pa.Table, settings: SynthesisSettings) -> NDArray[np.bool_]:
    """Which photos their labels do not rule out. An unknown angle is left to the fit."""
    angles = np.array([labels[name].to_numpy() for name in ("yaw_deg", "pitch_deg")], np.float64)
    return np.asarray(~(np.abs(angles).round(2) > settings.frontal_deg).any(0))


def planned_labels(labels: pa.Table, settings: SynthesisSettings) -> pa.Table:
    """The `identity`, `capture`, `split` and angles of the views, in order, if all fit."""
    photos, angles = np.flatnonzero(may_be_frontal(labels, settings)), settings.angles_deg
    # Where they are sampled, some angles from all over the range stand for each photo's own.
    places = np.linspace(0, len(angles) - 1, settings.views_a_photo(len(photos))).round()
    angles = [angles[int(place)] for place in places]
    kept = [name for name in ("identity", "capture", "split") if name in labels.column_names]
    views = labels.select(kept).take(np.repeat(photos, len(angles)))
    for name, values in zip(("yaw_deg", "pitch_deg"), np.transpose(angles), strict=True):
        views = views.append_column(name, pa.array(np.tile(values, len(photos)), pa.float32()))
    return views
