import pytest

from poseface.location import Location
from posetune.execution.failures import Retries, is_the_machines
from posetune.execution.trials import attempt_trial
from posetune.execution.tune import _StoredSearch
from posetune.store.budget import Budget
from posetune.store.studies import StudyStore
from posetune.study.planning import plan_study
from posetune.study.search.sampling import Search


@pytest.fixture
def search(heads, tmp_path, request):
    plan = plan_study("demo", [f"data={heads}", *getattr(request, "param", ["search.trials=1"])])
    records = StudyStore(Location.of(tmp_path), "demo")
    with records.opened({}):
        budget = Budget(plan, records)
        yield (
            plan,
            records,
            _StoredSearch(plan, Search(plan.study), records, budget, lambda _: None),
        )


def test_a_trial_whose_actor_dies_restarts_twice_and_then_fails(search):
    _, records, searcher = search
    for attempt in "abc":
        assert searcher.suggest(attempt)["number"] == 0
        assert records.trial(0).state == "running"
        assert searcher.suggest("another") is None
        searcher.on_trial_complete(attempt, error=True)
    assert records.trial(0).state == "failed"
    assert searcher.suggest("last") == searcher.FINISHED


SAME_NETWORK = ", ".join(f"{{reconstruction.learning_rate: {n}e-4}}" for n in (2, 3, 4, 5))
BLOCKED = f"search={{trials: 6, start: [{SAME_NETWORK}, {{embedding.loss: cosface}}]}}"


@pytest.mark.parametrize(
    ("search", "expected"),
    [
        ([BLOCKED, "search.random_trials=5"], {"number": 4}),
        ([BLOCKED, "search.random_trials=2"], None),
    ],
    indirect=["search"],
)
def test_only_random_trials_are_drawn_far_ahead_to_use_a_free_worker(search, expected):
    *_, searcher = search
    assert searcher.suggest("first") == {"number": 0}
    assert searcher.suggest("second") == expected


def test_a_broken_gpu_spends_no_budget_and_stops_the_study(search, monkeypatch):
    def broken(*arguments):
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    monkeypatch.setattr("posetune.execution.trials._Run", broken)
    plan, records, searcher = search
    for attempt in "abc":
        with pytest.raises(RuntimeError):  # Which is what retires the process.
            attempt_trial(plan, records, searcher.suggest(attempt)["number"], None)
        searcher.on_trial_complete(attempt, error=True)
    assert "illegal memory access" in str(searcher.stopped_by)
    assert plan.trials_left(records.trials()) == 1


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("Found no NVIDIA driver on your system", True),
        ("CUDA out of memory. Tried to allocate 2.00 GiB", True),
        ("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED", True),
        ("mat1 and mat2 shapes cannot be multiplied", False),
    ],
)
def test_a_failure_of_the_machine_is_told_from_the_trials_own(said, expected):
    assert is_the_machines(RuntimeError(said)) == expected


def test_work_is_retried_for_as_long_as_it_gets_further():
    retries = Retries()
    assert all(retries.allow("stage", epochs) for epochs in range(20))
    assert [retries.allow("stage", 19) for _ in range(2)] == [True, False]
