"""The examples through `ray job submit`, on nodes that get them only with the job."""

import json
import shutil

import onnx

from support.deployment import deployed
from support.needs import ROOT
from support.processes import TINY

STUDY = [
    *("search_spaces/demo.yaml", "data=/tmp/heads", *TINY, "split.folds=1", "split.validation=0.3"),
    "embedding.terms.adversary={loss: 'adversary:PoseAdversary', weight: {choice: [0.1, 1]}}",
    "reconstruction={method: 'dream:Dream', method_args: {hidden: {logint: [8, 64]}}, epochs: 2}",
    "ablation={seeds: 1, leave_out: {adversary: {embedding.terms.adversary.weight: 0}}}",
    *("search.trials=2", "search.prune=false"),
    "resources={embedding: {workers: 2}, reconstruction: {workers: 2}}",
]
JOB = ["ray", "job", "submit", "--working-dir", ".", "--runtime-env", "deploy/runtime_env.yaml"]


def test_a_term_and_a_head_are_searched_ablated_and_exported_on_two_nodes(api, heads, tmp_path):
    with deployed(api, tmp_path) as cluster:
        checkout = shutil.copytree(ROOT / "examples", cluster.head.disk / "checkout")
        for name in ("platform", "trainables", "search_spaces", "deploy"):
            shutil.copytree(ROOT / name, checkout / name)
        shutil.copytree(heads.path, cluster.head.disk / "heads")
        cluster.add_workers(2)
        user = cluster.image | cluster.ray_token | {"RAY_ADDRESS": "http://127.0.0.1:8265"}
        command = [*JOB, "--", "python", "-m", "posetune", "run", *STUDY]
        cluster.head.run(command, user, "/tmp/checkout")
        results = json.loads(cluster.read("posetune/studies/demo/results.json"))
        model = onnx.load_from_string(cluster.read("posetune/studies/demo/model.onnx"))

    assert [trial["state"] for trial in results["trials"]] == ["complete"] * 4
    assert all("reconstruction.method_args.hidden" in t["params"] for t in results["trials"])
    failed = {name: variant["failed"] for name, variant in results["variants"].items()}
    assert failed == {"full": 0, "no adversary": 0}
    has_gate = "Sigmoid" in {node.op_type for node in model.graph.node}
    assert has_gate == (results["model"]["name"] == "reconstruction")
