import sys

import pytest

from poseface.errors import InputError
from posetune.execution.rehearsal import rehearse
from posetune.report.plan.summary import summarise
from posetune.store.studies import StudyStore
from posetune.study.ablation.search import AblationSearch
from posetune.study.file import load_study
from posetune.study.plan import arm_name
from posetune.study.planning import plan_study
from posetune.study.stage import with_inputs
from support.makers import history, noise_table
from support.needs import SECOND_STAGE_SEARCH

LADDER = [
    "SS",
    "SS-FT",
    "MSMT",
    "MSMT+L2",
    "MSMT+whitening",
    "MSMT+SR",
    "MSMT-npair",
    "MSMT-npair+SR",
]
SMALL = ["rendered.people=20", "split.folds=1"]


def keys(stages):
    return {stage.key for stage in with_inputs(stages)}


@pytest.fixture
def ladder(tmp_path):
    data = f"data=[{noise_table(tmp_path / 'other', people=3)}, rendered]"
    return lambda *more: plan_study("ablation", [data, *SMALL, "embedding.backbone=casia", *more])


def test_the_eight_variants_train_four_backbones_not_nine(ladder, folder):
    plan = ladder("ablation.seeds=1")
    assert list(plan.variants) == LADDER
    own = [with_inputs([arm.graph.first_stage(arm.pipelines()[0], None)]) for arm in plan.arms]
    trunks = [stage.key for stages in own for stage in stages if stage.kind == "embedding"]
    assert (len(trunks), len(set(trunks))) == (9, 4)
    assert summarise(plan, StudyStore(folder, "ladder"))["trunks"] == {
        "shared": 4,
        "folds": 3,
        "unshared": 16,
    }


def test_seeds_share_the_split_and_nothing_trained_and_more_can_be_added(ladder):
    plan, more = ladder("ablation.seeds=2"), ladder("ablation.seeds=3")
    first, second = (plan.variants["MSMT+SR"].with_seed(seed) for seed in (0, 1))
    assert first.graph.split == second.graph.split
    (shared,) = keys(first.before_search()) & keys(second.before_search())
    assert shared.startswith("faces")
    assert plan.definition() == more.definition()
    assert keys(plan.before_search()) < keys(more.before_search())
    assert plan.definition() != ladder("ablation.variants.SS.embedding.epochs=1").definition()


def test_every_searched_variant_gets_the_budget_and_a_resume_draws_only_what_is_missing(ladder):
    def searched(plan, count, earlier=()):
        search, trials = AblationSearch(plan, earlier), list(earlier)
        for _ in range(count):
            asked = search.ask()
            score = asked.params.get("reconstruction.learning_rate", 0)
            trials.append(asked.with_(state="complete", history=history(0, score), started=0))
            search.tell(trials[-1])
        return trials

    plan = ladder("ablation.seeds=2", "search={trials: 4, random_trials: 2}")
    whole = searched(plan, plan.trials)
    drawn = [arm_name(each) for each in whole]
    assert [drawn.count((name, 1)) for name in LADDER] == [1, 1, 1, 4, 4, 4, 1, 4]
    assert plan.trials_left(whole) == 0 < plan.trials_left(whole[:-1])
    assert searched(plan, plan.trials - 21, whole[:21]) == whole


def test_the_seeds_whose_trunk_diverged_have_no_trials_left(ladder):
    plan = ladder("ablation.seeds=2")
    trunk = plan.variants["SS"].with_seed(1).before_search()[0]
    surviving = plan.surviving({trunk.key: "not finite"})
    assert {a.name for a in plan.arms} - {a.name for a in surviving.arms} == {
        ("SS", 1),
        ("SS-FT", 1),
    }
    assert surviving.trials_left([]) == plan.trials - 2


