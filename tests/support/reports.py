"""Finished studies without training: the released ones, edited."""

import json
import tarfile
from functools import cache
from pathlib import PurePath
from types import SimpleNamespace

import numpy as np

from poseface.evaluation.statistics import Probes
from posetune.report.ablation.comparison import against, conclusion
from posetune.report.files import report_files, trials_file
from posetune.report.outputs import MODEL, results_file
from posetune.report.probes import Hits
from posetune.report.schema import Results
from posetune.store.studies import StudyStore
from posetune.study.planning import plan_study
from posetune.tracking.tracker import Tracker
from support.makers import linear_recogniser
from support.needs import ROOT

KINDS = ("search", "ablation", "poses")


@cache
def _released():
    with tarfile.open(ROOT / "tests/released/format-1.tar.xz") as packed:
        return {PurePath(m.name): packed.extractfile(m).read() for m in packed if m.isfile()}


def released_file(pattern):
    (content,) = (content for path, content in _released().items() if path.match(pattern))
    return content


def released(kind):
    return json.loads(released_file(f"studies/{kind}/results.json"))


def pictures():
    return json.loads(released_file("inspection-*/*/found.json"))


def with_variants(changes):
    """An ablation in which each variant names one more test person than the one before."""
    results, people = released("ablation"), np.arange(10)
    hits = {name: {0: people <= number} for number, name in enumerate(changes)}
    first, like = next(iter(changes)), results["variants"]["full"]
    rows = against(Hits(Probes(people, np.full(10, 45), 10), hits), first, 0.02, len(hits) - 1)
    variants = {name: like | row | {"changes": changes[name]} for name, row in rows.items()}
    results["model"]["variant"] = first
    said = conclusion(variants, first, len(people), synthetic=True)
    return results | {"variants": variants, "baseline": first, "conclusion": said}


def searched(storage, overrides, trials, winner=None):
    """These trials of the demo, tracked. The test figures are the released search's."""
    return _tracked(plan_study("demo", overrides), storage, trials, released("search"), winner)


def ablated(storage, variants):
    """`variants` is JSON: each one's changes, by its name."""
    plan = plan_study("demo", ["name=ablation"])
    return _tracked(plan, storage, [], with_variants(json.loads(variants)))


def _tracked(plan, storage, trials, results, winner=None):
    records = StudyStore(storage, name := plan.study.settings.name)
    (storage / MODEL).write_bytes(b"")
    linear_recogniser(storage / MODEL)
    with (tracker := Tracker(plan.study, plan.sources, records, "id")).following():
        for each in trials:
            records.save(each)
            tracker.watch_trial(each.number)
        ids, like = tracker.run_ids(), results["trials"][0]
        rows = [
            like
            | {"number": t.number, "state": t.state, "params": t.params, "score": t.score["rank1"]}
            | {"mlflow_run_id": ids.get(f"trial-{t.number}")}
            for t in trials
        ]
        results |= {"name": name, "mlflow_run_id": ids.get("study"), "trials": rows}
        if winner is not None:
            results["best"] |= {"number": winner, "params": trials[winner].params}
        typed = Results.model_validate(results)
        files = report_files(typed, None).shared | trials_file(typed) | results_file(results)
        tracker.write_results("basis", typed, files | {MODEL: (storage / MODEL).read_bytes()})
    return SimpleNamespace(results=results, tracker=tracker)
