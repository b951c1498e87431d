"""Morphable models as files, and faces to fit them to."""

from functools import cache

import numpy as np

from poseface.synthesis.head import procedural_head
from poseface.synthesis.model_files import load_model
from poseface.synthesis.portraits import render_faces
from poseface.synthesis.views import RenderSettings

ARRAYS = ("mean", "identity", "expression", "triangles", "landmarks")


def save_model(path, **changes):
    """The procedural head as an npz. A change to `None` leaves that array out."""
    arrays = {name: getattr(procedural_head(), name) for name in ARRAYS} | changes
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})
    return str(path)


@cache
def ict_model(assets):
    return load_model(str(assets / "models/ict_facekit.npz"))


@cache
def rendered(people, frontal_views, turned_views, seed=0):
    counts = {"people": people, "frontal_views": frontal_views, "turned_views": turned_views}
    return list(render_faces(RenderSettings(**counts, seed=seed, max_pitch_deg=10)))
