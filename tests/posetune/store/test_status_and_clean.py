import subprocess
from pathlib import Path

import pytest

import posetune
from posetune.report.status import status_text
from posetune.store.activity import ActivityLog
from posetune.store.stages import StageRecord, StageStore
from posetune.store.studies import StudyStore
from posetune.study.planning import plan_study
from support.makers import history, stand_in, trial
from support.processes import posetune as command

SHARED, OWN, TRAINING = (stand_in("embedding", name, 8) for name in ("shared", "own", "slow"))
PLAN = plan_study("demo", ["rendered.people=20", "search={trials: 5}"])


def store_stage(store, stage):
    out = store.begin(stage)
    (out / "weights").write_bytes(b"x" * 1000)
    store.publish(stage.key, StageRecord(title=stage.title, started=1, attempt=out.name))


def store_study(storage, name, *stages):
    records = StudyStore(storage, name)
    with records.opened({}):
        log = ActivityLog(records.folder, PLAN)
        log.use(stages)
    return records, log


def test_status_shows_progress_and_how_a_run_ended(folder):
    records, log = store_study(folder, "night", SHARED, TRAINING)
    store_stage(store := StageStore(folder), SHARED)
    store.note_progress(
        TRAINING.key, StageRecord(title="slow", started=1, history=history(0, 0, 0))
    )
    records.save(trial(0, 0.1, 0.75))
    records.save(trial(1, state="failed", error="MemoryError"))
    records.save(trial(2, state="running"))
    with records.opened({}):
        shown = command("status", "--storage", folder).stdout
    for line in (
        "night: running",
        "1 of 2 stored",
        "slow: epoch 2 of 8",
        "2 of 5; 0 pruned, 1 failed",
    ):
        assert line in shown
    assert "trial 0, validation rank-1 0.750" in shown

    assert posetune.status("night", storage=folder)[0]["state"] == "vanished"
    with pytest.raises(OSError, match="full"), log.running():
        raise OSError("the disk is full")
    (status,) = posetune.status(storage=folder)
    assert (status["state"], status["error"]) == ("failed", "the disk is full")
    with pytest.raises(posetune.InputError, match="Did you mean night"):
        posetune.status("nigth", storage=folder)


@pytest.mark.parametrize(
    ("error", "failed", "happened", "advice"),
    [
        (KeyboardInterrupt(), 0, "stopped by Ctrl-C or SIGTERM", "To go on"),
        (OSError("the disk is full"), 1, "the disk is full", "Once the cause is gone"),
        (posetune.StudyError("Every trial failed"), 5, "First failure: MemoryError", "name=NEW"),
    ],
)
def test_status_says_what_happened_and_how_to_go_on(folder, error, failed, happened, advice):
    records, log = store_study(folder, "night")
    for number in range(failed):
        records.save(trial(number, state="failed", error="MemoryError"))
    with pytest.raises(type(error)), log.running():
        raise error
    shown = status_text(*posetune.status(storage=folder))
    assert happened in shown
    assert advice in shown
    assert f"in {Path.cwd()}" in shown
    assert shown.endswith(f"run demo rendered.people=20 'search={{trials: 5}}' --storage {folder}")


def test_clean_shows_first_and_frees_only_what_no_study_uses(folder):
    store = StageStore(folder)
    (abandoned := store.begin(SHARED) / "weights").write_bytes(b"half")
    (in_progress := store.begin(TRAINING) / "weights").write_bytes(b"half")
    (notes := folder / "stages/my notes/todo.txt").write_bytes(b"mine")
    for stage in (SHARED, OWN):
        store_stage(store, stage)
    with store_study(folder, "kept", SHARED)[1].running():
        busy, _ = store_study(folder, "busy", TRAINING)
    store_study(folder, "deleted", SHARED, OWN)[0].folder.delete()

    shown = command("clean", "--storage", folder, stdin=subprocess.DEVNULL).stdout
    assert OWN.key in shown
    assert "abandoned attempt at shared" in shown
    assert store.has(OWN)
    with busy.opened({}):
        command("clean", "--storage", folder, "--yes")
    assert store.missing([SHARED, OWN]) == [OWN]
    assert [file.exists() for file in (abandoned, in_progress, notes)] == [False, True, True]


def test_clean_spares_a_stage_that_a_study_takes_up_while_it_asks(folder):
    store_stage(store := StageStore(folder), OWN)
    assert posetune.clean(storage=folder, confirm=lambda _: store_study(folder, "new", OWN)) == []
    assert store.has(OWN)


def test_a_paused_driver_is_running_and_keeps_its_attempt(folder, monkeypatch):
    records, _ = store_study(folder, "paused", TRAINING)
    (StageStore(folder).begin(TRAINING) / "weights").write_bytes(b"half")
    monkeypatch.setattr("posetune.store.activity._VANISHED_AFTER_S", 0)
    with records.opened({}):
        assert posetune.status(storage=folder)[0]["state"] == "running"
        assert posetune.clean(storage=folder, confirm=bool) == []
    (freed,) = posetune.clean(storage=folder, confirm=bool)
    assert freed["what"] == "an abandoned attempt at an unfinished stage"


def test_clean_waits_until_a_lost_activity_is_whole_again(folder):
    store_stage(StageStore(folder), OWN)
    records, _ = store_study(folder, "kept", OWN)
    (records.folder / "study.json").delete()
    assert posetune.clean(storage=folder, confirm=bool) == []
    (records.folder / "activity.json").delete()
    for _ in ("missing", "begun again"):
        with pytest.raises(posetune.InputError, match="which stages kept uses"):
            posetune.clean(storage=folder, confirm=bool)
        _, log = store_study(folder, "kept", SHARED)
    with log.running():
        log.use([OWN])
    assert posetune.clean(storage=folder, confirm=bool) == []


@pytest.mark.parametrize(
    ("best", "shown"),
    [
        ({"number": 0}, "Best: trial 0, validation rank-1 0.500"),
        ({}, "Best: yaw 0, validation rank-1"),
    ],
)
def test_a_finished_studys_best_is_that_of_its_results(folder, best, shown):
    records, log = store_study(folder, "poses")
    with log.running():
        records.save(trial(1, 0.1, 0.9))
        best = best | {"score": 0.5, "params": {"poses": "yaw 0"}}
        (records.folder / "results.json").write_json({"best": best})
    assert shown in status_text(*posetune.status(storage=folder))
