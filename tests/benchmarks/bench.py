"""`make bench`: each benchmark prints its figures, and the last line is their ratios as JSON.

By default it runs those that have a goal. Name some modules, as in `make bench ONLY=render`, to run
those alone, or say `ONLY=all`. Each has a `measure`, which gives its ratios by name.
"""

import json
import os
import platform
import sys
from importlib import import_module

import psutil

WITH_GOALS = ("adapt", "search", "efficiency", "accuracy", "quality", "released")
MODULES = (
    *WITH_GOALS,
    *("agreement", "embedding", "reconstruction", "recipe", "ablation", "pose_sets", "render"),
    *("matching", "embed", "commands", "long_search"),
)


def hardware():
    import torch  # Not above, because every side's process imports this module again.

    cpu = torch.cpu.get_capabilities().get("cpu_name", platform.machine())
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    memory_gb = psutil.virtual_memory().total / 1e9
    return f"{os.cpu_count()} × {cpu}, {memory_gb:.0f} GB, {gpu}, torch {torch.__version__}"


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    print(hardware())
    ratios = {}
    for name in MODULES if sys.argv[1:] == ["all"] else sys.argv[1:] or WITH_GOALS:
        print(name)
        ratios |= import_module(f"benchmarks.{name}").measure()
    print(json.dumps({name: round(ratio, 2) for name, ratio in ratios.items()}))
