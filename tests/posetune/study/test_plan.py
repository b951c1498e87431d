import pytest

from posetune.study.planning import plan_study
from posetune.study.stage import with_inputs
from support.makers import linear_recogniser, noise_table
from support.needs import SECOND_STAGE_SEARCH


def planned(*overrides):
    return plan_study(SECOND_STAGE_SEARCH, ["rendered.people=20", *overrides])


def keys(plan):
    return {stage.key for stage in with_inputs(plan.before_search())}


def people_of(stage):
    faces = stage.arguments.get("faces")
    return faces.people if faces else stage.arguments.get("people", ())


@pytest.mark.parametrize("frozen", [False, True])
def test_only_the_test_stage_is_handed_the_test_people(tmp_path, frozen):
    linear_recogniser(model := tmp_path / "model.onnx")
    plan = planned(f"embedding.backbone={model if frozen else 'casia'}", "synthesis.share=0.5")
    graph, pipeline = plan.graph, plan.common.pipelines()[0].refitted(1)
    stages = with_inputs([*plan.before_search(), graph.export(pipeline, "reconstruction")])
    seen = {person for stage in stages for person in people_of(stage)}
    assert seen == set(graph.split.development)
    assert seen.isdisjoint(graph.split.test)
    test = graph.test({name: (pipeline, name) for name in pipeline.models})
    for model, _ in test.arguments["models"].values():
        assert people_of(model.features) == graph.split.test
    kinds = [stage.kind for stage in stages]
    assert (kinds.count("embedding"), kinds.count("backbone-features")) == (4, 1)


def test_a_stage_is_named_by_what_decides_it():
    original = keys(planned())
    assert (
        keys(planned("name=x", "reconstruction.epochs=3", "resources.embedding.workers=2"))
        == original
    )
    changed = original - keys(planned("embedding.lambda_pose=0.5"))
    assert {key.rpartition("-")[0] for key in changed} == {"embedding", "features", "pair-features"}


def test_a_trial_needs_just_the_stages_that_were_computed_before_the_search():
    plan = planned("synthesis={}")
    assert {stage.key for stage in plan.common.trial({}).inputs} < keys(plan)


def test_files_count_by_content_and_not_by_place(tmp_path):
    plans = []
    for name, table_seed, model_seed in (("a", 0, 0), ("b", 0, 0), ("c", 1, 0), ("d", 0, 1)):
        table = noise_table(tmp_path / name, seed=table_seed)
        linear_recogniser(model := tmp_path / f"{name}.onnx", seed=model_seed)
        plans.append(planned(f"data={table}", f"embedding.backbone={model}"))
    original, moved, *changed = plans
    assert (keys(moved), moved.definition()) == (keys(original), original.definition())
    for plan in changed:
        assert keys(plan).isdisjoint(keys(original))
        assert plan.definition() != original.definition()


@pytest.mark.parametrize(
    ("has_pairs", "overrides", "expected"),
    [(False, [], False), (True, [], True), (False, ["protocol.probe_px=16"], True)],
)
def test_test_faces_are_mirrored_only_where_that_is_read(
    heads, monkeypatch, has_pairs, overrides, expected
):
    monkeypatch.setattr("posetune.study.frontal.checks.read_pairs", lambda _: [1] * has_pairs)
    arm = plan_study("demo", [f"data={heads}", *overrides]).common
    features = arm.graph.model(arm.pipelines()[0], "embedding", "test").features
    assert features.arguments["mirrored"] == expected
