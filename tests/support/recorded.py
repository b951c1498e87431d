"""Small studies with fixed seeds, whose losses and results are kept in tests/recorded.

After a change that is meant to alter training, `PYTHONPATH=tests python -m support.recorded`
records them again. Training magnifies differences in rounding, so only the same kind of processor
repeats a whole study. To guard a change fully on another kind, record them there before making it.
"""

import json
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import torch

from support.makers import linear_recogniser, noise_table
from support.needs import ROOT
from support.without_ray import run_here

FOLDER = ROOT / "tests/recorded"
STUDIES = sorted(file.stem for file in FOLDER.glob("*.yaml"))
_OF_ONE_RUN = {"versions", "mlflow_run_id", "seconds", "stages", "digest", "settings", "changes"}


def run(name, folder):
    """The study's results, and the losses of each training, in an order that keys do not move."""
    torch.set_num_threads(1)
    with chdir(folder):
        noise_table("other", people=4)
        linear_recogniser("model.onnx")
        results = run_here(FOLDER / f"{name}.yaml", storage="runs")

    def losses(pattern):
        histories = (json.loads(f.read_text())["history"] for f in sorted(folder.glob(pattern)))
        found = ([epoch["loss"] for epoch in history if "loss" in epoch] for history in histories)
        return list(filter(None, found))

    stages = sorted(losses("runs/stages/*/stage.json"), key=lambda own: own[-1]["total"])
    trials = losses("runs/studies/*/trials/*.json")
    records = (json.loads(file.read_text()) for file in folder.glob("runs/stages/*/stage.json"))
    trained = (own for own in records if own["history"] and "loss" in own["history"][-1])
    opening = min(trained, key=lambda own: own["started"])["history"][1]["loss"]
    found = {"stage losses": stages, "trial losses": trials, "results": results}
    return _lasting(found | {"opening": opening, "processor": processor()})


def processor():
    """What decides the libraries' kernels, and so their rounding."""
    has = torch.cpu.get_capabilities()
    flags = sorted(name for name, value in has.items() if value is True and "avx" in name)
    return f"{has['cpu_name']}, {has['l2_cache_size']} bytes of L2: {' '.join(flags)}"


def _lasting(value):
    if isinstance(value, dict):
        return {key: _lasting(each) for key, each in value.items() if key not in _OF_ONE_RUN}
    if isinstance(value, list):
        return list(map(_lasting, value))
    return float(f"{value:.6g}") if isinstance(value, float) else value


def leaves(value, path=""):
    """Each plain value, by its path."""
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, each in items for k, v in leaves(each, f"{path}/{key}").items()}


if __name__ == "__main__":
    for study in sys.argv[1:] or STUDIES:
        with tempfile.TemporaryDirectory() as scratch:
            recorded = json.dumps(run(study, Path(scratch)), separators=(",", ":"))
        (FOLDER / f"{study}.json").write_text(f"{recorded}\n")
