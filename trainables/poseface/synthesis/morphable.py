"""A linear model of head shape, and the pose that places it in a crop.

Equation 1 of Peng et al., "Reconstruction-Based Disentanglement for Pose-invariant Face
Recognition" (ICCV 2017): S = sR(mean + Φ_id α_id + Φ_exp α_exp) + T.

A model is in centimetres, with x to the image's right, y up and z out of the face. S is in crop
widths from the crop's top left corner, with y down and z towards the camera. The camera is
orthographic, so projecting S is dropping z.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Indices = NDArray[np.integer]

IDENTITY_MODES = 30
EXPRESSION_MODES = 29

_Y_DOWN = np.array([[1.0], [-1.0], [1.0]])


@dataclass(frozen=True)
class Pose:
    """The seven rigid parameters of equation 1, as a `Face` stores them."""

    yaw_deg: float = 0.0
    """Positive turns the nose to the image's right."""
    pitch_deg: float = 0.0
    """Positive looks up."""
    roll_deg: float = 0.0
    """Positive is clockwise in the image."""
    translation: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """Where the model's origin falls in the crop."""
    scale: float = 1.0
    """Crop widths to one centimetre."""

    @property
    def rotation(self) -> Floats:
        """R, [3, 3], in the model's axes. The head nods, then turns, then the image rolls."""
        angles_rad = list(map(math.radians, (self.yaw_deg, self.pitch_deg, self.roll_deg)))
        (cy, cp, cr), (sy, sp, sr) = map(math.cos, angles_rad), map(math.sin, angles_rad)
        pitch = np.array([[1, 0, 0], [0, cp, sp], [0, -sp, cp]])
        yaw = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
        roll = np.array([[cr, sr, 0], [-sr, cr, 0], [0, 0, 1]])
        return np.asarray(roll @ yaw @ pitch)

    def place(self, points_cm: Floats) -> Floats:
        """Points [V, 3] of the model, moved into the crop."""
        s_r = self.scale * _Y_DOWN * self.rotation
        # numpy is several times quicker along the long axis, so points become columns.
        columns: Floats = s_r @ np.ascontiguousarray(points_cm.T, np.float64)
        columns += np.reshape(self.translation, (3, 1))
        return columns.T


@dataclass(frozen=True, eq=False)
class MorphableModel:
    """A mesh of V vertices, and the offsets that make it other people and other expressions."""

    mean: Floats
    """[V, 3]."""
    identity: Floats
    """Φ_id, [30, V, 3]. Its weights are standard normal."""
    expression: Floats
    """Φ_exp, [29, V, 3]. Its weights lie in [0, 1], unless `signed_expression`."""
    triangles: Indices
    """[T, 3], counter-clockwise from outside."""
    landmarks: Indices
    """The [68] vertices of the iBUG points."""
    name: str = "procedural"
    """Tells one model's weights from another's. A file's model is named by a hash of its arrays."""
    signed_expression: bool = False
    """Whether the expression weights are standard normal, as those of principal components are."""

    def shape(self, identity: Floats, expression: Floats) -> Floats:
        """The unposed vertices, [V, 3], for weights [30] and [29]."""
        return self.mean + _blend(self.identity, identity) + _blend(self.expression, expression)

    def vertices(self, identity: Floats, expression: Floats, pose: Pose) -> Floats:
        """S of equation 1, [V, 3]."""
        return pose.place(self.shape(identity, expression))

    def project_landmarks(self, identity: Floats, expression: Floats, pose: Pose) -> Floats:
        """The iBUG points in the crop, [68, 2], hidden ones included."""
        return self.vertices(identity, expression, pose)[self.landmarks, :2]


def _blend(modes: Floats, weights: Floats) -> Floats:
    # Wider weights would have numpy copy the whole basis into their type.
    return np.tensordot(weights.astype(modes.dtype), modes, axes=1)
