"""Fits equation 1 to a face's 5 or 68 points: the likeliest pose and shape, by Gauss-Newton.

The model's own spread of shapes is the regulariser. Five points say little about shape, so their
fit stays near the mean.
"""

from dataclasses import dataclass, replace

import numpy as np

from poseface.data.alignment import TEMPLATE, Points, Similarity, five_of
from poseface.data.face import Face
from poseface.synthesis.framing import detector_offsets_cm
from poseface.synthesis.morphable import (
    EXPRESSION_MODES,
    IDENTITY_MODES,
    Floats,
    MorphableModel,
    Pose,
)

# How far a marked point may be from the model's. Nothing on a jaw or a brow says where to mark it,
# so neighbours err together, and a fit that trusted them would invent depth to explain them.
_NOISE_CM = {68: np.repeat([1.2, 1.2, 0.3], [17, 10, 41]), 5: np.full(5, 0.3)}
_LEAST_NOISE = 0.04
"""As a share of that, where the points prove to be exact."""
_CAUTION = 2.0
_LABEL_NOISE_DEG = 3.0
_UNLABELLED_SPREAD_DEG = (60.0, 20.0)
"""Of yaw and pitch."""
_DETECTOR_PITCH_SPREAD_DEG = 5.0
"""YuNet's points hardly move with pitch, so what they seem to say of it is mostly noise."""
_BLEND_SHAPE_SPREAD = 0.3
_MAX_WEIGHT = 3.0
_STARTING_YAWS_DEG = range(-90, 91, 30)
_MAX_STEPS = 30
_SETTLED = 1e-2
_RIGID = 6
"""Parameters run: yaw, pitch and roll in degrees, x, y, the scale's logarithm, then the weights."""


@dataclass(frozen=True, eq=False)
class Fit:
    """The 66 parameters of equation 1 for one photo."""

    identity: Floats
    expression: Floats
    pose: Pose
    error: float | None = None
    """The points' root-mean-square miss, over the distance between the eyes' outer corners."""


@dataclass(frozen=True, eq=False)
class Marks:
    """What a face's labels say about where the head is."""

    points: Points
    """[5, 2] or [68, 2], in crop widths."""
    by_detector: bool = False
    yaw_deg: float | None = None
    pitch_deg: float | None = None

    @classmethod
    def of(cls, face: Face) -> "Marks | None":
        """`None` if it has no points, or if they all lie in one place."""
        points = face.five_points if face.landmarks is None else face.landmarks
        if points is None or not np.isfinite(points).all() or np.ptp(points, axis=0).max() < 1e-3:
            return None
        by_detector = face.landmarks is None and face.alignment != "landmarks"
        return cls(points, by_detector, face.yaw_deg, face.pitch_deg)


