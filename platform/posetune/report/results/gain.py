"""What the search gained: the exported model against the study's start, on the test people."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from poseface.evaluation.lineup import RANK1
from poseface.evaluation.statistics import jackknife_difference
from posetune.report.probes import Hits, stacked
from posetune.report.results.outcome import Outcome

_NO_CHANGE = {"gain": 0.0, "low": 0.0, "high": 0.0, "verdict": "equivalent"}


def gain_results(folds: Sequence[Outcome]) -> dict[str, Any]:
    """`folds` is the study's own outcome, and then that of each other outer fold."""
    if not (folds[0].start and (folds := [own for own in folds if own.start])):
        return {}
    settings, pairs = folds[0].arm.study.settings, [(f.winner.model, str(f.start)) for f in folds]
    objective, margin = settings.search.objective, settings.report.margin
    columns = [
        (name, 0, fold.test, model)
        for fold, pair in zip(folds, pairs, strict=True)
        for name, model in zip(("exported", "start"), pair, strict=True)
    ]
    hits = Hits.of(stacked(columns), round(fmean(len(own.arm.graph.tested) for own in folds)))
    (own,), (start,) = (seeds.values() for seeds in hits.by_name.values())
    models = {"start": hits.probes.accuracies(start), "exported": hits.probes.accuracies(own)}
    if objective == RANK1:
        values = {name: each["mean"]["rank1"] for name, each in models.items()}
        difference = hits.probes.difference(own, start, margin)
    else:
        found = ((fold.test / "objective.json").read_json() for fold in folds)
        sides = [(each[a], each[b]) for each, (a, b) in zip(found, pairs, strict=True)]
        values = {
            name: fmean(s[n][0] for s in sides) for name, n in (("start", 1), ("exported", 0))
        }
        difference = jackknife_difference(sides, len(own), margin)
    people, is_unchanged = len(set(hits.probes.person)), all(a == b for a, b in pairs)
    gain = (_NO_CHANGE if is_unchanged else dict(difference)) | values
    results = {"search_gain": gain | {"against": pairs[0][1], "people": people}}
    if len(folds) == 1:
        return results
    winners = [
        {"model": f.winner.model, "params": f.winner.trial and f.winner.trial.params} for f in folds
    ]
    outer = {"folds": len(folds), "people": people, "models": models, "winners": winners}
    return results | {"outer": outer}
