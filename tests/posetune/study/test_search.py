from math import log10

import numpy as np
import optuna
import pytest

from posetune.errors import StudyError
from posetune.study.file import load_study
from posetune.study.planning import plan_study
from posetune.study.pruning import median_bar
from posetune.study.replay import importance
from posetune.study.schema import SearchSettings
from posetune.study.search import Search
from posetune.study.trial import Trial
from support.makers import history, trial

STUDY = load_study("demo", ["reconstruction.mirror={choice: [true, false]}"])


def run_trials(search, count):
    """A made-up objective that only gamma_self matters to. Every seventh trial fails."""
    trials = []
    for _ in range(count):
        bar = search.bar(asked := search.ask())
        quality = 1 - abs(log10(asked.params["reconstruction.gamma_self"]) + 2) / 4
        epochs = history(*(quality * epoch / 6 for epoch in range(7)))
        cut = next((end for end in range(2, 7) if bar.is_missed_by(epochs[:end])), None)
        state = "failed" if asked.number % 7 == 3 else "pruned" if cut else "complete"
        stored = asked.with_(state=state, history=epochs[:cut], started=0.0).model_dump_json()
        trials.append(Trial.model_validate_json(stored))
        search.tell(trials[-1])
    return trials


def test_ten_trials_and_ten_more_equal_twenty():
    whole = run_trials(Search(STUDY), 20)
    for cut in (6, 10):
        first = run_trials(Search(STUDY), cut)
        assert first + run_trials(Search(STUDY, first), 20 - cut) == whole
    assert len({str(each.params) for each in whole}) == 20
    assert {each.state for each in whole[6:]} == {"complete", "pruned", "failed"}


def test_the_rebuilt_study_has_the_true_states_and_finds_what_matters():
    trials = run_trials(Search(load_study("demo", ["search.prune=false"])), 40)
    objectives = [each.objective for each in trials]
    assert np.median(objectives[20:]) > np.median(objectives[:8])
    shares = importance(trials, load_study("demo").space)
    assert max(shares, key=shares.get) == "reconstruction.gamma_self"
    trials = run_trials(Search(STUDY), 20)
    states = [each.state.name for each in Search(STUDY, trials).optuna.trials]
    assert states == [each.state.upper().replace("FAILED", "FAIL") for each in trials]
    assert importance(trials[:2], STUDY.space) == {}


def test_a_long_search_forgets_old_poor_trials_and_resumes_the_same(monkeypatch):
    monkeypatch.setattr("posetune.study.search._TRIALS_A_BLOCK", 10)
    monkeypatch.setattr("posetune.study.search._BEST_KEPT", 2)
    search = Search(STUDY)
    slow = search.ask()
    trials = run_trials(search, 54)
    older = [each for each in trials if each.number < 40 and each.state == "complete"]
    best = sorted(older, key=lambda each: -each.objective)[:2]
    kept = [each for each in trials if not 8 <= each.number < 40 or each in best]
    assert [each.params for each in search.optuna.trials] == [t.params for t in (slow, *kept)]
    search.tell(slow.with_(state="failed"))
    assert search.optuna.trials[0].state.name == "FAIL"

    whole = run_trials(Search(STUDY), 55)
    for cut in (30, 37):
        assert run_trials(Search(STUDY, whole[:cut]), 55 - cut) == whole[cut:]


def test_the_bar_prunes_as_optunas_median_pruner_does():
    curves = np.sort(np.random.default_rng(0).random((30, 6)).round(5), axis=1).tolist()
    oracle = optuna.create_study(direction="maximize", pruner=optuna.pruners.MedianPruner(5, 3))
    complete = []
    for curve in curves:
        asked, bar = oracle.ask(), median_bar(complete, SearchSettings())
        for epoch, value in enumerate(curve, start=1):
            asked.report(value, epoch)
            assert bar.is_missed_by(history(0, *curve[:epoch])) == asked.should_prune()
            if asked.should_prune():
                oracle.tell(asked, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            oracle.tell(asked, curve[-1])
            complete.append(curve)
    assert 5 < len(complete) < 25


@pytest.fixture(scope="module")
def arm():
    return plan_study("demo", ["rendered.people=20"]).common


def test_only_a_complete_trial_wins_and_the_refit_stops_at_its_best_epoch(arm):
    trials = [
        trial(0, 0.1, 0.99, state="failed", error="DivergedError"),
        trial(1, 0.1, 0.5, 0.7, 0.6),
        trial(2, 0.1, 0.6),
    ]
    winner = arm.winner(trials, None)
    assert (winner.trial.number, winner.pipeline.refit_epochs) == (1, 2)
    with pytest.raises(StudyError, match=r"Every trial failed.*trial 0: DivergedError"):
        arm.winner(trials[:1], None)


@pytest.mark.parametrize(
    ("untrained", "trained", "model"),
    [
        (0.2, ([0.7, 0.7], [0.5, 0.5]), "reconstruction"),
        (0.2, ([0.9, 0.4], [0.4, 0.9]), "embedding"),  # Each is lucky on one panel.
        (0.2, ([0.6, 0.6], [0.6, 0.6]), "embedding"),
        (0.8, ([0.7, 0.7], [0.5, 0.5]), "untrained"),
    ],
)
def test_the_starting_model_stays_unless_the_gain_holds_on_other_people(
    arm, untrained, trained, model
):
    trials = [trial(number, 0.6, panels) for number, panels in enumerate(trained)]
    assert arm.judged(arm.winner(trials, None), lambda _: history(untrained)).model == model
