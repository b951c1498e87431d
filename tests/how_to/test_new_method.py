import json
import re
import shutil

from support.checks import assert_mlflow_is_whole
from support.needs import ROOT
from support.processes import TINY_ABLATION

PAGE = "new-method.md"
DIVERGING = "ablation.variants.wild={embedding.learning_rate: 1e30}"


def test_a_loss_a_term_and_a_head_get_their_rows_though_another_variant_diverges(reader):
    for example in re.findall(r"Copy \[.*?\]\(\.\./\.\./(.*?)\)", reader.text):
        shutil.copy(ROOT / example, reader.home)
    planned = reader.run(reader.next()).stdout
    assert "smoothed: embedding.loss=my_loss:Smoothed" in planned

    printed = reader.run(reader.next(*TINY_ABLATION, DIVERGING, "ablation.seeds=1")).stdout
    folder = reader.named("runs/studies/my-method/")
    results = json.loads((folder / "results.json").read_text())
    assert results["conclusion"] in printed
    assert_mlflow_is_whole(reader.home / "runs", results)
    variants = results["variants"]
    assert [variant["failed"] for variant in variants.values()] == [0, 0, 0, 0, 1]
    assert "not finite" in variants["wild"]["seeds"][0]["error"]
    searched = {trial["params"]["variant"]: trial["params"] for trial in results["trials"]}
    assert "embedding.terms.adversary.weight" in searched["adversary"]
    assert "reconstruction.method_args.hidden" in searched["dream"]
    assert "reconstruction.gamma_self" not in searched["dream"]

    rows = reader.run(reader.next()).stdout.splitlines()
    for name in ("smoothed", "adversary", "dream"):
        (row,) = (row for row in rows if name in row)
        assert f"{variants[name]['test']['mean']['rank1']:.3f}" in row
        assert variants[name]["against_baseline"]["verdict"] in row
    assert {"table.md", "table.csv", "report.html", "figures"} <= {f.name for f in folder.iterdir()}
    assert not reader.commands
