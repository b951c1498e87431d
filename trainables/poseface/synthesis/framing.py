"""Places a turned head in its crop, as the importer would place a photo of it."""

from dataclasses import replace

import numpy as np

from poseface.data.alignment import TEMPLATE, Points, Similarity, five_of
from poseface.data.face import CROP_PX
from poseface.synthesis.morphable import Floats, Pose

TEMPLATE_IN_CROP: Points = (TEMPLATE + 0.5) / CROP_PX

_OFFSET_YAWS_DEG = (0, 30, 60, 90)
# The medians of YuNet's misses on London's frontal photos, and on views of them. The last row is
# adjusted so that views are the size of London's real profiles.
_OFFSETS_CM = np.array(
    [
        [(-0.2, -0.4), (0.2, -0.4), (0.0, 0.75), (-0.5, -0.4), (0.5, -0.4)],
        [(0.15, -0.3), (0.2, -0.45), (0.35, 0.55), (-0.7, -0.1), (-0.2, -0.25)],
        [(0.15, 0.05), (0.35, -0.3), (0.15, 0.6), (-0.75, 0.6), (-0.55, 0.35)],
        [(0.9, 0.15), (1.3, -0.05), (0.4, 0.65), (-0.45, 0.75), (0.0, 0.5)],
    ]
)
_SLIP_CM = (0.15, 0.25, 0.4, 0.5)
"""The deviation of those misses, along each axis."""
_NEAR_TEMPLATE = 0.045
_MIRRORED_FIVE = [1, 0, 2, 4, 3]
_AROUND_THE_PIVOT = [1, 1, 15, 15, 36, 45]


def detector_offsets_cm(yaw_deg: float) -> Points:
    """[5, 2], right and down: from where the five points are to where YuNet marks them."""
    place = np.interp(abs(yaw_deg), _OFFSET_YAWS_DEG, range(len(_OFFSETS_CM)))
    shares = np.maximum(0, 1 - np.abs(np.arange(len(_OFFSETS_CM)) - place))
    offsets: Points = (shares @ _OFFSETS_CM.reshape(len(shares), -1)).reshape(5, 2)
    return offsets if yaw_deg >= 0 else offsets[_MIRRORED_FIVE] * (-1, 1)


def draw_slips_cm(yaw_deg: float, random: np.random.Generator) -> Points:
    """[5, 2]: errors as large as a detector's at this yaw."""
    return random.normal(0, np.interp(abs(yaw_deg), _OFFSET_YAWS_DEG, _SLIP_CM), TEMPLATE.shape)


def frame(
    landmarks_cm: Floats,
    source: Pose,
    alignment: str | None,
    yaw_deg: float,
    pitch_deg: float,
    slips_cm: Points,
) -> Pose:
    """The pose of a view at these angles, for a head with these [68, 3] landmarks.

    `alignment` is what placed the source photo's crop. `slips_cm`, [5, 2], are the errors with
    which the view's five points are taken to be marked.
    """
    five_cm = five_of(landmarks_cm)
    points = Pose(yaw_deg, pitch_deg).place(five_cm)[:, :2] + slips_cm
    if not _placed_by_points(alignment, source, five_cm):
        # No points placed these crops, so the middle of the face stays where it was.
        pivot = landmarks_cm[_AROUND_THE_PIVOT].mean(0, keepdims=True)
        pose = replace(source, yaw_deg=yaw_deg, pitch_deg=pitch_deg, translation=(0, 0, 0))
        x, y = (source.place(pivot) - pose.place(pivot))[0, :2] + source.scale * slips_cm.mean(0)
        return replace(pose, translation=(float(x), float(y), 0.0))
    if alignment != "landmarks":
        points += detector_offsets_cm(yaw_deg)
    move = Similarity.fitted(points, TEMPLATE_IN_CROP)
    translation = (move.shift.real, move.shift.imag, 0.0)
    return Pose(yaw_deg, pitch_deg, move.clockwise_deg, translation, abs(move.slope))


def _placed_by_points(alignment: str | None, source: Pose, five_cm: Floats) -> bool:
    if alignment in (None, "cropped"):  # Other software made the crop, in a way of its own.
        misses = source.place(five_cm)[:, :2] - TEMPLATE_IN_CROP
        return bool(np.linalg.norm(misses, axis=1).mean() < _NEAR_TEMPLATE)
    return alignment in ("detector", "landmarks")
