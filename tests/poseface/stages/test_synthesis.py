from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from threading import Barrier

import numpy as np
import pytest

from poseface.data.face import Face
from poseface.data.table import FaceTable
from poseface.data.writing import read_left_out, to_row, write_table
from poseface.errors import InputError
from poseface.stages import synthesis
from poseface.stages.synthesis import synthesize_views
from poseface.synthesis.head import procedural_head
from poseface.synthesis.morphable import Pose
from poseface.synthesis.portraits import render_faces
from poseface.synthesis.settings import SynthesisSettings, planned_labels
from poseface.synthesis.variants import Turner
from poseface.synthesis.views import RenderSettings
from poseface.training.worker import Worker
from support.photos import picture
from support.shapes import rendered

FEW = SynthesisSettings(step_deg=45)
TWO = RenderSettings(people=2, frontal_views=1, turned_views=1)


@pytest.fixture
def photos(folder, monkeypatch):
    """Three people, each with two frontal photos and a turned one. A file takes two photos."""
    monkeypatch.setattr(synthesis, "ROWS_PER_FILE", 8)
    faces = [face for n, face in enumerate(rendered(10, 2, 6)[:24]) if n % 8 < 3]
    write_table((replace(face, split="train") for face in faces), folder / "photos")
    return folder / "photos"


def make(out, photos, settings=FEW, worker=None, **options):
    synthesis.synthesize_views(
        out, worker or Worker(), tables=[photos], settings=settings, **options
    )
    return FaceTable(out)


def test_views_are_as_planned_and_their_labels_obey_equation_1(folder, photos):
    settings = SynthesisSettings(max_yaw_deg=70, step_deg=60, max_pitch_deg=15)
    views = make(folder / "views", photos, settings)
    planned = planned_labels(FaceTable(photos).labels, settings)
    assert len(planned) == 6 * 8
    assert views.labels.select(planned.column_names).to_pylist() == planned.to_pylist()
    weights = views.column("shape_parameters"), views.column("expression_parameters")
    for row, identity, expression in zip(views.labels.to_pylist(), *weights, strict=True):
        pose = Pose(**{name: row[name] for name in Pose.__dataclass_fields__})
        points = procedural_head().project_landmarks(np.array(identity), np.array(expression), pose)
        np.testing.assert_allclose(row["landmarks"], points.ravel(), atol=1e-4)
        assert (row["synthetic"], row["split"], row["shape_model"]) == (True, "train", "procedural")


@dataclass(frozen=True)
class ThreadWorker(Worker):
    barrier: Barrier | None = None

    def wait_for_all(self):
        self.barrier.wait(60)


def test_two_workers_write_what_one_does(folder, photos):
    alone, barrier = make(folder / "alone", photos), Barrier(2)
    workers = [ThreadWorker(rank, 2, barrier=barrier) for rank in range(2)]
    with ThreadPoolExecutor(2) as pool:
        shared, _ = pool.map(lambda worker: make(folder / "shared", photos, FEW, worker), workers)
    assert shared.digest == alone.digest
    assert len(read_left_out(folder / "shared")) == 3


def test_a_person_has_the_same_views_whoever_else_is_taken(folder, photos):
    everyone = make(folder / "all", photos)
    one = make(folder / "one", photos, people=["head-001"], barred=[((3, 4),)])
    assert one.image_hashes == everyone.image_hashes[12:16]
    assert (
        make(folder / "seed", photos, FEW.model_copy(update={"seed": 1})).digest != everyone.digest
    )


def test_an_interrupted_run_goes_on_and_a_finished_table_is_left_alone(folder, photos, monkeypatch):
    def interrupt(done):
        if done == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        make(folder / "views", photos, on_progress=interrupt)
    with pytest.raises(InputError, match="did not finish"):
        FaceTable(folder / "views")
    whole, turned, views = make(folder / "whole", photos), [], Turner.views
    monkeypatch.setattr(Turner, "views", lambda *job: turned.append(job) or views(*job))
    assert (make(folder / "views", photos).digest, len(turned)) == (whole.digest, 2)
    with pytest.raises(InputError, match="already exists"):
        make(folder / "views", photos)


def test_each_unsuitable_photo_is_listed_with_its_reason(folder):
    good, _, turned, *_ = rendered(10, 2, 6)
    scattered = good.landmarks + np.random.default_rng(0).normal(0, 0.05, (68, 2))
    faces = {
        "not near-frontal: its yaw is": turned,
        "not near-frontal: its pitch is -40°": replace(good, pitch_deg=-40),
        "not near-frontal: its fitted yaw": replace(turned, yaw_deg=None),
        "fits badly: its points are off": replace(good, landmarks=scattered),
        "fits badly: the head is not": replace(good, landmarks=good.landmarks + 3),
        "no points": replace(good, landmarks=None),
    }
    unlabelled = replace(good, yaw_deg=np.nan, pitch_deg=None)
    on_the_template = Face("blank", np.zeros((40, 40, 3), np.uint8), 0, 0, alignment="detector")
    write_table([*faces.values(), unlabelled, on_the_template], folder / "photos")
    assert len(make(folder / "views", folder / "photos").labels) == 2 * 4
    for row, (reason, line) in enumerate(zip(faces, read_left_out(folder / "views"), strict=True)):
        assert line.startswith(f"row {row}: ")
        assert reason in line


@pytest.mark.parametrize(("yaw_deg", "reason"), [(50, "yaw is 50°"), (0, "no points")])
def test_a_table_with_no_suitable_photo_is_an_error_that_leaves_nothing(folder, yaw_deg, reason):
    write_table([Face("a", picture(0), yaw_deg, 0)], folder / "photos")
    with pytest.raises(InputError, match=reason):
        make(folder / "views", folder / "photos")
    assert not (folder / "views").children()


def test_over_max_views_each_photo_gets_a_few_angles_of_its_own(heads, folder):
    settings = SynthesisSettings(step_deg=15, max_views=100)
    synthesize_views(folder / "views", Worker(), tables=[heads], settings=settings)
    views = FaceTable(folder / "views").labels
    assert 60 < len(views) <= 100
    assert (len(views["identity"].unique()), len(views["yaw_deg"].unique())) == (16, 12)


def test_processes_write_what_threads_do(folder, photos, monkeypatch):
    in_threads, rendered_in_threads = make(folder / "threads", photos), list(render_faces(TWO))
    monkeypatch.setattr("poseface.data.threads._REPAYS_PROCESSES_S", 0)
    monkeypatch.setattr("torch.get_num_threads", lambda: 2)
    assert make(folder / "processes", photos).digest == in_threads.digest
    assert [*map(to_row, render_faces(TWO))][-1]["image"] == to_row(rendered_in_threads[-1])[
        "image"
    ]
