import os

import pytest
from optuna.distributions import FloatDistribution
from optuna.visualization import matplotlib as plots

import posetune
from posetune.store.studies import StudyStore
from support.makers import trial

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")

GAMMA = "reconstruction.gamma_self"
SPACE = {GAMMA: {"loguniform": [1e-5, 1]}}


def finished(storage, trials, **results):
    records = StudyStore(storage, "night")
    for each in trials:
        records.save(each)
    common = {"format": 1, "name": "night", "conclusion": "It helps.", "settings": {"seed": 0}}
    common |= {"space": SPACE, "trials": [{"number": each.number} for each in trials]}
    (records.folder / "results.json").write_json(common | results)
    return posetune.load("night", storage=storage.path)


def test_a_search_comes_back_as_an_optuna_study_that_plots(folder):
    trials = [trial(n, 0.1, 0.2, n / 10 + 0.3, params={GAMMA: 10**-n}) for n in range(5)]
    trials += [
        trial(5, 0.1, 0.15, state="pruned", params={GAMMA: 0.5}),
        trial(6, state="failed", params={GAMMA: 0.5}),
    ]
    study = finished(folder, trials)
    StudyStore(folder, "night").save(trial(7, state="running", params={GAMMA: 0.5}))
    search = study.optuna()
    assert [each.state.name for each in search.trials] == ["COMPLETE"] * 5 + ["PRUNED", "FAIL"]
    assert (search.best_trial.number, search.best_value) == (4, 0.7)
    assert search.best_trial.intermediate_values == {0: 0.1, 1: 0.2, 2: 0.7}
    assert search.best_trial.distributions == {GAMMA: FloatDistribution(1e-5, 1, log=True)}
    assert len(plots.plot_intermediate_values(search).lines) == 6
    assert len(plots.plot_param_importances(search).patches) == 1
    assert len(plots.plot_optimization_history(search).collections[0].get_offsets()) >= 5
    with pytest.raises(posetune.InputError, match="no ablation"):
        study.optuna("full")


def test_an_ablation_has_a_search_for_each_variant_and_seed(folder):
    arms = [("plain", 0, {}), ("full", 0, {GAMMA: 0.1}), ("full", 1, {GAMMA: 0.2})]
    trials = [
        trial(number, 0.1, 0.5, params={"variant": variant, "seed": seed} | own)
        for number, (variant, seed, own) in enumerate(arms)
    ]
    study = finished(folder, trials, variants={"plain": {"space": {}}, "full": {"space": SPACE}})
    assert study.optuna("plain").best_params == {}
    assert study.optuna("full").best_params == {GAMMA: 0.1}
    assert study.optuna("full", seed=1).best_params == {GAMMA: 0.2}
    for arguments, cause in (((), "Choose from full, plain"), (("full", 2), "with the seed 2")):
        with pytest.raises(posetune.InputError, match=cause):
            study.optuna(*arguments)


def test_a_pose_search_has_two_objectives(folder):
    sets = [("yaw 0, 45", 2, 0.9), ("yaw 0", 1, 0.6), ("yaw 0, 90", 2, 0.7)]
    trials = [
        trial(number, 0.1, score, params={"poses": poses, "size": size, "mirror": False})
        for number, (poses, size, score) in enumerate(sets)
    ]
    front = finished(folder, trials, space={}).optuna().best_trials
    assert [each.values for each in front] == [[2, 0.9], [1, 0.6]]


def test_a_study_opens_by_name_or_by_folder_and_only_once_finished(folder):
    study = finished(folder, [])
    assert posetune.load(study) == study
    assert (
        study.report == f"{os.fspath(study)}/report.html" == f"{folder}/studies/night/report.html"
    )
    assert "It helps." in repr(study)
    (folder / "studies/night/results.json").delete()
    with pytest.raises(posetune.InputError, match="not a finished study"):
        posetune.load("night", storage=folder.path)


@pytest.mark.parametrize("text", ['{"accuracy": 0.9}', "[]", '{"format": "x"}', '{"format": 1}'])
def test_another_tools_results_are_refused(folder, text):
    (folder / "results.json").write_bytes(text.encode())
    with pytest.raises(posetune.InputError, match="not posetune's"):
        posetune.load(folder.path)
