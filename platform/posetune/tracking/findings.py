"""What MLflow holds of a finished study's results, as plain data."""

import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from posetune.report.conclusion import short_key
from posetune.report.headlines import headlines
from posetune.study.base_plan import short_hash
from posetune.tracking.entries import Entry, version_tags

Results = Mapping[str, Any]

_UNFIT = re.compile(r"[^\w-]+")
_GALLERIES = ("gallery", "gallery_with_mirrors")


def study_tags(results: Results) -> dict[str, Any]:
    best = {f"best.{short_key(key)}": value for key, value in results["best"]["params"].items()}
    return best | {"model": results["model"]["name"]} | version_tags(results["versions"])


def study_metrics(results: Results) -> dict[str, float]:
    """The parent run's: the best validation score, and every test figure with its interval."""
    metrics = {"best_rank1": results["best"]["score"], "test/looks": results["test"]["looks"]}
    for side in _GALLERIES:
        if choice := results.get(side, {}).get("choice"):
            metrics |= {f"{side}/poses": choice["size"]} | _accuracy(side, choice["test"])
    if "gallery" in results:
        metrics["gallery/all_poses_rank1"] = results["gallery"]["all_poses"]["test"]["rank1"]
    for model, accuracies in results["test"].get("models", {}).items():
        metrics |= _accuracies(f"test/{model}", accuracies)
    for model, by_table in results.get("protocols", {}).items():
        metrics |= _named(f"test/{model}", headlines(by_table))
    return metrics


def result_entries(results: Results) -> list[Entry]:
    """An ablation's variants, or a pose study's galleries. New figures make a new run."""
    return [
        replace(
            each,
            key=f"{each.key}-{short_hash([each.name, each.summary, each.curves])}",
            tags={**each.tags, **version_tags(results["versions"])},
        )
        for each in (*_variants(results), *_galleries(results))
    ]


def _variants(results: Results) -> Iterator[Entry]:
    variants = results.get("variants", {})
    # Each has every setting that any changes: MLflow's plots make up the values that a run lacks.
    changed = (key for variant in variants.values() for key in variant["changes"])
    as_written = {key: results["settings"].get(key, "as written") for key in changed}
    for number, (name, variant) in enumerate(variants.items(), start=1):
        test, difference = variant["test"], variant["against_baseline"] or {}
        summary = _named("test", {key: own["mean"] for key, own in variant["figures"].items()})
        summary |= {f"difference/{k}": v for k, v in difference.items() if isinstance(v, float)}
        if test:
            summary |= {"Test rank1": test["mean"]["rank1"]} | _accuracies("test", test)
        verdict = "baseline" if name == results["baseline"] else difference.get("verdict", "none")
        yield Entry(
            key="variant",
            name=name,
            status="FINISHED" if test else "FAILED",
            started=time.time(),
            params={"Variant": f"{number}. {name}", **as_written, **variant["changes"]},
            tags={"kind": "variant", "verdict": verdict},
            curves={
                int(end): {"by_yaw/test_rank1": accuracy["rank1"]}
                for end, accuracy in (test["by_abs_yaw"] if test else {}).items()
            },
            summary=summary | {"seeds": len(variant["seeds"]), "failed_seeds": variant["failed"]},
        )


def _galleries(results: Results) -> Iterator[Entry]:
    for side in filter(results.__contains__, _GALLERIES):
        found = results[side]
        chosen = found["choice"] or found["all_poses"]
        yield Entry(
            key="gallery",
            name=side.replace("_", " "),
            status="FINISHED",
            started=time.time(),
            params={"mirrors": found["settings"]["mirrors"], "size": chosen["size"]},
            tags={"kind": "gallery", "poses": chosen["text"]},
            curves={
                step["size"]: {"by_size/held_out_rank1": step["held_out"]["rank1"]}
                for step in found["frontier"]
            },
            summary={"Test rank1": chosen["test"]["rank1"]} | _accuracy("test", chosen["test"]),
        )


def _accuracy(prefix: str, accuracy: Mapping[str, Any]) -> dict[str, float]:
    names = {"rank1": "rank1", "low": "rank1_low", "high": "rank1_high"}
    return {f"{prefix}/{name}": accuracy[key] for key, name in names.items()}


def _accuracies(prefix: str, accuracies: Mapping[str, Any]) -> dict[str, float]:
    return _accuracy(prefix, accuracies["mean"]) | {
        f"{prefix}/rank1_yaw{end:0>2}": accuracy["rank1"]
        for end, accuracy in accuracies["by_abs_yaw"].items()
    }


def _named(prefix: str, figures: Mapping[str, float]) -> dict[str, float]:
    """MLflow takes few signs in a name."""
    return {f"{prefix}/{_UNFIT.sub('_', name)[-200:]}": value for name, value in figures.items()}
