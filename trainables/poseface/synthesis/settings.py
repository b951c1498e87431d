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
    """The shape model is `procedural`, ICT-FaceKit's folder, or an npz file."""
    regressor: str | None = None
    """The folder of a trained regressor, to recover shape in place of the fit to landmarks."""
    max_yaw_deg: float = Field(90.0, gt=0, le=90)
    """Views go this far to each side."""
    step_deg: float = Field(5.0, ge=0.1, le=90)
    """Neighbouring views are this far apart in yaw."""
    max_pitch_deg: float = Field(0.0, ge=0, le=45)
    """Views go this far up and down."""
    pitch_step_deg: float = Field(15.0, ge=0.1, le=45)
    """Neighbouring views are this far apart in pitch."""
    max_views: MostViews = "all"
    """If all angles of all photos would be more views than this, each photo gets a random few of
    the angles, and at least one."""
    frontal_deg: float = Field(15.0, ge=0, le=45)
    """A photo is used if its yaw and its pitch are both within this."""
    max_fit_error: float = Field(0.1, gt=0)
    """A photo is skipped if its points miss the fit by more than this share of its eyes' span."""
    jitter: float = Field(1.0, ge=0, le=4)
    """The error in each view's framing, as a multiple of a detector's."""
    seed: int = Field(0, ge=0, lt=SEEDS)
    """Another seed gives other errors of framing."""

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
