import pytest

from poseface.errors import InputError
from posetune.store.stages import StageRecord, StageStore
from posetune.store.studies import StudyStore
from posetune.study.stage import Stage
from support.makers import trial

FIRST = Stage("embedding", "first", "code", {})
SECOND = Stage("features", "second", "code", {"embedding": FIRST})


def test_a_stage_shows_only_when_complete_and_the_first_attempt_to_finish_stays(folder):
    store = StageStore(folder)
    slow, quick = store.new_attempt(FIRST), store.new_attempt(FIRST)
    for attempt in (slow, quick):
        (attempt / "output").write_bytes(attempt.name.encode())
    store.note_progress(FIRST, StageRecord(started=1))
    assert store.missing([SECOND]) == [FIRST, SECOND]
    for attempt in (quick, slow):
        store.publish(FIRST, StageRecord(started=1, attempt=attempt.name))
    assert store.missing([SECOND]) == [SECOND]
    assert (store.output(FIRST) / "output").read_bytes() == quick.name.encode()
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


def test_trials_and_looks_are_kept(folder):
    records = StudyStore(folder, "study")
    trials = [trial(n, 0.1, 0.2, params={"a": True, "b": 1, "c": 1.0, "d": "1"}) for n in (2, 10)]
    for each in reversed(trials):
        records.save(each)
    assert repr(records.trials()) == repr(trials)
    for key in ("one", "two", "one"):
        records.note_look(key, trials[0])
    assert records.looks() == 2


@pytest.mark.parametrize(("text", "message"), [(b'{"format": 99}', "newer"), (b'{"for', "damaged")])
def test_an_unreadable_record_is_named(folder, text, message):
    (folder / "studies/study/trials/000000.json").write_bytes(text)
    with pytest.raises(InputError, match=rf"000000\.json.*{message}"):
        StudyStore(folder, "study").trials()
