"""`make bench`: each benchmark prints its figures, and the last line is their ratios as JSON.

Name some, as in `make bench ONLY=render`, to run those alone.
"""

import json
import sys

from benchmarks import pose_sets, render

BENCHMARKS = {"pose_sets": pose_sets.measure, "render": render.measure}

if __name__ == "__main__":
    print(json.dumps({name: round(BENCHMARKS[name](), 1) for name in sys.argv[1:] or BENCHMARKS}))
