"""Settings that cannot affect the result."""

import pytest

from poseface.errors import InputError
from posetune.study.definition import changes
from posetune.study.file import load_study
from posetune.study.planning import plan_study
from posetune.study.shipped import shipped_studies
from posetune.study.stage import with_inputs
from support.makers import linear_recogniser, noise_table
from support.needs import SECOND_STAGE_SEARCH

SMALL = {
    SECOND_STAGE_SEARCH: ["rendered.people=20", "split.folds=1"],
    "pose_demo": ["rendered={people: 20, grid_deg: 45, max_pitch_deg: 0}"],
}
IDLE = [
    (SECOND_STAGE_SEARCH, "embedding.loss_margin", [], "softmax has no margin"),
    (
        SECOND_STAGE_SEARCH,
        "embedding.decay",
        ["embedding.schedule=cosine"],
        "the schedule is cosine",
    ),
    (SECOND_STAGE_SEARCH, "embedding.decay", ["embedding.epochs=2"], "training ends before"),
    (SECOND_STAGE_SEARCH, "embedding.width", ["embedding.backbone=iresnet18"], "does not use it"),
    (SECOND_STAGE_SEARCH, "embedding.augmentation_args.p", [], "there is no augmentation"),
    (
        SECOND_STAGE_SEARCH,
        "reconstruction.method_args.p",
        ["reconstruction={}"],
        "own settings are the γ",
    ),
    (
        SECOND_STAGE_SEARCH,
        "reconstruction.gamma_pair",
        ["reconstruction={}", "reconstruction.method=none"],
        "left out",
    ),
    (SECOND_STAGE_SEARCH, "synthesis.step_deg", ["synthesis.share=0"], "its share is 0"),
    (
        SECOND_STAGE_SEARCH,
        "embedding.terms.a.args.p",
        ["embedding.terms.a={loss: 'absent:Term', weight: 0}"],
        "weight is 0",
    ),
    ("pose_demo", "recogniser.width", ["recogniser.backbone=iresnet18"], "does not use it"),
]


def planned(study, *overrides):
    return plan_study(study, [*SMALL[study], *overrides])


@pytest.mark.parametrize(("study", "key", "given", "why"), IDLE)
def test_it_is_neither_searched_nor_ablated_and_is_in_no_key(study, key, given, why):
    one, other = (20, 30) if key.endswith("deg") else (0.3, 0.4)
    with pytest.raises(InputError, match=f"{key} is searched, but .*{why}"):
        planned(study, *given, f"{key}={{uniform: [{one}, {other}]}}")
    with pytest.raises(InputError, match=f"{key}.*{why}"):
        planned(study, *given, f"ablation.factors={{{key}: [{one}, {other}]}}")

    first, second = (planned(study, *given, f"{key}={value}") for value in (one, other))
    assert changes(first.definition(), second.definition()) == {}
    assert changes(planned(study, *given).definition(), first.definition()) == {}
    params = {"poses": "all", "mirror": False}
    keys = [[s.key for s in with_inputs([p.common.trial(params)])] for p in (first, second)]
    assert keys[0] == keys[1]


def test_it_is_refused_beside_a_change_that_matters():
    variants = "{a: , b: {embedding: {epochs: 3, loss_margin: 0.1}}}"
    with pytest.raises(InputError, match=r"variant b changes embedding\.loss_margin"):
        planned(SECOND_STAGE_SEARCH, f"ablation.variants={variants}")


def test_it_may_be_searched_if_some_choice_has_a_use_for_it():
    margin = "embedding.loss_margin={uniform: [0.1, 0.3]}"
    arm = planned(SECOND_STAGE_SEARCH, margin, "embedding.loss={choice: [cosface, softmax]}").common

    def keys(loss):
        params = ({"embedding.loss": loss, "embedding.loss_margin": m} for m in (0.1, 0.2))
        return {arm.trial(each).key for each in params}

    assert (len(keys("cosface")), len(keys("softmax"))) == (2, 1)


def test_a_variant_drops_an_inherited_distribution_that_it_has_no_use_for():
    plan = planned(
        SECOND_STAGE_SEARCH,
        "embedding={loss: cosface, loss_margin: {uniform: [0.1, 0.3]}}",
        "ablation.variants={a: , b: {embedding.loss: softmax, reconstruction.method: none}}",
    )
    searching, plain = plan.variants.values()
    assert (searching.study.space, searching.trials) == (plan.study.space, 20)
    assert (plain.study.space, plain.trials) == ({}, 1)


@pytest.mark.parametrize("name", shipped_studies())
def test_every_shipped_study_plans(name, tmp_path):
    given = ["data=rendered", "embedding.backbone=model.onnx"] * (name == "adapt")
    settings = load_study(name, given).settings
    is_of_poses = hasattr(settings, "poses")
    overrides = ["data=rendered", "rendered.people=20", "split.test=0.2"]
    if is_of_poses:
        overrides += [f"rendered={{grid_deg: {7.5 if settings.tables else 15}, max_pitch_deg: 30}}"]
    else:
        other = noise_table(tmp_path / "other", people=3)
        overrides += [f"data=[{other}, rendered]", "protocol={light: all, tables: []}"]
    if settings.methods()[0].is_file:
        linear_recogniser(model := tmp_path / "model.onnx")
        is_onnx = settings.methods()[0].is_onnx
        overrides += [f"{settings.BACKBONE}.backbone={model if is_onnx else 'iresnet18'}"]
    assert plan_study(name, overrides).arms
