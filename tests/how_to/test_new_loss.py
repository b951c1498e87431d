import json

from support.checks import assert_mlflow_is_whole
from support.processes import TINY_ABLATION

PAGE = "new-loss.md"
DIVERGING = "ablation.variants.wild={embedding.learning_rate: 1e30}"


def test_a_new_loss_gets_its_row_in_the_table_though_another_variant_diverges(reader):
    assert "mine: embedding.loss=my_loss:Smoothed" in reader.run(reader.next()).stdout

    printed = reader.run(reader.next(*TINY_ABLATION, DIVERGING, "ablation.seeds=1")).stdout
    folder = reader.named("runs/studies/my-loss/")
    results = json.loads((folder / "results.json").read_text())
    assert results["conclusion"] in printed
    assert_mlflow_is_whole(reader.home / "runs", results)
    paper, mine, wild = results["variants"].values()
    assert [paper["failed"], mine["failed"], wild["failed"]] == [0, 0, 1]
    assert "not finite" in wild["seeds"][0]["error"]

    (row,) = (line for line in reader.run(reader.next()).stdout.splitlines() if "mine" in line)
    assert f"{mine['test']['mean']['rank1']:.3f}" in row
    assert mine["against_baseline"]["verdict"] in row
    assert {"table.md", "table.csv", "report.html", "figures"} <= {f.name for f in folder.iterdir()}
    assert not reader.commands
