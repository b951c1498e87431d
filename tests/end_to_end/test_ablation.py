"""The ladder at its smallest, with a user's loss and a variant that diverges."""

import json
from contextlib import chdir

import pytest

from posetune import load, status
from support.checks import assert_mlflow_is_whole, runs_of
from support.makers import noise_table
from support.needs import ROOT
from support.processes import TINY_ABLATION, posetune
from support.without_ray import run_here

SMALL = ["data=[other, rendered]", *TINY_ABLATION]
MORE = [
    "ablation.variants.mine={embedding.loss: 'support.own_code:Contrastive', reconstruction: none}",
    "ablation.variants.<b>wild={embedding.learning_rate: 1e30}",
]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("ablation")
    noise_table(home / "other", people=4)
    return home


@pytest.fixture(scope="module")
def results(home):
    with chdir(home):
        return run_here("ablation", *SMALL, *MORE, "ablation.seeds=2", storage="runs")


def test_every_variant_is_compared_and_the_failed_one_is_shown(home, results):
    variants = results["variants"]
    assert [name for name, own in variants.items() if not own["against_baseline"]] == [
        "MSMT",
        "<b>wild",
    ]
    assert {own["against_baseline"]["comparisons"] for own in list(variants.values())[3:-1]} == {9}
    assert [own["failed"] for own in variants.values()] == [0] * 9 + [2]
    assert "not finite" in variants["<b>wild"]["seeds"][0]["error"]
    assert "Continuous rank-1" in variants["mine"]["figures"]
    assert results["test"]["looks"] == 1
    stored = [
        json.loads(file.read_text()) for file in home.glob("runs/stages/embedding*/stage.json")
    ]
    assert sum("fold" not in stage["title"] for stage in stored) == 2 * (4 + 1)

    (home / "support").symlink_to(ROOT / "tests/support")
    printed = posetune("run", "ablation", *SMALL, *MORE, "ablation.seeds=2", cwd=home)
    assert results["conclusion"] in printed.stdout
    assert "Connecting to Ray" not in printed.stderr


def test_status_leaves_the_failed_seeds_out_of_the_budget(home, results):
    (shown,) = status("ablation", storage=home / "runs")
    assert shown["trials"]["budget"] == len(results["trials"])
    assert "not finite" in shown["diverged"][0]
    search = load(shown["folder"]).optuna("MSMT+L2", seed=1)
    assert search.best_trial.distributions["reconstruction.gamma_pair"].log


def test_mlflow_has_each_variant_and_no_photo(home, results):
    assert_mlflow_is_whole(home / "runs", results)
    _, runs = runs_of(home / "runs", results)
    logged = {run.info.run_name: run for run in runs if run.data.tags["kind"] == "variant"}
    assert logged.keys() == results["variants"].keys()
    assert (
        logged["SS"].data.metrics["test/rank1"]
        == results["variants"]["SS"]["test"]["mean"]["rank1"]
    )
    (copy,) = home.glob("runs/mlflow-artifacts/**/report.html")
    own = (home / "runs/studies/ablation/report.html").read_text(encoding="utf-8")
    assert "image/png" in own
    assert "<b>wild" not in own
    assert "image/png" not in copy.read_text(encoding="utf-8")


def test_a_shared_result_equals_an_unshared_one_and_compare_pairs_only_like_tests(home, results):
    ladder = (ROOT / "search_spaces/ablation.yaml").read_text(encoding="utf-8")
    (home / "alone.yaml").write_text(ladder.partition("\nablation:")[0], encoding="utf-8")
    with chdir(home):
        alone = run_here("alone.yaml", *SMALL, "name=alone", storage="apart")
    shared = results["variants"]["MSMT+SR"]
    assert alone["best"]["score"] == shared["seeds"][0]["validation_rank1"]
    assert alone["protocols"]["reconstruction"] == shared["seeds"][0]["protocols"]

    both = ["compare", "ablation", "apart/studies/alone"]
    found = json.loads(posetune(*both, "--baseline", "ablation/MSMT", "--json", cwd=home).stdout)
    assert found["variants"]["alone"]["against_baseline"]["over"] == "people"
    assert found["variants"]["ablation/SS"]["test"] == results["variants"]["SS"]["test"]

    alone["test"] |= {"digest": "other", "people": alone["test"]["people"][::-1]}
    (home / "apart/studies/alone/results.json").write_text(json.dumps(alone))
    assert "different test people" in posetune(*both, cwd=home, expect=2).stderr
    assert "not paired" in posetune(*both, "--unpaired", cwd=home).stdout
