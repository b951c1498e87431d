"""A stage is stored only if its inputs stayed as planned and its files are all there."""

import os
import shutil
from pathlib import Path

import pytest

from poseface.data.table import FaceTable
from poseface.errors import DivergedError
from poseface.training.worker import Worker
from posetune.errors import DamagedStageError, StudyError
from posetune.execution.work import compute_stages
from posetune.store import user_files
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.pinning import content_hash
from posetune.study.stage import ByContent, Stage
from posetune.versions import versions
from support.makers import noise_table


@pytest.fixture
def records(folder):
    with (records := StudyStore(folder / "runs", "study")).opened({}):
        yield records


@pytest.fixture
def compute(records, monkeypatch):
    def compute(function, **arguments):
        stage = Stage("test", "stand-in", "poseface.errors:suggest", arguments)
        monkeypatch.setattr("posetune.execution.work.resolve_name", lambda _: function)
        compute_stages([stage], records, Worker())
        return StageStore(records.storage).record(stage.key)

    return compute


@pytest.fixture(params=["table", "model", "shape model"])
def given(request, folder):
    """An input, and a way to write one of its contents."""
    place = folder / "given"

    def write(seed):
        place.delete()
        if request.param == "table":
            return FaceTable(noise_table(place, people=2, seed=seed)).digest
        (place if request.param == "model" else place / "in/side").write_bytes(bytes([seed]))
        return content_hash(place)

    return ByContent(place, write(0)), write


@pytest.mark.parametrize("then", ["before", "ends", "checkpoints", "diverges", "is put back"])
def test_nothing_is_kept_from_a_replaced_input(compute, records, given, then):
    argument, write = given

    def stage(out, worker, faces):
        write(1)
        if then == "checkpoints":
            worker.checkpoint.write_bytes(b"weights")
        if then == "diverges":
            raise DivergedError("the loss was not finite")
        if then == "is put back":
            write(0)

    if then == "before":
        write(1)
    with pytest.raises(StudyError, match="written to" if then == "is put back" else "has changed"):
        compute(None if then == "before" else stage, faces=argument)
    assert (records.storage / "stages").sizes() == records.failures() == {}
    write(0)
    record = compute(lambda out, worker, faces: None, faces=argument)
    assert (record.versions, record.precision) == (versions(), "float32")


def test_an_input_is_hashed_again_only_once_it_is_touched(folder, monkeypatch):
    (file := folder / "model").write_bytes(b"1")
    hashed = []
    monkeypatch.setattr(user_files, "_COARSEST_CLOCK_S", -1)
    monkeypatch.setattr(user_files, "holds", lambda *given: not hashed.append(given))
    for _ in range(3):
        user_files.watch(file, "digest")()
    assert len(hashed) == 1
    os.utime(file.path, (1, 1))
    user_files.watch(file, "digest")
    assert len(hashed) == 2


@pytest.mark.parametrize("lose", [shutil.rmtree, lambda folder: Path(folder, "first").unlink()])
def test_an_attempt_that_lost_files_is_not_published(compute, records, lose):
    def stage(out, worker):
        (out / "first").write_bytes(b"1")
        lose(out.path)
        (out / "second").write_bytes(b"2")

    with pytest.raises(DamagedStageError, match="lost files"):
        compute(stage)
    assert (records.storage / "stages").sizes() == {}
