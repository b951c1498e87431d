"""The plug-ins in examples/, and the studies that use the open training interface, without Ray."""

import importlib
import shutil
from pathlib import Path

import onnx
import pyarrow.parquet as pq
import pytest
import torch
from sklearn.neighbors import KNeighborsClassifier

import posetune
from poseface.data.writing import write_table
from poseface.methods.head import Pairs, Start
from poseface.synthesis.portraits import render_faces
from poseface.synthesis.views import RenderSettings
from posetune.study.arm import Winner
from support.needs import ROOT
from support.processes import TINY, TINY_ABLATION
from support.without_ray import run_here

EXAMPLES = ROOT / "examples"
ADVERSARY = "embedding.terms.adversary"
BOTH = [
    f"{ADVERSARY}.loss=adversary:PoseAdversary",
    "reconstruction={method: 'dream:Dream', epochs: 4, batch_size: 16, learning_rate: 3e-3}",
    "reconstruction.method_args.hidden={logint: [8, 64]}",
]


@pytest.fixture(autouse=True)
def _examples_on_the_path(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.py")), ids=lambda file: file.name)
def test_an_example_is_short(file):
    assert len(file.read_text(encoding="utf-8").splitlines()) < 60


def test_dream_starts_as_the_first_stage_and_learns_to_move_only_turned_faces():
    torch.manual_seed(0)
    start = Start({"classifier.weight": torch.randn(5, 8)}, seed=0)
    head = importlib.import_module("dream").Dream(start, hidden=16)
    frontal, each = torch.randn(32, 8), torch.arange(32)
    turned, pose = frontal + 4, torch.zeros(32, 3)
    assert torch.equal(head(turned), start.embedding()(turned))

    pairs = Pairs(frontal, each, turned, each, pose, pose - 90, identity_loss=None)
    optimiser = torch.optim.Adam(head.parameters(), 0.05)
    for _ in range(200):
        optimiser.zero_grad()
        sum(head.loss(pairs).values()).backward()
        optimiser.step()
    assert (head(turned) - frontal).abs().mean() < 0.2
    assert (head(frontal) - frontal).abs().mean() < 0.2


def test_the_adversary_lowers_its_error_and_the_embedding_raises_it():
    torch.manual_seed(0)
    term = importlib.import_module("adversary").PoseAdversary(features=8)
    embeddings, pose = torch.randn(16, 8, requires_grad=True), 40 * torch.randn(16, 3)
    pose[:4], pose[:, 2] = torch.nan, torch.nan
    (before := term(embeddings, None, pose)).backward()
    assert not embeddings.grad[:4].any()
    assert term(embeddings - embeddings.grad, None, pose) > before
    torch.optim.SGD(term.parameters(), 0.01).step()
    assert term(embeddings, None, pose) < before
    assert term(embeddings, None, torch.full_like(pose, torch.nan)) == 0


def test_a_search_draws_the_weight_of_the_term_and_the_arguments_of_both(heads, tmp_path):
    searched = [f"{ADVERSARY}.weight={{loguniform: [0.01, 1]}}"]
    searched += [f"{ADVERSARY}.args.hidden={{int: [8, 64]}}"]
    results = run_here("demo", f"data={heads}", *TINY, *BOTH, *searched, storage=tmp_path)
    assert "failed" not in {trial["state"] for trial in results["trials"]}
    assert len(results["space"]) == 3
    for key in results["space"]:
        assert len({trial["params"][key] for trial in results["trials"]}) > 1


def test_the_exported_head_gets_the_reported_test_figures(folder, tmp_path, monkeypatch):
    # At this size, luck decides whether validation prefers the head to the first stage.
    monkeypatch.setattr(Winner, "model", "reconstruction")
    heads = folder / "heads"
    write_table(render_faces(RenderSettings(people=40, frontal_views=2, turned_views=6)), heads)
    study = [
        "split={test: 0.25, folds: 1, validation: 0.3}",
        "embedding={width: 0.25, image_size: 24, epochs: 4, batch_size: 16, precision: float32}",
        f"{ADVERSARY}.weight=0.1",
        "search.trials=2",
    ]
    results = run_here("demo", f"data={heads}", *study, *BOTH, storage=tmp_path)
    graph = onnx.load(tmp_path / "studies/demo/model.onnx").graph
    assert "Sigmoid" in {node.op_type for node in graph.node}

    posetune.embed(heads.path, tmp_path / "studies/demo", tmp_path / "embeddings.parquet")
    people = [("identity", "in", results["test"]["people"])]
    faces = pq.read_table(tmp_path / "embeddings.parquet", filters=people).to_pandas()
    frontal = faces.yaw_deg.abs() <= 5
    gallery, probes = (
        faces[frontal & (faces.capture == "1")],
        faces[~frontal & (faces.capture == "2")],
    )
    nearest = KNeighborsClassifier(1, metric="cosine").fit([*gallery.embedding], gallery.identity)
    hits = probes.identity == nearest.predict([*probes.embedding])
    by_bin = hits.groupby(-(-probes.yaw_deg.abs() // 15) * 15).mean()
    reported = results["test"]["models"]["reconstruction"]["by_abs_yaw"]
    assert {f"{yaw:g}": rank1 for yaw, rank1 in by_bin.items()} == pytest.approx(
        {yaw: each["rank1"] for yaw, each in reported.items()}
    )


def test_the_loss_and_the_study_that_an_earlier_how_to_showed_still_run(tmp_path, monkeypatch):
    """The files in earlier/ are as readers copied them from the page. They must never be edited."""
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("earlier"), tmp_path / "home"))
    results = run_here("my-loss.yaml", *TINY_ABLATION, "ablation.seeds=1", storage="runs")
    assert [variant["failed"] for variant in results["variants"].values()] == [0, 0]
    assert results["variants"]["mine"]["changes"] == {"embedding.loss": "my_loss:Smoothed"}


def test_the_recipe_of_arcface_torch_runs_scaled_down(heads, tmp_path):
    small = ["backbone=iresnet18", "image_size=16", "epochs=3", "batch_size=16"]
    others = [f"data=[rendered, {heads}]", "rendered={people: 4, turned_views: 2, seed: 7}"]
    others.append("resources={}")
    results = run_here(
        "arcface_torch", *others, *(f"embedding.{each}" for each in small), storage=tmp_path
    )
    assert [trial["state"] for trial in results["trials"]] == ["complete"]
    assert results["test"]["models"].keys() == {"untrained", "embedding"}
    posetune.embed(heads.path, tmp_path / "studies/arcface_torch", tmp_path / "embeddings.parquet")
    assert len(pq.read_table(tmp_path / "embeddings.parquet")["embedding"][0]) == 512
