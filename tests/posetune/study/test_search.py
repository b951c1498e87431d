from math import log10

import numpy as np
import optuna
import pytest

from poseface.errors import InputError
from posetune.errors import StudyError
from posetune.study.file import load_study, read_study
from posetune.study.planning import plan_study
from posetune.study.search.importance import importance
from posetune.study.search.points import Points
from posetune.study.search.pruning import Judge
from posetune.study.search.sampling import Search
from posetune.study.search.settings import SearchSettings
from posetune.study.trial import Trial
from support.makers import history, trial
from support.needs import SECOND_STAGE_SEARCH

GAMMAS = """
data: rendered
reconstruction:
  gamma_self: {loguniform: [1e-5, 1]}
  gamma_cross: {loguniform: [1e-5, 1]}
  mirror: {choice: [true, false]}
search: {random_trials: 8}
"""
CHOICES = """
data: rendered
rendered: {people: 20}
reconstruction:
  method: {choice: [reconstruction, whitening, none]}
  alpha: {choice: [0.1, 1, 10]}
  gamma_identity: {choice: [0, 1]}
  gamma_self: {choice: [0, 0.1]}
  gamma_cross: 0
  batch_size: {int: [8, 9]}
search: {trials: 100, random_trials: 2}
"""
MEDIAN = SearchSettings(prune="median", prune_after_epochs=3)


def study(text=GAMMAS, *overrides):
    return read_study(text, "study.yaml", overrides)


def run_trials(search, count, before=()):
    """A made-up objective that only gamma_self matters to. Every seventh trial fails."""
    trials = [*before]
    for _ in range(count):
        asked, judge = search.ask(), Judge(MEDIAN, trials[-20:])
        quality = 1 - abs(log10(asked.params.get("reconstruction.gamma_self") or 1) + 2) / 4
        whole = asked.with_(history=history(*(quality * n for n in (0, 0.5, 0.9, 0.8, 1, 1))))
        cut = 4 if judge.prunes(dict([*whole.curve.items()][:3])) else None
        state = "failed" if asked.number % 7 == 3 else "pruned" if cut else "complete"
        ended = asked.with_(state=state, history=whole.history[:cut], started=0.0, cost=1.0)
        trials.append(Trial.model_validate_json(ended.model_dump_json()))
        search.tell(trials[-1])
    return trials


@pytest.mark.parametrize(
    "overrides",
    [
        ["search.sampler=tpe"],
        ["search.sampler=tpe", "search.second_objective=epochs"],
        ["search.sampler=random"],
        ["search.sampler=gp", "search.random_trials=11"],
        ["search.sampler=optuna.samplers:NSGAIISampler", "search.sampler_args.population_size=4"],
    ],
    ids=str,
)
def test_a_resumed_search_draws_what_an_undisturbed_one_does(overrides):
    own, count = study(GAMMAS, *overrides), 14 if "gp" in overrides[0] else 20
    whole = run_trials(Search(own), count)
    for cut in (6, 12):
        assert run_trials(Search(own, whole[:cut]), count - cut, whole[:cut]) == whole
    assert len({str(each.params) for each in whole}) == count


def test_tpe_finds_what_matters_and_importance_says_so():
    trials = run_trials(Search(study()), 40)
    assert {each.state for each in trials} == {"complete", "pruned", "failed"}
    objectives = [each.objective for each in trials]
    assert np.median(objectives[20:]) > np.median(objectives[:8])
    shares = importance(trials, study().space)
    assert shares.pop("reconstruction.gamma_self") > 0.6 > max(shares.values())
    assert importance(trials[:4], study().space) == {}


def test_a_long_search_forgets_old_poor_trials_and_resumes_the_same(monkeypatch):
    monkeypatch.setattr("posetune.study.search.sampling._RECENT_KEPT", 10)
    monkeypatch.setattr("posetune.study.search.sampling._BEST_KEPT", 2)
    trials = run_trials(search := Search(study()), 40)
    best = sorted((t for t in trials if t.state == "complete"), key=lambda t: -t.objective)[:2]
    kept = [each for each in trials if not 8 <= each.number < 30 or each in best]
    assert [each.params for each in search.known(40).trials] == [each.params for each in kept]
    assert run_trials(Search(study(), trials[:33]), 7, trials[:33]) == trials


@pytest.mark.parametrize("sampler", ["tpe", "random", "grid", "gp"])
def test_a_finite_space_is_tried_once_through_with_each_methods_own_settings(sampler):
    own = study(
        CHOICES, f"search.sampler={sampler}", f"search.random_trials={2 + 8 * (sampler == 'gp')}"
    )
    # Three strengths, no second stage, and two batch sizes for each pair of γ but (0, 0).
    assert Points(own).count(100) == 3 + 1 + 2 * 3
    trials = run_trials(Search(own), 10)
    assert len({str(each.params) for each in trials}) == 10
    assert run_trials(Search(own, trials[:4]), 6, trials[:4]) == trials
    keys = {"reconstruction": 4, "whitening": 2, "none": 1}
    assert all(len(t.params) == keys[t.params["reconstruction.method"]] for t in trials)