class Fitter:
    """Threads may share one."""

    def __init__(self, model: MorphableModel) -> None:
        self.name = model.name
        every = np.concatenate([model.mean[None], model.identity, model.expression])
        marked = every[:, model.landmarks].astype(np.float64)
        self._bases = {68: marked, 5: np.array([five_of(each) for each in marked])}
        self._eyes_apart_cm = float(np.linalg.norm(marked[0, 45] - marked[0, 36]))
        signed = np.repeat([True, model.signed_expression], [IDENTITY_MODES, EXPRESSION_MODES])
        self._spread = np.where(signed, 1, _BLEND_SHAPE_SPREAD)
        self._low = np.r_[np.full(_RIGID, -np.inf), np.where(signed, -_MAX_WEIGHT, 0)]
        self._high = np.r_[np.full(_RIGID, np.inf), np.where(signed, _MAX_WEIGHT, 1)]

    def fit(self, marks: Marks, shape: Fit | None = None) -> Fit:
        """Given a `shape`, its weights are kept and only the pose is found."""
        angles = (marks.yaw_deg, marks.pitch_deg)
        expected = np.zeros(len(self._low))
        expected[:2] = [angle or 0 for angle in angles]
        spread = np.r_[_UNLABELLED_SPREAD_DEG, np.full(_RIGID - 2, np.inf), self._spread]
        if marks.by_detector:
            spread[1] = _DETECTOR_PITCH_SPREAD_DEG
        spread[:2][[angle is not None for angle in angles]] = _LABEL_NOISE_DEG
        low, high = self._low.copy(), self._high.copy()
        if shape:
            low[_RIGID:] = high[_RIGID:] = np.r_[shape.identity, shape.expression]

        values = self._start(marks, expected.clip(low, high))
        usual_noise = np.repeat(_NOISE_CM[len(marks.points)], 2) * np.exp(values[5])
        for _ in range(_MAX_STEPS):
            miss = (marks.points - self._project(marks, values)).ravel()
            noise = usual_noise * _noisiness(miss / usual_noise)
            slopes = self._slopes(marks, values) / noise
            downhill = slopes @ (miss / noise) + (expected - values) / spread**2
            free = np.where(downhill > 0, values < high, values > low)
            # The small constant keeps points that lie on a line from making this singular.
            curvature = slopes[free] @ slopes[free].T + np.diag(spread[free] ** -2 + 1e-6)
            step = np.linalg.solve(curvature, downhill[free])
            step /= max(1, np.abs(step[:3]).max(initial=0) / 20)
            values[free] = (values[free] + step).clip(low[free], high[free])
            if step @ downhill[free] < _SETTLED:
                break

        pose = _pose(values)
        misses = np.linalg.norm(marks.points - self._project(marks, values), axis=1)
        error = float(np.sqrt(np.mean(misses**2))) / (pose.scale * self._eyes_apart_cm)
        identity, expression = np.split(values[_RIGID:], [IDENTITY_MODES])
        return Fit(identity, expression, pose, error)

    def with_pose(self, face: Face) -> Face:
        """A face with points but no yaw gains one, marked as estimated. 68 give every angle."""
        if face.yaw_deg is not None or not (marks := Marks.of(face)):
            return face
        pose = self.fit(marks).pose
        names = ("yaw_deg",) if face.landmarks is None else ("yaw_deg", "pitch_deg", "roll_deg")
        angles = {name: getattr(pose, name) for name in names if getattr(face, name) is None}
        return replace(face, **angles, pose_estimated=True)

    def _start(self, marks: Marks, expected: Floats) -> Floats:
        """The best of a few yaws, each with the roll, place and scale that suit it."""
        starts = []
        for yaw_deg in _STARTING_YAWS_DEG if marks.yaw_deg is None else [marks.yaw_deg]:
            values = np.r_[yaw_deg, expected[1:]]
            seen = self._project(marks, values)
            move = Similarity.fitted(seen, marks.points)
            scale = max(abs(move.slope), 1e-6)
            values[2:_RIGID] = move.clockwise_deg, move.shift.real, move.shift.imag, np.log(scale)
            starts.append((np.square(move.move(seen) - marks.points).sum(), values))
        return np.asarray(min(starts, key=lambda start: start[0])[1])

    def _project(self, marks: Marks, values: Floats) -> Points:
        basis, pose = self._bases[len(marks.points)], _pose(values)
        points = pose.place(np.tensordot(np.r_[1, values[_RIGID:]], basis, 1))[:, :2]
        if marks.by_detector and len(points) == len(TEMPLATE):
            turn = Similarity(pose.scale * np.exp(1j * np.radians(pose.roll_deg)), 0)
            return points + turn.move(detector_offsets_cm(pose.yaw_deg))
        return points

    def _slopes(self, marks: Marks, values: Floats) -> Floats:
        """[parameters, coordinates]: how each moves the projected points."""
        pose, here, nudge = _pose(values), self._project(marks, values), 1e-4
        nudged = values + nudge * np.eye(2, len(values))
        turning = [(self._project(marks, each) - here) / nudge for each in nudged]
        x, y = (here - pose.translation[:2]).T
        one, zero = np.ones_like(x), np.zeros_like(x)
        in_plane = np.array([np.radians([-y, x]), (one, zero), (zero, one), (x, y)]).swapaxes(1, 2)
        modes = self._bases[len(here)][1:] @ (pose.scale * pose.rotation[:2].T * (1, -1))
        return np.concatenate([turning, in_plane, modes]).reshape(len(values), -1)


def _noisiness(misses: Floats) -> float:
    """Points that outnumber the parameters show if they are marked more exactly than is usual."""
    spare = len(misses) - _RIGID - IDENTITY_MODES - EXPRESSION_MODES
    return (
        float(np.clip(_CAUTION * np.sqrt(misses @ misses / spare), _LEAST_NOISE, 1))
        if spare > 0
        else 1
    )


def _pose(values: Floats) -> Pose:
    yaw_deg, pitch_deg, roll_deg = ((values[:3] + 180) % 360 - 180).tolist()
    x, y, log_scale = values[3:_RIGID].tolist()
    return Pose(yaw_deg, pitch_deg, roll_deg, (x, y, 0.0), float(np.exp(log_scale)))
