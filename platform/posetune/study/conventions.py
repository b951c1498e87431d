"""Works out how each recogniser's file that a study names wants its images."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from poseface.data.selection import Selection
from poseface.data.splits import Split
from poseface.models.calibration import Sample, calibrate
from poseface.models.convention import Convention
from poseface.models.recogniser import model_file, open_recogniser
from poseface.models.settings import BackboneSettings
from poseface.synthesis.views import RenderSettings
from posetune.study.data import Data
from posetune.study.study import Study, backbones_of

Conventions = dict[tuple[str, str], Convention]
"""By `stated_of`."""

_RENDERED_PEOPLE = 24


def stated_of(settings: BackboneSettings) -> tuple[str, str]:
    return settings.backbone, repr(settings.stated())


def find_conventions(studies: Sequence[Study[Any]], data: Data, split: Split) -> Conventions:
    """On the target's faces, without the test people's."""
    files = {stated_of(own): own for own in backbones_of(studies) if own.is_file}
    if not files:
        return {}
    table = data.stored[-1]
    sample = Sample.of(Selection([table], split.development)) if table else _rendered_sample()
    return {
        key: calibrate(open_recogniser(model_file(own.backbone), side_px=own.input_px), own, sample)
        for key, own in files.items()
    }


def _rendered_sample() -> Sample:
    """The study's own heads are not yet drawn."""
    from poseface.synthesis.portraits import render_faces

    settings = RenderSettings(people=_RENDERED_PEOPLE, frontal_views=1, turned_views=1, seed=2**31)
    images = [face.image for face in render_faces(settings)]
    return Sample(images, np.arange(_RENDERED_PEOPLE))
