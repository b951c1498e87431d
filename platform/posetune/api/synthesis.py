"""The commands that make synthetic faces, and the one that trains the shape regressor."""

import os
from collections.abc import Sequence
from typing import Any

from poseface.data.audit.coverage import coverage
from poseface.data.table import FaceTable
from poseface.data.writing import read_left_out, write_table
from poseface.location import Location
from poseface.stages.regressor_settings import RegressorSettings
from poseface.synthesis.settings import SynthesisSettings, may_be_frontal
from poseface.synthesis.views import RenderSettings
from posetune.api.locations import Place, lasting, sheet_file
from posetune.api.options import settings_as_keywords
from posetune.progress import phase
from posetune.study.resources import Workers

_PEOPLE_ON_THE_SHEET = 8


@settings_as_keywords(positional="shape_model")
def synthesize(
    faces: Place, out: Place, *, settings: SynthesisSettings, sheet: Place | None = None
) -> dict[str, Any]:
    """Render each near-frontal photo at other poses, into a new face table with a contact sheet.

    Returns a summary of the table, as `audit` does, with its `sheet` and the photos `left_out`.
    After an interruption, the same call resumes.

    faces: A face table with near-frontal photos.
    out: A new folder for the face table.
    sheet: The PNG file to write the contact sheet to. Default: OUT-sheet.png.
    """
    from poseface.data.audit.sheet import draw_sheet

    source, folder = FaceTable(Location.of(faces)), lasting(out)
    picture = sheet_file(sheet, folder)
    with phase(
        "Synthesising views", "photos", int(may_be_frontal(source.labels, settings).sum())
    ) as shown:
        from poseface.stages.synthesis import synthesize_views
        from poseface.training.worker import Worker

        synthesize_views(
            folder, Worker(), tables=[source.folder], settings=settings, on_progress=shown.update
        )
    views = FaceTable(folder)
    picture.write_bytes(draw_sheet(views, _PEOPLE_ON_THE_SHEET))
    return coverage(views.labels) | {"sheet": str(picture), "left_out": read_left_out(folder)}


@settings_as_keywords()
def render(out: Place, *, settings: RenderSettings) -> dict[str, Any]:
    """Write a face table of synthetic 3D heads, with their shape labels.

    out: A new folder for the face table.
    """
    from poseface.synthesis.portraits import render_faces

    folder = lasting(out)
    with phase("Rendering"):
        write_table(render_faces(settings), folder)
    return coverage(FaceTable(folder).labels)


@settings_as_keywords()
def train_regressor(
    faces: Place | Sequence[Place], out: Place, *, settings: RegressorSettings, asked: Workers
) -> dict[str, Any]:
    """Train the shape regressor on Ray Train. After an interruption, the same call resumes.

    Returns the record that is written beside the weights, with the held-out people's `errors`.

    faces: One face table with shape labels, or several.
    out: A new folder for the regressor.
    """
    places = [faces] if isinstance(faces, str | os.PathLike) else faces
    tables, folder = list(map(Location.of, places)), lasting(out)
    from posetune.execution.regressor import train_regressor_on_ray

    return train_regressor_on_ray(tables, folder, settings, asked)
