"""Do default heads harm a strong frozen recogniser? `python -m benchmarks.frozen FACES MODEL`.

Each seed is another split. The exported model and the recogniser alone meet the same test people.
"""

import sys
import tempfile
from pathlib import Path

import posetune

SPLITS = 5
PROBE_PX = 16

if __name__ == "__main__":
    faces, model = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder, "frozen.yaml")
        study.write_text(f"protocol: {{probe_px: {PROBE_PX}}}")
        for seed in range(SPLITS):
            settings = [f"data={faces}", f"embedding.backbone={model}", f"seed={seed}"]
            results = posetune.run(study, *settings, f"name=split-{seed}", storage=folder).results
            rank1 = {name: own["mean"]["rank1"] for name, own in results["test"]["models"].items()}
            print(
                seed,
                f"exported {results['model']['name']}:",
                *(f"{n} {r:.3f}" for n, r in rank1.items()),
                flush=True,
            )
