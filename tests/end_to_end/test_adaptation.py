"""Adapting a small recogniser, and the heads that may follow a frozen one."""

import json
from contextlib import chdir

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import posetune
from poseface.errors import InputError
from poseface.location import Location
from poseface.methods.head import Start
from poseface.methods.whitening import Whitening
from posetune.execution.stages import compute_here
from posetune.store.inputs import Inputs
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.planning import plan_study
from posetune.study.trial import Trial
from support.makers import linear_recogniser, noise_table
from support.without_ray import run_here

SMALL = [
    "data=rendered",
    "rendered={people: 20, frontal_views: 2, turned_views: 4}",
    "embedding.backbone=model.onnx",
    "protocol.probe_px=6",
]
QUICK = (
    "adaptation={epochs: 3, precision: float32, learning_rate: 0.03, depth: 1, "
    "blend: {choice: [0.5, 1]}}"
)


@pytest.fixture(scope="module", autouse=True)
def home(tmp_path_factory):
    with chdir(home := tmp_path_factory.mktemp("adapt")):
        linear_recogniser("model.onnx")
        yield home


@pytest.fixture(scope="module")
def results():
    return run_here("adapt", *SMALL, QUICK, "report.margin=0.99", storage="runs")


def records(home, kind):
    return [file.read_text() for file in home.glob(f"runs/stages/{kind}-*/stage.json")]


def test_it_leads_with_before_and_after_on_distant_and_sharp_probes(results):
    for probes in ("test", "sharp"):
        before, after = (
            results[probes]["models"][m]["mean"]["rank1"] for m in ("untrained", "embedding")
        )
        assert f"from {before:.3f} to {after:.3f}" in results["conclusion"]
    assert "The distance is simulated." in results["conclusion"]


def test_the_blend_trains_nothing_anew(home, results):
    assert {trial["params"]["adaptation.blend"] for trial in results["trials"]} == {0.5, 1}
    assert len(records(home, "adaptation")) == 2


def test_epoch_0_is_the_recogniser(home, results):
    (fold,) = (
        own for own in map(json.loads, records(home, "adaptation")) if "fold" in own["title"]
    )
    start, original = fold["history"][0]["score"], results["validation"]["models"]["untrained"]
    assert (start["rank1"], start["margin"]) == pytest.approx(
        (original["rank1"], original["margin"]), abs=1e-5
    )


@pytest.mark.parametrize("more", [[], ["adaptation.rank=2", "embedding.symmetric=true"]])
def test_the_exported_graph_is_the_original_with_the_blended_weights(home, more, tmp_path):
    plan = plan_study("adapt", [*SMALL, QUICK, *more])
    arm, store = plan.common, StudyStore(Location.of(tmp_path), "adapt")
    pipelines = [arm.pipeline_at(plan.study.at({"adaptation.blend": b})) for b in (0.5, 1)]
    exports = [arm.graph.export(pipelines[0], "untrained")]
    exports += [arm.graph.export(each, "embedding") for each in pipelines]
    with store.opened({}), Inputs(StageStore(store.storage)) as inputs:
        compute_here(exports, store)
        files = [str(inputs.output(each) / "model.onnx") for each in exports]
    images = np.random.default_rng(0).uniform(-1, 1, (3, 3, 16, 16)).astype(np.float32)
    sessions = map(onnxruntime.InferenceSession, files)
    original, half, whole = (s.run(None, {s.get_inputs()[0].name: images})[0] for s in sessions)
    assert np.abs(whole - original).max() > 0.1
    np.testing.assert_allclose(half, (original + whole) / 2, atol=1e-3)
    assert len({str([node.op_type for node in onnx.load(file).graph.node]) for file in files}) == 1


def test_a_model_that_forgets_sharp_faces_is_not_exported():
    arm = plan_study("adapt", [*SMALL, QUICK]).common

    def score(rank1, sharp):
        return {"rank1": rank1, "margin": 0, "panels": [rank1] * 3, "sharp_rank1": sharp}

    def winner(*scores):
        trials = [
            Trial(
                number=n, params={}, state="complete", started=0, history=[{"score": score(*own)}]
            )
            for n, own in enumerate(scores)
        ]

        def history(baseline):
            return [{"score": score(0.5, 0.9)}]

        found = arm.judged(arm.winner(trials, history), history)
        return found.trial.number, found.model

    assert winner((0.9, 0.8), (0.7, 0.88)) == (1, "embedding")
    assert winner((0.9, 0.8), (0.7, 0.87)) == (0, "untrained")


def test_adapt_needs_a_recogniser():
    with pytest.raises(InputError, match=r"give embedding\.backbone=MODEL\.onnx"):
        posetune.plan("adapt", "data=rendered")


def test_what_follows_a_frozen_recogniser_starts_as_it_and_may_be_whitening():
    still = "embedding={backbone: model.onnx, epochs: 1, learning_rate: 1e-12, precision: float32}"
    head = "reconstruction={method: whitening, alpha: {choice: [1, 10]}}"
    found = run_here(
        "demo", *SMALL, still, head, "split.outer=false", "name=frozen", storage="runs"
    )
    assert found["test"]["models"]["embedding"] == found["test"]["models"]["untrained"]
    assert [(trial["state"], trial["epochs"]) for trial in found["trials"]] == [("complete", 1)] * 2
    assert "with whitening" in found["conclusion"]


def test_whitening_is_its_formula():
    random = np.random.default_rng(0)
    person, (references, peers) = np.arange(40) % 5, random.normal(size=(2, 40, 6))
    head = Whitening(Start({"classifier.weight": torch.zeros(5, 6)}, 0), alpha=3)
    with torch.no_grad():
        head.solve(
            *(torch.tensor(each).float() for each in (references, peers)), torch.tensor(person)
        )
        found = head(torch.tensor(peers).float()).numpy()
    d = peers - np.stack([references[person == each].mean(0) for each in person])
    inverse = np.linalg.inv(np.eye(6) + 3 * d.T @ d / (np.trace(d.T @ d) / 6))
    centred = peers - np.vstack([references, peers]).mean(0)
    np.testing.assert_allclose(found @ found.T, centred @ inverse @ centred.T, atol=1e-4)


def test_init_writes_it_for_a_recogniser():
    noise_table("faces")
    assert posetune.init("faces", recogniser="model.onnx") == "faces-adapt.yaml"
    assert "adaptation.blend" in posetune.plan("faces-adapt.yaml")["space"]


def test_a_recogniser_that_cannot_be_converted_gets_the_frozen_route(capsys):
    model = onnx.load("model.onnx")
    model.graph.node[-1].output[0] = "linear"
    model.graph.node.append(onnx.helper.make_node("Softsign", ["linear"], ["y"]))
    onnx.save(model, "odd.onnx")
    planned = posetune.plan("adapt", *SMALL, "embedding.backbone=odd.onnx", "name=odd")
    assert list(planned["space"]) == ["reconstruction.alpha"]
    assert "it uses Softsign" in capsys.readouterr().err