def test_the_three_designs():
    assert list(load_study("leave_one_out").variants)[:2] == ["full", "no pose supervision"]
    factors = "{embedding.loss: [softmax, arcface], reconstruction.gamma_cross: [0, 0.1]}"
    study = load_study(SECOND_STAGE_SEARCH, [f"ablation.factors={factors}"])
    assert len(study.variants) == 4
    last = study.variants["loss=arcface, gamma_cross=0.1"]
    assert (last.settings.embedding.loss, last.settings.reconstruction.gamma_cross) == (
        "arcface",
        0.1,
    )
    assert "reconstruction.gamma_cross" not in last.space


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("ablation={}", "exactly one of"),
        ("ablation.variants={a: }", "from 2 to 64 variants"),
        ("ablation.varients={a: , b: }", "Did you mean ablation.variants"),
        ("ablation.variants={a: , b: }", "a and b have the same settings"),
        ("ablation.variants={a: , b: {search.trials: 99}}", "variant b: search.trials cannot be"),
        ("ablation.variants={a: , b: {embedding.epoch: 1}}", "variant b: Unknown key"),
        ("ablation={baseline: c, variants: {a: , b: {reconstruction: none}}}", "names no variant"),
        ("ablation.leave_out={it: {embedding.lambda_landmarks: 0}}", "no landmarks labels"),
        ("embedding.sources=others", "only one table"),
        ("embedding.poses=0", "second stage needs frontal and non-frontal"),
        ("embedding.poses=10", "Fewer than two training people"),
        ("reconstruction.epochs=0", "is searched, but .* the second stage is left out"),
        ("embedding.loss=absent:Loss", "no module absent"),
        ("protocol.light=neutral", "No face has the light neutral"),
        ("synthesis.shape_model=absent.npz", "does not exist"),
    ],
)
def test_a_mistake_is_named(tmp_path, override, message):
    with pytest.raises(InputError, match=message):
        plan_study(
            SECOND_STAGE_SEARCH, [f"data={noise_table(tmp_path / 'faces', people=20)}", override]
        )


def test_a_table_that_is_only_tested_must_share_no_face_with_the_study(tmp_path):
    own, copy = (noise_table(tmp_path / name, people=20) for name in "ab")
    with pytest.raises(InputError, match=r"shares faces .*\n.*the same"):
        plan_study(SECOND_STAGE_SEARCH, [f"data={own}", f"protocol.tables={copy}"])


def test_editing_a_users_code_or_what_it_imports_invalidates_its_stages(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "mine").mkdir()
    files = {
        "mine/loss.py": "from . import near\nimport far\nclass Loss: b = near.a + far.a + 0",
        "mine/near.py": "a = 1",
        "far.py": "a = 2",
    }

    def planned(edits):
        for name, text in (files | edits).items():
            (tmp_path / name).write_text(text)
        plan = plan_study(SECOND_STAGE_SEARCH, [*SMALL, "embedding.loss=mine.loss:Loss"])
        return keys(plan.before_search()), plan.definition()

    stages, definition = planned({})
    assert planned({"far.py": "a = 2  # A remark.", "unrelated.py": "a = 1"}) == (
        stages,
        definition,
    )
    for name in files:
        edited, redefined = planned({name: files[name] + " + 1"})
        assert {key.rpartition("-")[0] for key in stages - edited} == {
            "embedding",
            "features",
            "pair-features",
        }
        assert redefined != definition


def test_what_variants_have_in_common_is_hashed_and_built_once(tmp_path, monkeypatch):
    (weights := tmp_path / "backbone.pth").write_bytes(b"weights")
    calls = []
    monkeypatch.setattr(
        "posetune.study.pinning.content_hash", lambda _: calls.append("hash") or "0"
    )
    monkeypatch.setattr("posetune.study.frontal.checks.find_conventions", lambda *_: {})
    monkeypatch.setattr("poseface.models.backbones.build_backbone", lambda *_, seed: None)
    monkeypatch.setattr("poseface.models.backbones.feature_count", lambda *_: calls.append("build"))
    plan = plan_study("leave_one_out", ["rendered.people=20", f"embedding.backbone={weights}"])
    rehearse(plan)
    assert (len(plan.variants), calls) == (5, ["hash", "build"])
