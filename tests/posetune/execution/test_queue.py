from hypothesis import given
from hypothesis import strategies as st

from posetune.execution.queue import StageQueue


@given(st.lists(st.sets(st.integers(0, 9)), max_size=10), st.randoms(use_true_random=False))
def test_each_stage_is_finished_once_and_after_its_inputs_though_runs_are_lost(needs, random):
    inputs = {str(n): {str(each) for each in own if each < n} for n, own in enumerate(needs)}
    queue, held, finished = StageQueue(inputs), dict.fromkeys(range(3), ""), []
    for turn in range(200):
        for run in random.sample(list(held), len(held)) if turn < 9 else list(held):
            if turn < 9 and random.random() < 0.3:
                held[run] = ""
            finished += filter(None, [held[run]])
            if (key := queue.take(run, held.pop(run))) is not None:
                assert inputs.get(key, set()) <= set(finished)
                held[run] = key
    assert not held
    assert sorted(finished) == sorted(inputs)


def test_once_closed_nobody_waits_for_a_stage_that_failed():
    queue = StageQueue({"trunk": set(), "features": {"trunk"}})
    assert (queue.take(0, ""), queue.take(1, "")) == ("trunk", "")
    queue.close()
    assert queue.take(1, "") is None
