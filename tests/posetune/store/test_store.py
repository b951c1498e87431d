import pytest

from poseface.errors import InputError
from posetune.errors import DamagedStageError
from posetune.store.inputs import Inputs
from posetune.store.looks import count_looks, note_look
from posetune.store.stages import StageRecord, StageStore
from posetune.store.studies import StudyStore
from posetune.study.data import Source
from support.makers import stand_in, trial

FIRST = stand_in("embedding", "first")
SECOND = stand_in("features", "second", embedding=FIRST)


def test_a_stage_shows_only_when_complete_and_the_first_attempt_to_finish_stays(folder):
    store = StageStore(folder)
    slow, quick = store.begin(FIRST), store.begin(FIRST)
    for attempt in (slow, quick):
        (attempt / "output").write_bytes(attempt.name.encode())
    store.note_progress(FIRST.key, StageRecord(title="", started=1))
    assert store.missing([SECOND]) == [FIRST, SECOND]
    for attempt in (quick, slow):
        store.publish(FIRST.key, StageRecord(title="", started=1, attempt=attempt.name))
    assert store.missing([SECOND]) == [SECOND]
    assert (Inputs(store).output(FIRST) / "output").read_bytes() == quick.name.encode()
    assert not slow.exists()


def test_a_changed_study_is_refused_with_the_difference(folder):
    records = StudyStore(folder, "study")
    with records.opened({"a": 1, "b": "{int: [1, 8]}"}) as first:
        pass
    with records.opened({"a": 1, "b": "{int: [1, 8]}"}) as again:
        assert again == first
    with pytest.raises(InputError, match=r":\n  b: was \{int: \[1, 8\]\}, is now 3\nUndo"):
        records.refuse_changes({"a": 1, "b": 3})


def test_a_second_driver_is_refused(folder):
    records = StudyStore(folder, "study")
    with records.opened({}), pytest.raises(InputError, match="already running"), records.opened({}):
        pass


TABLE = Source("faces", 10, 5, False, "digest")


def test_uses_of_the_test_are_counted_by_person_across_studies(folder):
    tests = {"one": "ab", "two": "bc", "apart": "de", "elsewhere": "ab", "three": "abc"}
    for name, people in tests.items():
        table = Source("other", 10, 5, False, "other") if name == "elsewhere" else TABLE
        with (records := StudyStore(folder, name)).opened({}):
            note_look(records, name, 0, [*people], table)
    assert count_looks(records, "abc", TABLE) == {"looks": 3, "also_used_by": ["one", "two"]}
    assert count_looks(StudyStore(folder, "one"), "ab", TABLE)["looks"] == 1  # As when it looked.


def test_trials_and_looks_are_kept(folder):
    records = StudyStore(folder, "study")
    trials = [trial(n, 0.1, 0.2, params={"a": True, "b": 1, "c": 1.0, "d": "1"}) for n in (2, 10)]
    for each in reversed(trials):
        records.save(each)
    assert repr(records.trials()) == repr(trials)
    for key in ("one", "two", "one"):
        note_look(records, key, trials[0].number, ["a"], TABLE)
    assert count_looks(records, ["a"], TABLE)["looks"] == 2


@pytest.mark.parametrize(("text", "message"), [(b'{"format": 99}', "newer"), (b'{"for', "damaged")])
def test_an_unreadable_record_is_named(folder, text, message):
    (folder / "studies/study/trials/000000.json").write_bytes(text)
    with pytest.raises(InputError, match=rf"000000\.json.*{message}"):
        StudyStore(folder, "study").trials()


def compute(store, stage):
    out = store.begin(stage)
    with Inputs(store) as inputs:
        inputs.resolve(stage.arguments)
        (out / "output").write_bytes(b"content")
        fields = {
            "inputs": inputs.attempts,
            "files": inputs.hashes(stage, out),
            "attempt": out.name,
        }
    store.publish(stage.key, StageRecord(title=stage.title, started=1, **fields))
    return out


@pytest.mark.parametrize("damage", ["flipped", "deleted", "record"])
def test_a_damaged_stage_is_computed_again_and_so_is_all_that_came_from_it(folder, damage):
    store = StageStore(folder)
    out = compute(store, FIRST)
    record = StageRecord(title="", started=1, attempt="a", inputs={FIRST.key: out.name})
    store.publish(SECOND.key, record)
    assert store.missing([SECOND]) == []
    if damage == "deleted":
        (out / "output").delete()
    else:
        file = out / "output" if damage == "flipped" else store.folder(FIRST.key) / "stage.json"
        file.write_bytes(b"cOntent")
    with pytest.raises(DamagedStageError, match="first"):
        Inputs(store).output(FIRST)
    compute(store, FIRST)
    assert store.missing([SECOND]) == [SECOND]
    compute(store, SECOND)
    assert store.missing([SECOND]) == []


def test_a_deleted_study_record_comes_back_as_it_was_or_the_study_is_refused(folder):
    records = StudyStore(folder, "study")
    with records.opened({"a": 1}) as first:
        records.save(trial(0, 0.1))
        note_look(records, "earlier", 0, ["a"], TABLE)
    for name in ("study.json", "looks"):
        (records.folder / name).delete()
    with pytest.raises(InputError, match="was 1, is now 2"):
        records.refuse_changes({"a": 2})
    with records.opened({"a": 1}) as again:
        note_look(records, "later", 0, ["a"], TABLE)
        assert (again, records.exists(), count_looks(records, ["a"], TABLE)["looks"]) == (
            first,
            True,
            2,
        )
    for file in records.folder.children(".json"):
        if file.name.startswith("study"):
            file.delete()
    with pytest.raises(InputError, match="nothing says how the trials were run"):
        records.refuse_changes({"a": 1})


def test_a_trial_that_is_drawn_again_does_not_resume_the_old_ones_checkpoint(folder):
    (records := StudyStore(folder, "study")).checkpoint(0).write_bytes(b"old")
    records.save(trial(0, state="running"))
    assert not records.checkpoint(0).exists()
