import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

import posetune
from posetune.study.file import load_study
from support.needs import ROOT
from support.reference import PAGE, reference

VALIDATOR = Draft7Validator(posetune.schema())


def errors(text):
    return [error.message for error in VALIDATOR.iter_errors(YAML(typ="safe").load(text))]


def load(text, folder):
    (file := folder / "study.yaml").write_text(f"data: rendered\n{text}")
    return load_study(str(file))


def test_it_is_a_json_schema():
    Draft7Validator.check_schema(posetune.schema())


@pytest.mark.parametrize("file", sorted(ROOT.glob("search_spaces/*.yaml")), ids=lambda f: f.stem)
def test_shipped_studies_fit(file):
    assert errors(file.read_text(encoding="utf-8")) == []


@pytest.mark.parametrize(
    "text",
    [
        "poses:",
        "search:",
        "reconstruction: none\nsynthesis: none",
        "poses:\nreconstruction: none\nrecogniser: {width: {uniform: [1, 2]}}",
        "poses:\nablation: {factors: {finetuning.loss: [arcface, cosface]}}",
        "embedding: {loss_args: {a: {int: [1, 2]}, b: {c: {choice: [x, 1]}}, d: [1, 2]}}",
        "embedding: {terms: {a: {loss: 'a:B', weight: {int: [0, 1]}, args: {b: {int: [1, 2]}}}}}",
        "ablation: {factors: {reconstruction.method_args.hidden: [8, 16]}}",
        "ablation: {leave_out: {a: {embedding.terms.a.loss: 'a:B', embedding.terms.a.args.b: 1}}}",
        "embedding: {backbone: {choice: [casia, iresnet18]}, image_size: {int: [32, 64]}}",
        "embedding: {poses: [-45, 0], mirror: {choice: [true, false]}, width: {int: [1, 2]}}",
        "protocol: {tables: cfp, metrics: ['mine:score']}",
        "poses: {gallery: {yaw: [0, 45]}, require: 0, costs: {yaw 90: 3}}",
        "poses:\nfinetuning: {scale: {loguniform: [8, 64]}}",
        "ablation: {factors: {embedding.loss: [softmax, npair], synthesis: [none, {share: 1}]}}",
        "ablation:\n variants:\n  a:\n  b: {reconstruction.gamma_self: {uniform: [0, 1]}}",
    ],
)
def test_it_accepts_what_posetune_does(text, tmp_path):
    load(text, tmp_path)
    assert errors(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "serach: {trials: 3}",
        "search: {trials: 0}",
        "search: {trials: {int: [1, 8]}}",
        "embedding: {epochs: {uniform: [1, 8]}}",
        "embedding: {epochs: {int: [0, 8]}}",
        "embedding: {mirror: {int: [0, 1]}}",
        "embedding: {precision: {choice: [float32, float8]}}",
        "reconstruction: {gamma_self: {loguniform: [0, 1]}}",
        "reconstruction: {gamma_self: {uniform: [0, 1, 2]}}",
        "reconstruction: {gamma_self: {normal: [0, 1]}}",
        "recogniser: {backbone: casia}",
        "poses:\nembedding: {epochs: 1}",
        "embedding: none",
        "embedding: {loss_args: {focus: {uniform: [0]}}}",
        "embedding: {terms: {mine: {loss: 'a:B', wieght: 1}}}",
        "embedding: {terms: {mine: {loss: 'a:B', weight: {uniform: [-1, 1]}}}}",
        "embedding: {terms: {1st: {loss: 'a:B'}}}",
        "ablation: {leave_out: {a: {embedding.terms.mine.wieght: 0}}}",
        "poses:\nablation: {factors: {embedding.epochs: [1, 2]}}",
        "poses:\ntables: [{rows: [{galery: all}]}]",
        "ablation: {variants: {a: {}, b: {seed: 1}}}",
        "ablation: {leave_out: {a: {embedding: none}}}",
        "ablation: {factors: {embedding.epochs: [1, many]}}",
    ],
)
def test_it_refuses_what_posetune_does(text, tmp_path):
    with pytest.raises(posetune.InputError):
        load(text, tmp_path)
    assert errors(text)


def test_the_reference_is_current():
    stale = "Run PYTHONPATH=tests python -m support.reference"
    assert PAGE.read_text(encoding="utf-8") == reference(), stale
