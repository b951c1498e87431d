"""The commands that make synthetic faces, and the one that trains the shape regressor."""

import os
from collections.abc import Sequence
from typing import Any

from posetune.api.faces import sheet_file
from posetune.api.locations import Place, lasting

_PEOPLE_ON_THE_SHEET = 8


def synthesize(
    faces: Place,
    out: Place,
    shape_model: Place | None = None,
    *,
    regressor: Place | None = None,
    sheet: Place | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Write a table of each near-frontal photo's views at other poses, and a contact sheet.

    `options` are those of `SynthesisSettings`. Gives what the table holds, as `audit` does, with
    its `sheet` and the photos `left_out`. After an interruption, the same call goes on.
    """
    from poseface.data.audit.coverage import coverage
    from poseface.data.audit.sheet import draw_sheet
    from poseface.data.table import FaceTable
    from poseface.data.writing import read_left_out
    from poseface.location import Location
    from poseface.synthesis.settings import SynthesisSettings, may_be_frontal
    from posetune.api.options import settings_of
    from posetune.progress import phase

    files = {"shape_model": shape_model, "regressor": regressor}
    settings = settings_of(
        SynthesisSettings, options | {name: os.fspath(f) for name, f in files.items() if f}
    )
    source, folder = FaceTable(Location.of(faces)), lasting(out)
    picture = sheet_file(sheet, folder)
    with phase("Turning", "photos", int(may_be_frontal(source.labels, settings).sum())) as shown:
        from poseface.stages.synthesis import synthesize_views
        from poseface.training.worker import Worker

        synthesize_views(
            folder, Worker(), tables=[source.folder], settings=settings, on_progress=shown.update
        )
    views = FaceTable(folder)
    picture.write_bytes(draw_sheet(views, _PEOPLE_ON_THE_SHEET))
    return coverage(views.labels) | {"sheet": str(picture), "left_out": read_left_out(folder)}


def render(out: Place, **options: Any) -> dict[str, Any]:
    """Write a table of procedural heads, with their shapes. `options` are `RenderSettings`."""
    from poseface.data.audit.coverage import coverage
    from poseface.data.table import FaceTable
    from poseface.data.writing import write_table
    from poseface.synthesis.portraits import render_faces
    from poseface.synthesis.views import RenderSettings
    from posetune.api.options import settings_of
    from posetune.progress import phase

    settings, folder = settings_of(RenderSettings, options), lasting(out)
    with phase("Rendering"):
        write_table(render_faces(settings), folder)
    return coverage(FaceTable(folder).labels)


def train_regressor(
    faces: Place | Sequence[Place],
    out: Place,
    *,
    workers: int | None = None,
    cpus: int | None = None,
    gpus: float | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Train the shape regressor on Ray Train, from one table with shape labels or several.

    `options` are those of `RegressorSettings`. Gives the record that is written beside the weights,
    with the held-out people's `errors`. After an interruption, the same call goes on.
    """
    from poseface.location import Location
    from poseface.stages.regressor_settings import RegressorSettings
    from posetune.api.options import settings_of
    from posetune.study.resources import Workers

    settings = settings_of(RegressorSettings, options)
    asked = settings_of(Workers, {"workers": workers, "cpus": cpus, "gpus": gpus})
    places = [faces] if isinstance(faces, str | os.PathLike) else faces
    tables, folder = list(map(Location.of, places)), lasting(out)
    from posetune.execution.regressor import train_regressor_on_ray

    return train_regressor_on_ray(tables, folder, settings, asked)
