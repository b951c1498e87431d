"""The rendering stage: synthetic heads as a face table."""

from poseface.data.writing import write_table
from poseface.location import Location
from poseface.synthesis.portraits import render_faces
from poseface.synthesis.views import RenderSettings
from poseface.training.worker import Worker


def render_table(out: Location, worker: Worker, *, settings: RenderSettings) -> None:
    if worker.rank == 0:
        write_table(render_faces(settings), out)