def test_the_first_trial_has_the_defaults_or_the_given_start():
    assert Search(study(GAMMAS, "reconstruction.gamma_cross={uniform: [0.5, 1]}")).ask().params == {
        "reconstruction.gamma_cross": 0.5,
        "reconstruction.gamma_self": 0.002,
        "reconstruction.mirror": True,
    }
    given = "search.start=[{reconstruction.gamma_self: 0.1}, {reconstruction: {mirror: false}}]"
    first, second = (t.params for t in run_trials(Search(study(GAMMAS, given)), 2))
    assert (first["reconstruction.gamma_self"], second["reconstruction.mirror"]) == (0.1, False)


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("search.start={reconstruction.alpha: 1000}", r"alpha=1000.0, which is not in"),
        (
            "search.start={reconstruction.alfa: 1}",
            "not searched. Did you mean reconstruction.alpha",
        ),
        ("search.sampler=grid", "A grid needs values"),
        ("search.sampler=best", "must be tpe, gp, random, grid or module:name"),
        ("search.prune=often", "must be true, false, median, halving or module:name"),
        ("search.objective=tar@far=2", "must be rank1, worst_yaw"),
        ("search.objective=tar@far=1e-6", "needs 1,000,000 pairs"),
        ("search.objective=[rank1, latency]", "every trial has the same backbone"),
    ],
)
def test_a_control_that_cannot_work_is_refused(override, cause):
    with pytest.raises(InputError, match=cause):
        plan_study(SECOND_STAGE_SEARCH, ["rendered.people=20", override])


def test_picking_a_method_leaves_out_the_others_ranges():
    own = load_study(SECOND_STAGE_SEARCH, ["reconstruction.method=whitening"])
    assert [*own.space] == ["reconstruction.alpha"]


@pytest.mark.parametrize(
    ("settings", "pruner"),
    [
        (MEDIAN, lambda p: p.PatientPruner(p.MedianPruner(5, 3), 0)),
        (
            MEDIAN.with_(prune="halving", prune_after_epochs=1),
            lambda p: p.SuccessiveHalvingPruner(1, 3),
        ),
        (
            MEDIAN.with_(prune="optuna.pruners:PercentilePruner", prune_args={"percentile": 25}),
            lambda p: p.PercentilePruner(25, 5, 3),
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_a_trial_is_pruned_as_in_one_live_optuna_study(settings, pruner):
    oracle, rivals = optuna.create_study(direction="maximize", pruner=pruner(optuna.pruners)), []
    curves = np.random.default_rng(0).random((30, 10))
    for number, curve in enumerate((curves[:, :1] + curves[:, 1:] / 4).round(5).tolist()):
        asked, judge = oracle.ask(), Judge(settings, rivals)
        for epoch, value in enumerate(curve, start=1):
            asked.report(value, epoch)
            own = trial(number, 0, *curve[:epoch])
            is_pruned = asked.should_prune()
            assert judge.prunes(own.curve) == is_pruned
            if is_pruned:
                break
        state = optuna.trial.TrialState["PRUNED" if is_pruned else "COMPLETE"]
        oracle.tell(asked, None if is_pruned else max(curve), state)
        rivals.append(own.with_(state=state.name.lower()))
    assert 2 < sum(each.state == "pruned" for each in rivals) < 29


def test_the_median_spares_a_trial_that_is_still_climbing():
    rivals = [trial(n, 0.5, *[0.8 + n / 100] * 6) for n in range(5)]
    assert not Judge(MEDIAN, rivals).prunes(trial(5, 0.5, 0.3, 0.4, 0.5, 0.6, 0.7).curve)
    assert Judge(MEDIAN, rivals).prunes(trial(5, 0.5, 0.3, 0.4, 0.39).curve)


def test_searched_early_stopping_is_traded_against_its_epochs():
    overrides = ["rendered.people=20", "reconstruction.patience={int: [1, 5]}"]
    costs = [(0.7, 9), (0.7, 4), (0.69, 2), (0.6, 3)]
    trials = [trial(n, 0.5, score, cost=cost) for n, (score, cost) in enumerate(costs)]
    for tolerance, number in ((0, 1), (0.02, 2)):
        arm = plan_study(SECOND_STAGE_SEARCH, [*overrides, f"search.tolerance={tolerance}"]).common
        winner = arm.winner(trials, None)
        assert (winner.trial.number, [each.number for each in winner.front]) == (number, [2, 1])


@pytest.fixture(scope="module")
def arm():
    return plan_study(SECOND_STAGE_SEARCH, ["rendered.people=20"]).common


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


def test_the_demo_starts_from_the_first_stage_of_the_first_release():
    start = Search(load_study("demo", [])).ask().params
    assert (start["embedding.loss"], start["embedding.batch_size"]) == ("softmax", 32)
