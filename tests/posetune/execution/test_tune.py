from poseface.location import Location
from posetune.execution.tune import _StoredSearch
from posetune.store.studies import StudyStore
from posetune.study.planning import plan_study
from posetune.study.search import Search


def test_a_trial_whose_actor_dies_restarts_twice_and_then_fails(heads, tmp_path):
    plan = plan_study("demo", [f"data={heads}", "search.trials=1"])
    records = StudyStore(Location.of(tmp_path), "demo")
    searcher = _StoredSearch(plan, Search(plan.study), records, lambda trial: None)
    for attempt in "abc":
        assert searcher.suggest(attempt)["number"] == 0
        assert records.trial(0).state == "running"
        assert searcher.suggest("another") is None
        searcher.on_trial_complete(attempt, error=True)
    assert records.trial(0).state == "failed"
    assert searcher.suggest("last") == searcher.FINISHED
