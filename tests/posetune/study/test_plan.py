import shutil

import pytest

from posetune.study.code import code_hash
from posetune.study.file import load_study
from posetune.study.plan import make_plan
from posetune.study.stage import FUNCTIONS, with_inputs
from support.makers import linear_recogniser, noise_table
from support.needs import ROOT


def planned(*overrides):
    return make_plan(load_study("demo", ["rendered.people=20", *overrides]))


def keys(plan):
    return {stage.key for stage in with_inputs(plan.before_search())}


@pytest.mark.parametrize("frozen", [False, True])
def test_only_the_test_stage_is_handed_the_test_people(tmp_path, frozen):
    linear_recogniser(model := tmp_path / "model.onnx")
    plan = planned(f"embedding.backbone={model if frozen else 'casia'}", "synthesis.share=0.5")
    graph, settings = plan.graph, plan.study.settings
    stages = with_inputs([*plan.before_search(), graph.export("reconstruction", settings)])
    seen = {person for stage in stages for person in stage.arguments.get("people", ())}
    assert seen == set(graph.split.development)
    assert seen.isdisjoint(graph.split.test)
    for features, _ in graph.test(settings).arguments["models"].values():
        assert features.arguments["people"] == graph.split.test
    kinds = [stage.kind for stage in stages]
    assert (kinds.count("embedding"), kinds.count("backbone-features")) == (4, 1)


def test_a_stage_is_named_by_what_decides_it():
    original = keys(planned())
    assert (
        keys(planned("name=x", "reconstruction.epochs=3", "resources.embedding.workers=2"))
        == original
    )
    changed = original - keys(planned("embedding.lambda_pose=0.5"))
    assert {key.partition("-")[0] for key in changed} == {"embedding", "features"}


def test_a_trial_needs_just_the_stages_that_were_computed_before_the_search():
    plan = planned("synthesis={}")
    assert {stage.key for stage in plan.graph.fold_features(plan.study.at({}))} < keys(plan)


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
    ("file", "old", "new", "invalidated"),
    [
        (
            "models/losses.py",
            "difference * difference",
            "difference.abs()",
            {"embedding", "refit", "pose-refit", "pose-test"},
        ),
        ("models/losses.py", "Equation 2.", "The second equation.", set()),
        ("models/losses.py", "import Tensor", "import Tensor  # A remark.", set()),
        ("evaluation/statistics.py", "0.025", "0.05", {"protocols", "gallery-sets", "pose-tables"}),
        ("stages/pairs.py", "mirror * len", "len", {"refit", "pose-refit", "pose-test"}),
    ],
)
def test_an_edit_invalidates_the_stages_that_depend_on_it(tmp_path, file, old, new, invalidated):
    shutil.copytree(ROOT / "trainables/poseface", tmp_path / "poseface")
    edited = tmp_path / "poseface" / file
    assert old in edited.read_text()
    edited.write_text(edited.read_text().replace(old, new))
    modules = {kind: function.partition(":")[0] for kind, function in FUNCTIONS.items()}
    changed = {
        k for k, module in modules.items() if code_hash(module, tmp_path) != code_hash(module)
    }
    assert changed == invalidated
