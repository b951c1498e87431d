"""The page's study at its smallest, with the rest of the ladder and a variant that diverges."""

import json
from types import SimpleNamespace

import pytest
from ruamel.yaml import YAML

from posetune import load, status
from support.checks import assert_mlflow_is_whole, runs_of
from support.makers import noise_table
from support.needs import ROOT

PAGE = "new-loss.md"
SMALL = [
    "data=[other, rendered]",
    "rendered={people: 20, frontal_views: 2, turned_views: 4}",
    "embedding={width: 0.125, image_size: 24, epochs: 2, batch_size: 16, precision: float32}",
    "split={test: 0.5, folds: 1, validation: 0.3}",
    "search={trials: 2}",
    "reconstruction.epochs=2",
    "resources={embedding: {cpus: 1}, reconstruction: {cpus: 1}}",
]
LADDER = YAML().load(ROOT / "search_spaces/ablation.yaml")["ablation"]["variants"]
MORE = [
    *(f"ablation.variants.{name}={json.dumps(changes)}" for name, changes in LADDER.items()),
    "ablation.variants.<b>wild={embedding.learning_rate: 1e30}",
    "ablation.seeds=2",
]


@pytest.fixture(scope="module")
def study(reader):
    noise_table(reader.home / "other", people=4)
    plan = reader.run(reader.next()).stdout
    reader.run(command := reader.next(*SMALL, *MORE))
    latex = reader.run(reader.next()).stdout
    assert not reader.commands
    folder = reader.home / "runs/studies/my-loss"
    results = json.loads((folder / "results.json").read_text())
    return SimpleNamespace(**locals())


def test_the_new_loss_gets_a_verdict_and_a_row_in_the_table(study):
    assert "mine: embedding.loss=my_loss:Contrastive" in study.plan
    mine = study.results["variants"]["mine"]
    assert mine["against_baseline"]["over"] == "people and seeds"
    (row,) = (line for line in study.latex.splitlines() if "mine" in line)
    assert f"{mine['test']['mean']['rank1']:.3f}" in row
    assert mine["against_baseline"]["verdict"] in row


def test_every_variant_is_compared_and_the_failed_one_is_shown(reader, study):
    results, variants = study.results, study.results["variants"]
    compared = {name: own["against_baseline"] for name, own in variants.items()}
    assert [name for name, found in compared.items() if not found] == ["MSMT+SR", "<b>wild"]
    assert {found["comparisons"] for found in compared.values() if found} == {8}
    assert [own["failed"] for own in variants.values()] == [0] * 8 + [2]
    assert "not finite" in variants["<b>wild"]["seeds"][0]["error"]
    assert "Continuous rank-1" in variants["mine"]["figures"]
    assert results["test"]["looks"] == 1
    stored = reader.home.glob("runs/stages/embedding*/stage.json")
    titles = [json.loads(file.read_text())["title"] for file in stored]
    assert sum("fold" not in title for title in titles) == 2 * (4 + 1)

    printed = reader.run(study.command)
    assert results["conclusion"] in printed.stdout
    assert "Connecting to Ray" not in printed.stderr


def test_status_leaves_the_failed_seeds_out_of_the_budget(reader, study):
    (shown,) = status("my-loss", storage=reader.home / "runs")
    assert shown["trials"]["budget"] == len(study.results["trials"])
    assert "not finite" in shown["diverged"][0]
    search = load(shown["folder"]).optuna("MSMT+L2", seed=1)
    assert search.best_trial.distributions["reconstruction.gamma_pair"].log


def test_mlflow_has_each_variant_and_no_photo(reader, study):
    results, storage = study.results, reader.home / "runs"
    assert_mlflow_is_whole(storage, results)
    _, runs = runs_of(storage, results)
    logged = {run.info.run_name: run for run in runs if run.data.tags["kind"] == "variant"}
    assert logged.keys() == results["variants"].keys()
    assert (
        logged["SS"].data.metrics["test/rank1"]
        == results["variants"]["SS"]["test"]["mean"]["rank1"]
    )
    (copy,) = storage.glob("mlflow-artifacts/**/report.html")
    own = (study.folder / "report.html").read_text(encoding="utf-8")
    assert "image/png" in own
    assert "<b>wild" not in own
    assert "image/png" not in copy.read_text(encoding="utf-8")


def test_a_shared_result_equals_an_unshared_one_and_compare_pairs_only_like_tests(reader, study):
    def posetune(*arguments, **options):
        return reader.run(["posetune", *arguments], **options)

    home, variants = reader.home, study.results["variants"]
    (home / "alone.yaml").write_text((home / "my-loss.yaml").read_text().partition("ablation:")[0])
    alone = json.loads(posetune("run", "alone.yaml", *SMALL, "--storage=apart", "--json").stdout)
    shared = variants["MSMT+SR"]
    assert alone["best"]["score"] == shared["seeds"][0]["validation_rank1"]
    assert alone["protocols"]["reconstruction"] == shared["seeds"][0]["protocols"]

    both = ["compare", "my-loss", "apart/studies/alone"]
    found = json.loads(posetune(*both, "--baseline", "my-loss/MSMT", "--json").stdout)
    assert found["variants"]["alone"]["against_baseline"]["over"] == "people"
    assert found["variants"]["my-loss/SS"]["test"] == variants["SS"]["test"]

    alone["test"] |= {"digest": "other", "people": alone["test"]["people"][::-1]}
    (home / "apart/studies/alone/results.json").write_text(json.dumps(alone))
    assert "different test people" in posetune(*both, expect=2).stderr
    assert "not paired" in posetune(*both, "--unpaired").stdout
