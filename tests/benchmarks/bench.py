"""`make bench`: each benchmark prints its figures, and the last line is their ratios as JSON.

Name some modules, as in `make bench ONLY=render`, to run those alone. Each has a `measure`, which
gives its ratios by name.
"""

import json
import sys
from importlib import import_module

MODULES = ("pose_sets", "render", "matching", "embed")

if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    ratios = {}
    for name in sys.argv[1:] or MODULES:
        print(name)
        ratios |= import_module(f"benchmarks.{name}").measure()
    print(json.dumps({name: round(ratio, 2) for name, ratio in ratios.items()}))
