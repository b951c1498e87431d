import pytest

from poseface.errors import InputError
from posetune.study.file import load_study
from posetune.study.planning import plan_study
from posetune.study.space import Distribution

TEXT = """\
name: 007
data: faces/london
embedding:
  learning_rate: 1e-4
  mirror: no
  epochs: {choice: [2, 4]}
reconstruction:
  gamma_self: {loguniform: [1e-5, 1]}  # γ
search:
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    (file := tmp_path / "study.yaml").write_text(TEXT, encoding, newline=newline)
    study = load_study(str(file))
    settings = study.settings
    assert (settings.name, settings.data) == ("007", ("faces/london",))
    assert (settings.embedding.learning_rate, settings.embedding.mirror) == (1e-4, False)
    assert study.space == {
        "embedding.epochs": Distribution("choice", (2, 4)),
        "reconstruction.gamma_self": Distribution("loguniform", (1e-5, 1)),
    }


def test_overrides_fix_search_and_replace():
    study = load_study(
        "demo",
        [
            "data=[a, b]",
            "search.trials=3",
            "reconstruction.gamma_self=0",
            "embedding.lambda_pose={uniform: [0, 1]}",
        ],
    )
    assert (study.settings.data, study.settings.search.trials) == (("a", "b"), 3)
    assert "reconstruction.gamma_self" not in study.space
    assert study.searches("embedding")
    assert study.at({"embedding.lambda_pose": 0.25}).embedding.lambda_pose == 0.25
    assert load_study("demo", ["data=my faces #2: a=b"]).settings.data == ("my faces #2: a=b",)


def test_nothing_to_search_is_one_trial():
    assert plan_study("demo", ["embedding={epochs: 3}", "reconstruction={epochs: 3}"]).trials == 1


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("reconstruction.gama_self=1", r"Unknown key .* Did you mean reconstruction.gamma_self\?"),
        ("serch.trials=1", r"Did you mean search\?"),
        ("trials=1", r"Did you mean search.trials\?"),
        ("reconstruction.gamma_self={loguniform: [1, 1e-5]}", "impossible range: low must be"),
        ("reconstruction.gamma_self={loguniform: [0, 1]}", "impossible range: it must start"),
        ("reconstruction.gamma_self={uniform: [-1, 1]}", "gamma_self should be greater than or"),
        ("reconstruction.gamma_self={uniform: [0, inf]}", "needs two numbers"),
        ("reconstruction.gamma_self={log_uniform: [1, 2]}", "Did you mean loguniform"),
        ("reconstruction.gamma_self=0,5", "gamma_self should be a valid number, not '0,5'"),
        ("reconstruction.gamma_self=nan", "finite"),
        ("reconstruction.patience={uniform: [1, 8]}", "whole number: search it with int"),
        ("reconstruction.patience={int: [0, 8]}", "greater than or equal to 1, not 0"),
        ("reconstruction.mirror={int: [0, 1]}", "true or false"),
        ("reconstruction.precision={choice: [float32, half]}", "not 'half'"),
        ("reconstruction={gamma_identity: 0, gamma_self: 0, gamma_cross: 0}", "at least one γ"),
        ("embedding.backbone=resnet18", "timm/NAME, module:name"),
        ("split.folds={int: [2, 5]}", "Only synthesis, embedding, reconstruction settings"),
        ("split.folds=0", "split.folds should be greater"),
        ("split=5", "is a section"),
        ("resources.embedding={workers: 2, gpus: 0.5}", "cannot share a GPU"),
        ("name=../elsewhere", "name must be"),
        ("search.trials", "KEY=VALUE"),
        ("data=[a", "not valid YAML"),
    ],
)
def test_a_mistake_is_named(override, message):
    with pytest.raises(InputError, match=message):
        load_study("demo", [override])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "not a study"),
        (b"seed: 1", "must say data"),
        (b"data: a\ndata: b", "duplicate key"),
        (b"data: caf\xe9", "not valid YAML"),
        (b"data: a\nsplit:\n\tfolds: 2", "line 3"),
    ],
)
def test_a_broken_file_is_named(tmp_path, text, message):
    (file := tmp_path / "study.yaml").write_bytes(text)
    with pytest.raises(InputError, match=message):
        load_study(str(file))


def test_a_missing_study_gets_the_nearest_shipped_one():
    with pytest.raises(InputError, match=r"Did you mean reconstruction\?"):
        load_study("reconstrution")


def test_a_regressor_of_none_is_no_folder():
    assert load_study("demo", ["synthesis.regressor=none"]).settings.synthesis.regressor is None


@pytest.mark.parametrize("study", ["demo", "ablation"])
def test_a_refusal_names_the_word_that_may_stand_for_a_number_and_blames_no_variant(study):
    with pytest.raises(InputError, match=r"^split.folds should be a valid integer or 'auto', not"):
        load_study(study, ["split.folds=AUTO"])
