"""What MLflow holds of a finished study's results, as plain data."""

import hashlib
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from poseface.evaluation.lineup import RANK1
from posetune.report.conclusion import short_key
from posetune.report.headlines import headlines
from posetune.report.schema import Accuracies, Accuracy, Gallery, Results, TrialRow
from posetune.report.text import written
from posetune.tracking.entries import Entry, version_tags

WINNER = "winner"
_UNFIT = re.compile(r"[^\w-]+")


def study_tags(results: Results) -> dict[str, Any]:
    names = {"poses": "training_poses"} if results.training else {}
    params = results.best.params.items()
    best = {f"best.{names.get(key, short_key(key))}": written(own, 4) for key, own in params}
    if results.model.name == "reconstruction" and results.validation:
        best["refit_epochs"] = str(results.best.epoch)
    return best | {"model": results.model.name} | version_tags(results.versions)


def best_metric(results: Results) -> str:
    return "best_validation_rank1" if results.objective == RANK1 else "best_validation_objective"


def study_metrics(results: Results) -> dict[str, float]:
    """The parent run's: the best validation score, and every test figure with its interval."""
    metrics = {best_metric(results): results.best.score, "test/looks": results.test.looks}
    if exported := results.exported_accuracy:
        metrics |= _accuracy("test", exported)
    for name, pooled in results.outer.models.items() if results.outer else ():
        metrics |= _accuracy(f"outer/{name}", pooled.mean)
    if own := results.search_gain:
        metrics |= {
            "search_gain": own.gain,
            "search_gain_low": own.low,
            "search_gain_high": own.high,
        }
    for side, found in _galleries_by_side(results).items():
        if choice := found.choice:
            metrics |= {f"{side}/poses": choice.size} | _accuracy(side, choice.test)
    if results.gallery:
        metrics["gallery/all_poses_rank1"] = results.gallery.all_poses.test.rank1
    for model, accuracies in results.test.models.items():
        metrics |= _accuracies(f"test/{model}", accuracies)
    for model, by_table in results.protocols.items():
        metrics |= _named(f"test/{model}", headlines(by_table))
    return metrics


def result_entries(results: Results) -> list[Entry]:
    """An ablation's variants, or a pose study's galleries. New figures make a new run."""
    return [
        replace(
            each,
            key=f"{each.key}-{_digest(each)}",
            tags={**each.tags, **version_tags(results.versions)},
        )
        for each in (*_variants(results), *_galleries(results))
    ]


def ranked_trials(results: Results) -> list[int]:
    """The winner, then the other complete trials by their scores, and then the pruned ones."""

    def place(trial: TrialRow) -> tuple[bool, bool, float]:
        return trial.number != results.best.number, trial.state != "complete", -(trial.score or 0)

    return [t.number for t in sorted(results.trials, key=place) if t.score is not None]


def _winner(is_it: bool) -> dict[str, str]:
    return {WINNER: "true"} if is_it else {}


def _digest(entry: Entry) -> str:
    return hashlib.sha256(
        repr([entry.name, entry.tags, entry.summary, entry.curves]).encode()
    ).hexdigest()[:16]


def _variants(results: Results) -> Iterator[Entry]:
    variants = results.variants
    # Each has every setting that any changes: MLflow's plots make up the values that a run lacks.
    changed = (key for variant in variants.values() for key in variant.changes)
    as_written = {key: results.settings.get(key, "as written") for key in changed}
    scores = {name: v.test.mean.rank1 if v.test else -1 for name, v in variants.items()}
    order = sorted(variants, key=lambda name: (name != results.model.variant, -scores[name]))
    for number, (name, variant) in enumerate(variants.items(), start=1):
        test, difference = variant.test, dict(variant.against_baseline or {})
        summary = _named("test", {key: own.mean for key, own in variant.figures.items()})
        summary |= {"place": 1 + order.index(name)}
        summary |= {f"difference/{k}": v for k, v in difference.items() if isinstance(v, float)}
        if test:
            summary |= {"Test rank1": test.mean.rank1} | _accuracies("test", test)
        verdict = "baseline" if name == results.baseline else difference.get("verdict", "none")
        yield Entry(
            key="variant",
            name=name,
            status="FINISHED" if test else "FAILED",
            started=time.time(),
            params={"Variant": f"{number}. {name}", **as_written, **variant.changes},
            tags={"kind": "variant", "verdict": verdict} | _winner(name == results.model.variant),
            curves={
                int(end): {"by_yaw/test_rank1": accuracy.rank1}
                for end, accuracy in (test.by_abs_yaw if test else {}).items()
                if end.isdigit()
            },
            summary=summary | {"seeds": len(variant.seeds), "failed_seeds": variant.failed},
        )


def _galleries_by_side(results: Results) -> dict[str, Gallery]:
    sides = {"gallery": results.gallery, "gallery_with_mirrors": results.gallery_with_mirrors}
    return {side: found for side, found in sides.items() if found}


def _galleries(results: Results) -> Iterator[Entry]:
    for side, found in _galleries_by_side(results).items():
        chosen = found.choice or found.all_poses
        yield Entry(
            key="gallery",
            name=side.replace("_", " "),
            status="FINISHED",
            started=time.time(),
            params={"mirrors": found.settings["mirrors"], "size": chosen.size},
            tags={"kind": "gallery", "poses": chosen.text},
            curves={
                step.size: {"by_size/held_out_rank1": step.held_out.rank1}
                for step in found.frontier
            },
            summary={"Test rank1": chosen.test.rank1} | _accuracy("test", chosen.test),
        )


def _accuracy(prefix: str, accuracy: Accuracy) -> dict[str, float]:
    ends = {"": accuracy.rank1, "_low": accuracy.low, "_high": accuracy.high}
    return {f"{prefix}/rank1{end}": value for end, value in ends.items()}


def _accuracies(prefix: str, accuracies: Accuracies) -> dict[str, float]:
    return _accuracy(prefix, accuracies.mean) | {
        f"{prefix}/rank1_yaw{end:0>2}": accuracy.rank1
        for end, accuracy in accuracies.by_abs_yaw.items()
    }


def _named(prefix: str, figures: Mapping[str, float]) -> dict[str, float]:
    """MLflow takes few signs in a name."""
    return {f"{prefix}/{_UNFIT.sub('_', name)[-200:]}": value for name, value in figures.items()}
