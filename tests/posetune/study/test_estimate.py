import pytest

from posetune.study.estimate import wall_seconds, work_seconds
from posetune.study.planning import plan_study
from posetune.study.stage import with_inputs
from support.makers import noise_table, trial
from support.needs import SECOND_STAGE_SEARCH


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    return noise_table(tmp_path_factory.mktemp("faces"), people=30, yaws=(0, 0, 45, 45))


def estimate(faces, *overrides, study=SECOND_STAGE_SEARCH, trials=(), missing=with_inputs):
    return work_seconds(plan_study(study, [f"data={faces}", *overrides]), trials, missing)


@pytest.fixture
def an_epoch(faces):
    def seconds(*overrides):
        longer, shorter = (estimate(faces, f"embedding.epochs={n}", *overrides) for n in (2, 1))
        return longer - shorter

    return seconds


def test_training_is_counted_image_by_image(an_epoch):
    # Of 24 people, three folds train on 16 each and the refit on all.
    assert an_epoch("split.folds=1", "split.validation=0.5") == pytest.approx(an_epoch() * 36 / 72)
    assert an_epoch("embedding.poses=yaw 0", "synthesis={}") == pytest.approx(an_epoch() / 2)
    assert an_epoch("embedding.image_size=80") == pytest.approx(an_epoch() * 4)


def test_only_what_is_not_stored_counts(faces):
    def searching(done):
        trials = [trial(number, 0.5) for number in range(done)]
        return estimate(faces, trials=trials, missing=lambda stages: [])

    assert estimate(faces) > searching(0) == pytest.approx(4 * searching(15))
    assert wall_seconds(searching(20), devices=2) == 0


def test_a_trial_that_trains_its_own_trunks_costs_them(an_epoch):
    searched = "embedding.learning_rate={uniform: [0.001, 0.01]}"
    # Unpruned, each of 20 trials trains the three folds, of 16 people each.
    assert an_epoch(searched, "search.prune=false") == pytest.approx(an_epoch() * 20 * 48 / 72)
    assert an_epoch(searched) == pytest.approx(an_epoch() * 8 * 48 / 72)


@pytest.mark.parametrize(
    ("study", "key", "more"),
    [("leave_one_out", "ablation.seeds", ["synthesis={}"]), ("pose_demo", "finetuning.epochs", [])],
)
def test_ablations_and_pose_studies_grow_with_their_work(faces, study, key, more):
    one, two, three = (estimate(faces, f"{key}={n}", *more, study=study) for n in (1, 2, 3))
    assert three - two == pytest.approx(two - one)
    assert two > one
