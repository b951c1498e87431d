import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from poseface.data.writing import write_parquet
from posetune.report.outputs import common_files, common_results
from posetune.report.page import reconstruction_files
from posetune.report.results import Outcome, collect_results
from posetune.study.choice import choose_model, find_winner
from posetune.study.file import load_study
from posetune.study.graph import MODELS
from posetune.study.plan import make_plan
from support.makers import history, trial

HOSTILE = "<script>alert(1)</script>"


def report(folder, people):
    overrides = [f"rendered.people={people}", "reconstruction={}"]
    plan = make_plan(load_study("demo", [*overrides, "embedding.image_size={choice: [auto, 32]}"]))
    trials = [
        trial(0, 0.5, 0.6, params={"embedding.image_size": "auto"}),
        trial(1, state="failed", error=HOSTILE, params={"embedding.image_size": 32}),
    ]
    names = plan.graph.split.test
    probes = {"identity": names, "bin_deg": [45] * len(names)}
    margins = {
        model: [1.0] * (n + 1) + [0.0] * (len(names) - n - 1) for n, model in enumerate(MODELS)
    }
    write_parquet(pa.table(probes | margins), folder / "probes.parquet")
    (folder / "model.onnx").write_bytes(b"")
    untrained = history(0.1)[0]["score"]
    winner, choice = find_winner(plan.study, trials), choose_model(trials, untrained)
    outcome = Outcome(winner, untrained, choice, folder, [{model: {} for model in MODELS}], looks=1)
    results = collect_results(plan, outcome) | common_results(plan, trials, {}) | {"importance": {}}
    for name, content in common_files(results, folder).items():
        (folder / name).write_bytes(content)
    return (folder / "results.json").read_json(), reconstruction_files(results)[
        "report.html"
    ].decode()


@pytest.mark.parametrize(("people", "recommended"), [(45, None), (50, "reconstruction")])
def test_nothing_is_recommended_under_ten_test_people(folder, people, recommended):
    results, page = report(folder, people)
    assert results["recommendation"] == recommended
    assert ("No model is recommended: 9 test people" in page) == (recommended is None)
    assert results["test"]["models"]["reconstruction"]["mean"]["rank1"] == 3 / (people // 5)


def test_a_failed_trial_is_counted_and_has_no_score(folder):
    results, page = report(folder, 50)
    assert "1 complete, 0 pruned and 1 failed" in page
    assert [each["score"] for each in results["trials"]] == [0.6, None]
    table = pq.read_table(f"{folder}/trials.parquet").to_pydict()
    assert (table["score"], table["embedding.image_size"]) == ([0.6, None], ["auto", "32"])


def test_the_page_stands_alone_says_synthetic_and_keeps_text_as_text(folder):
    _, page = report(folder, 50)
    assert "synthetic" in page
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert page.count("src=") == page.count('src="data:') == 3
