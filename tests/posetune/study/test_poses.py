import pytest

from poseface.errors import InputError
from posetune.study.planning import plan_study
from posetune.study.poses.search import SetSearch
from posetune.study.stage import with_inputs
from support.makers import history, linear_recogniser, noise_table, trial

SMALL = ["rendered={people: 20, grid_deg: 45, max_pitch_deg: 0}", "split={test: 0.25, folds: 2}"]


def planned(*overrides):
    return plan_study("pose_demo", [*SMALL, *overrides])


def searched(plan, count, earlier=(), starts=(((0,), False), ((0, 1), True))):
    """The score is the share of the yaws that are within 30° of one in the set."""
    search, trials = SetSearch(plan.study, sets := plan.common.sets, starts, earlier), list(earlier)
    for _ in range(count):
        asked = search.ask()
        own = [sets.candidates.poses[n] for n in sets.candidates.named(asked.params["poses"])]
        near = [min(abs(p.yaw_deg - yaw) for p in own) <= 30 for yaw in range(-90, 91)]
        trials.append(asked.with_(state="complete", history=history(0, sum(near) / len(near))))
        search.tell(trials[-1])
    return trials


def sets_of(trials):
    return [(each.params["poses"], each.params["mirror"]) for each in trials]


@pytest.mark.parametrize(
    ("overrides", "count"),
    [
        (["search.max_poses=5"], 2 * 31 - 1),
        (["search.max_poses=2", "search.mirror=false"], 5 + 10 + 1),
        (["search.max_poses=2", "poses.require=0", "poses.forbid=90"], 2 * 4 - 1 + 1),
    ],
)
def test_the_search_tries_each_set_once_and_ends_when_none_is_left(overrides, count):
    plan = planned("search.trials=100", *overrides)
    assert plan.trials == count
    trials = searched(plan, count)
    assert len(set(sets_of(trials))) == count
    assert len({plan.trial_stages(each.params)[0].key for each in trials}) == count


def test_it_starts_from_all_poses_and_the_gallerys_sets_and_a_resume_draws_the_same():
    plan = planned("rendered.grid_deg=15", "reconstruction.gamma_self={loguniform: [1e-5, 1]}")
    whole = searched(plan, 16)
    assert [each.params["size"] for each in whole[:3]] == [13, 1, 2]
    assert sets_of(whole)[1:3] == [("yaw 0 pitch 0", False), ("yaw -15, 0 pitch 0", True)]
    assert len({each.params["reconstruction.gamma_self"] for each in whole}) == 16
    resumed = searched(plan, 7, searched(plan, 9))
    assert [each.params for each in resumed] == [each.params for each in whole]


def test_a_set_is_one_stage_however_it_is_written_and_no_training_sees_the_test_people():
    tables = "tables=[{rows: [{training: '-45..45'}, {gallery: '45, 0, -45', training: gallery}]}]"
    plan = planned(tables)
    params = {"poses": "yaw -45, 0, 45 pitch 0", "mirror": False}
    pipeline = plan.common.pipeline_at(plan.study.settings, params)
    test = plan.graph.test({"finetuned": (pipeline, "finetuned")})
    stages = with_inputs([*plan.common.tables({}), test])
    assert [stage.kind for stage in stages].count("finetuning") == 1
    for stage in with_inputs([*plan.before_search(), *plan.trial_stages(params)]):
        assert not any(name in repr(stage.arguments) for name in plan.graph.split.test)


def test_the_winner_has_the_fewest_poses_within_the_tolerance_and_must_beat_its_start():
    scores = [(5, 0.90), (1, 0.5), (2, 0.89), (2, 0.7), (3, 0.88), (4, 0.905)]

    arm, params = planned("poses.tolerance=0.02").common, {"poses": "all", "mirror": False}

    def choice(start):
        trials = [
            trial(n, start, score, params=params | {"size": size})
            for n, (size, score) in enumerate(scores)
        ]
        return arm.winner([*trials, trial(6, state="failed", params={"size": 1})], None)

    assert [each.number for each in choice(0.1).front] == [1, 2, 5]
    assert (choice(0.1).trial.number, choice(0.1).model) == (2, "finetuned")
    assert choice(0.89).model == "untrained"


def test_the_papers_own_study_has_its_tables_on_a_stand_in_for_m2fpa():
    plan = plan_study(
        "minimal_poses_m2fpa",
        [
            "data=rendered",
            "rendered={people: 20, grid_deg: 7.5, max_pitch_deg: 30}",
            "recogniser.backbone=iresnet18",
        ],
    )
    layouts = plan.common.tables({})[0].arguments["layouts"]
    shapes = [(len(layout.rows), len(layout.columns)) for layout in layouts]
    assert shapes == [(7, 1), (11, 7), (11, 7), (4, 7), (6, 7), (3, 3), (5, 1)]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["poses.gallery=yaw 30"], "poses.gallery names yaw 30.*yaw -90, -45, 0, 45, 90 pitch 0"),
        (["tables=[{rows: [{probes: pitch 30}]}]"], "tables.0.probes names pitch 30"),
        (["tables=[{rows: [{probes: -45, 0}]}]"], "tables.0.rows.0.0. .*needs quotes"),
        (["poses={gallery: -45, 0}"], "needs quotes"),
        (["tables=[{rows: [{probes: left}]}]"], "tables.0.rows.0.probes must be a pose set"),
        (["tables=[{training: '0', rows: [{training: '45'}]}]"], "trains on 0 and 45"),
        (["poses.probes=none"], "poses.probes has no pose"),
        (["poses.require=-45..45", "search.max_poses=2"], "more poses than search.max_poses"),
        (["search.trials=0", "finetuning.epochs={int: [1, 3]}"], "search.trials is 0"),
        (
            ["recogniser.backbone=a.onnx"],
            "^Fine-tuning all layers of an ONNX recogniser needs recogniser.trainable",
        ),
        (["recogniser.backbone=absent.pth"], "does not exist"),
        (["embedding.epochs=1"], "Unknown key embedding"),
    ],
)
def test_bad_input_names_its_cause(overrides, message):
    with pytest.raises(InputError, match=message):
        planned(*overrides)


def test_a_table_with_one_photo_a_pose_cannot_be_parted(tmp_path):
    linear_recogniser(model := tmp_path / "model.onnx")
    with pytest.raises(InputError, match="second photo at some pose"):
        plan_study(
            "minimal_poses",
            [f"data={noise_table(tmp_path / 'faces')}", f"recogniser.backbone={model}"],
        )
