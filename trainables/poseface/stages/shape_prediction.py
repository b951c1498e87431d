"""Runs a trained shape regressor."""

import hashlib

import numpy as np
import torch
from safetensors import SafetensorError

from poseface.data.images import resize
from poseface.data.selection import Pixels
from poseface.errors import InputError
from poseface.location import Location
from poseface.models.backbones import to_input
from poseface.models.regressor import HEADS, Regressor
from poseface.models.weights import read_weights
from poseface.stages.regressor_settings import RECORD, RegressorSettings
from poseface.synthesis.fitting import Fit
from poseface.synthesis.morphable import Floats, MorphableModel, Pose


class ShapePredictor:
    def __init__(self, folder: Location, model: MorphableModel) -> None:
        if not (folder / RECORD).is_file():
            raise InputError(
                f"{folder} is not a trained regressor: it lacks {RECORD}. "
                "`posetune train-regressor` makes one."
            )
        try:
            record = (folder / RECORD).read_json()
            settings, trained_for = RegressorSettings(**record["settings"]), record["shape_model"]
            self._net = Regressor(settings.width, settings.image_size).eval()
            self._net.load_state_dict(weights := read_weights(folder))
        except (
            FileNotFoundError,
            LookupError,
            RuntimeError,
            SafetensorError,
            TypeError,
            ValueError,
        ) as error:
            raise InputError(f"The regressor {folder} is damaged: {error}") from None
        if trained_for not in (None, model.name):
            raise InputError(
                f"The regressor {folder} learnt the weights of the shape model {trained_for}, "
                f"and this one is {model.name}. Give the model that its labels came from."
            )
        self._side_px = settings.image_size
        digest = hashlib.sha256()
        for name in sorted(weights):
            digest.update(weights[name].numpy().tobytes())
        self.sha256 = digest.hexdigest()

    @torch.no_grad()
    def __call__(self, pixels: Pixels) -> list[Fit]:
        """A part of the pose that no training label had is NaN."""
        resized = np.stack([resize(image, self._side_px, self._side_px) for image in pixels])
        batches = torch.from_numpy(resized).split(64)
        return [_to_fit(row) for b in batches for row in self._net.predict(to_input(b)).numpy()]


def _to_fit(values: Floats) -> Fit:
    identity, expression, pose = np.split(values.astype(np.float64), np.cumsum(HEADS[:2]))
    yaw_deg, pitch_deg, roll_deg, x, y, z, scale = pose.tolist()
    placed = Pose(yaw_deg, pitch_deg, roll_deg, (x, y, z), scale)
    return Fit(np.nan_to_num(identity), np.nan_to_num(expression), placed)
