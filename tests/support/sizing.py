"""The sizing guide's table: `plan`'s arithmetic for each shipped study, at its data's real size.

A study is planned on a few faces, and then given the counts of the real sets.
`PYTHONPATH=tests python -m support.sizing` writes the table into docs/cluster.md.
"""

import os
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from ruamel.yaml import YAML

from posetune.execution.connection import declared_cluster
from posetune.study.file import load_study
from posetune.study.planning import plan_study
from posetune.study.shipped import shipped_studies
from posetune.study.sizing import Sizes
from support.makers import linear_recogniser, noise_table
from support.needs import ROOT

GUIDE = ROOT / "docs/cluster.md"
BYTES_A_FACE = 25_000
SETS = {
    "casia": (494_414, 10_575, 0, 1),
    "multipie": (650_000, 337, 1, 3 / 13),
    "300wlp": (61_225, 3_837, 1, 0.1),
    "ms1mv3": (5_179_510, 93_431, 0, 1),
    "m2fpa": (397_544, 229, 1, 0.1),
    "london": (780, 78, 1, 0.2),
    "pointing04": (2_790, 15, 1, 0.1),
}
"""Faces, people, the share with a yaw, and the share that may be frontal."""
GIVEN = {"adapt": ["data=faces/london", "embedding.backbone=model.onnx"]}


def real_sizes(names, planned, test_share):
    *others, (faces, people, *shares) = (SETS[Path(name).name] for name in names)
    seen = [*others, (faces * (1 - test_share), people * (1 - test_share), *shares)]
    everyone = faces + sum(each[0] for each in others)
    return Sizes(
        faces=everyone,
        people=round(sum(each[1] for each in seen)),
        frontal=round(sum(count * frontal for count, _, _, frontal in seen)),
        paired=round(sum(count * known for count, _, known, _ in seen)),
        validation=round(seen[-1][0] * (1 if planned.folds > 1 else 0.2 * planned.folds)),
        test=round(faces * test_share),
        folds=planned.folds,
        table_gb=everyone * BYTES_A_FACE / 1e9,
    )


def at_real_size(name, folder):
    given = [own.replace("model.onnx", str(folder / "model.onnx")) for own in GIVEN.get(name, [])]
    settings = load_study(name, given).settings
    if settings.data == ("rendered",):
        return plan_study(name, [])
    if hasattr(settings, "poses"):  # Their tables of experiments need the real poses.
        given += ["poses={}", "tables=[]", "recogniser={backbone: iresnet50}", "sampling={}"]
    else:
        given += ["protocol={}", "audit.namesakes=different"]
    tables = ", ".join(str(folder / str(n)) for n in range(len(settings.data)))
    plan = plan_study(name, [*given, f"data=[{tables}]"])
    return replace(plan, sizes=real_sizes(settings.data, plan.sizes, settings.split.test))


def patches():
    return YAML(typ="safe").load(ROOT / "deploy/kubernetes/overlays/gpu/workers.yaml")


def shipped_cluster(resources):
    with patch.dict(os.environ, POSETUNE_AUTOSCALE=patches()[0]["value"]["value"]):
        return declared_cluster(resources)


def table(folder):
    """It raises if a study does not fit."""
    linear_recogniser(folder / "model.onnx")
    for number in range(2):
        noise_table(folder / str(number), people=30, yaws=(0, 0, 45, 45), seed=number)
    lines = [
        "| study | faces | a node's memory | a GPU's memory | a node's disk | the driver |",
        "|---|---|---|---|---|---|",
    ]
    for name in sorted(shipped_studies()):
        plan = at_real_size(name, folder)
        cluster = replace(shipped_cluster(plan.study.settings.resources), needs=plan.needs)
        cluster.check()
        head_gb = int(patches()[-1]["value"].removesuffix("Gi"))
        assert plan.needs.driver + len(cluster.nodes) * plan.needs.RUN <= head_gb
        peaks = [*cluster.peaks(plan.sizes.folds + 1, plan.trials).values(), plan.needs.driver]
        if plan.sizes.faces > 100_000:
            sizes = " | ".join(f"{peak:.0f} GB" for peak in peaks)
            lines.append(f"| `{name}` | {plan.sizes.faces:,} | {sizes} |")
    return "\n".join(lines)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rows = table(Path(scratch))
    GUIDE.write_text(re.sub(r"\| study \| faces \|.*(\n\|.*)*", rows, GUIDE.read_text()))
    print(rows)
