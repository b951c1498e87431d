"""Turns one near-frontal face into its views at other poses, with their labels."""

import zlib
from dataclasses import replace
from functools import lru_cache

import numpy as np

from poseface.data.alignment import five_of
from poseface.data.face import Face
from poseface.data.fingerprints import fingerprint
from poseface.data.writing import Row, to_row
from poseface.synthesis.fitting import Fit, Fitter, Marks
from poseface.synthesis.framing import TEMPLATE_IN_CROP, draw_slips_cm, frame
from poseface.synthesis.model_files import load_model
from poseface.synthesis.morphable import MorphableModel
from poseface.synthesis.renderer import render_view
from poseface.synthesis.settings import SynthesisSettings
from poseface.synthesis.texture import texture

_ON_THE_TEMPLATE = ("detector", "landmarks", "cropped")
_CROP_CM = (10, 60)
_MOST_ROLL_DEG = 45
_MOST_WEIGHT = 10


class UnsuitableError(Exception):
    """One photo can have no views. The message is the reason."""


def turned_away(yaw_deg: float | None, pitch_deg: float | None, whose: str = "its") -> str:
    angles = {"yaw": yaw_deg or 0, "pitch": pitch_deg or 0}
    name = max(angles, key=lambda name: abs(angles[name]))
    return f"it is not near-frontal: {whose} {name} is {angles[name]:.0f}°"


class Turner:
    """Threads may share one."""

    def __init__(self, model: MorphableModel, settings: SynthesisSettings) -> None:
        self.model, self._settings, self._fitter = model, settings, Fitter(model)

    def views(
        self, face: Face, regressed: Fit | None = None, count: int | None = None
    ) -> list[Face]:
        """At each of the settings' angles, or at this many. `regressed` takes the fit's place."""
        fit = self._recover(face, regressed)
        head = texture(self.model, fit, face.image)
        # Seeded by the photo, so that its views do not depend on what else is in the table.
        random = np.random.default_rng([self._settings.seed, zlib.crc32(face.image.tobytes())])
        shared = replace(
            face,
            synthetic=True,
            detector_missed=None,
            pose_estimated=None,
            shape_model=self.model.name,
            shape_parameters=fit.identity,
            expression_parameters=fit.expression,
            photo_fingerprint=fingerprint(face.image),
            file=None,
        )
        views, angles = [], self._settings.angles_deg
        if count and count < len(angles):
            angles = [angles[n] for n in sorted(random.choice(len(angles), count, replace=False))]
        for yaw_deg, pitch_deg in angles:
            slips_cm = self._settings.jitter * draw_slips_cm(yaw_deg, random)
            pose = frame(head.landmarks_cm, fit.pose, face.alignment, yaw_deg, pitch_deg, slips_cm)
            landmarks = pose.place(head.landmarks_cm)[:, :2]
            image = render_view(head, pose)
            labels = {"landmarks": landmarks, "five_points": five_of(landmarks), **vars(pose)}
            views.append(replace(shared, image=image, **labels))
        return views

    def _recover(self, face: Face, regressed: Fit | None) -> Fit:
        if regressed and np.abs([*regressed.identity, *regressed.expression]).max() > _MOST_WEIGHT:
            raise UnsuitableError("its regressed weights are far outside the shape model's range")
        # Only points put the photo's features on the model's to within a pixel, so where there are
        # any, they place even a regressed shape.
        if marks := Marks.of(face) or _implied_marks(face):
            fit = self._fitter.fit(marks, regressed)
        elif regressed and np.isfinite(np.hstack(list(vars(regressed.pose).values()))).all():
            fit = regressed
        else:
            raise UnsuitableError("it has no points to fit: import it with --detector")

        pose, settings = fit.pose, self._settings
        if fit.error and fit.error > settings.max_fit_error:
            raise UnsuitableError(
                f"it fits badly: its points are off by {fit.error:.3f} of its eyes' span, and the "
                f"limit is {settings.max_fit_error:g}"
            )
        if max(abs(pose.yaw_deg), abs(pose.pitch_deg)) > settings.frontal_deg + _slack_deg(face):
            raise UnsuitableError(turned_away(pose.yaw_deg, pose.pitch_deg, "its fitted"))
        nose = self.model.project_landmarks(fit.identity, fit.expression, pose)[30]
        fills = _CROP_CM[0] * pose.scale < 1 < _CROP_CM[1] * pose.scale
        if not (fills and np.abs(nose - 0.5).max() < 0.4 and abs(pose.roll_deg) < _MOST_ROLL_DEG):
            raise UnsuitableError(
                "it fits badly: the head is not upright in the middle of its crop"
            )
        return fit


@lru_cache(1)
def shared_turner(settings: SynthesisSettings, run: str) -> Turner:
    """A process reads the shape model once for each `run`."""
    return Turner(load_model(settings.shape_model), settings)


def view_rows(
    settings: SynthesisSettings, run: str, count: int, photo: tuple[Face, Fit | None]
) -> list[Row] | str:
    """The photo's views as a table stores them, or why it has none."""
    try:
        return list(map(to_row, shared_turner(settings, run).views(*photo, count)))
    except UnsuitableError as error:
        return f"{photo[0].source}: {error}"


def _implied_marks(face: Face) -> Marks | None:
    """A frontal crop that was aligned to the template has its points there."""
    pointless = face.landmarks is None and face.five_points is None
    if pointless and face.yaw_deg is not None and face.alignment in _ON_THE_TEMPLATE:
        return Marks(TEMPLATE_IN_CROP, False, face.yaw_deg, face.pitch_deg)
    return None


def _slack_deg(face: Face) -> float:
    """A label that is within the limit is overruled only by a fit that is far outside it."""
    return 0 if face.yaw_deg is None else 10
