"""The shipped seven-variant ladder as one study, beside each variant run alone from nothing.

The faces are rendered, and the trunk is a small CASIA-Net. `stage_seconds` leaves out what each
run costs to start.
"""

import json
import tempfile
from functools import partial
from pathlib import Path
from statistics import fmean

from ruamel.yaml import YAML

import posetune
from benchmarks.harness import TINY, side_by_side
from support.needs import ROOT
from support.processes import run_study

PEOPLE, EPOCHS, TRIALS = (16, 1, 2) if TINY else (80, 8, 12)


def ladder(faces):
    study = YAML(typ="safe").load(ROOT / "search_spaces/ablation.yaml")
    study["data"], study["search"]["trials"] = [f"{faces}/others", f"{faces}/target"], TRIALS
    study["embedding"] |= {"backbone": "casia", "width": 0.5, "image_size": 40, "epochs": EPOCHS}
    study["ablation"]["seeds"] = 1
    return study | {"audit": {"namesakes": "different"}}


def alone(study, name):
    plain = study.copy()
    for section, own in plain.pop("ablation")["variants"][name].items():
        plain[section] = own if own == "none" else plain[section] | own
    return plain


def run(studies):
    stage_seconds, rank1 = 0, {}
    for name, study in studies.items():
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "study.yaml")).write_text(json.dumps(study))
            results = run_study(file, storage=folder)
            records = Path(folder).glob("stages/*/stage.json")
            stage_seconds += sum(json.loads(each.read_text())["seconds"] for each in records)
        if "variants" in results:
            rank1 |= {key: own["test"]["mean"]["rank1"] for key, own in results["variants"].items()}
        else:
            models = results["test"]["models"]
            rank1[name] = models.get("reconstruction", models["embedding"])["mean"]["rank1"]
    return {"stage_seconds": stage_seconds, "mean_test_rank1": fmean(rank1.values())}


def measure():
    with tempfile.TemporaryDirectory() as faces:
        posetune.render(f"{faces}/others", people=PEOPLE // 2, seed=1)
        posetune.render(f"{faces}/target", people=PEOPLE)
        study = ladder(faces)
        apart = {name: alone(study, name) for name in study["ablation"]["variants"]}
        sides = {"together": partial(run, {"ladder": study}), "alone": partial(run, apart)}
        together, one_by_one = side_by_side(sides).values()
    return {"ablation": one_by_one["stage_seconds"] / together["stage_seconds"]}
