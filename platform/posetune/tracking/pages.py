"""Leads a reader through MLflow's UI: saved views of the runs, and links to them.

MLflow documents neither its pages' addresses nor the tags of its views. A browser test guards them.
"""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from heapq import nlargest
from urllib.parse import urlencode

from posetune.report.conclusion import short_key
from posetune.report.outputs import REPORT
from posetune.report.schema import Results
from posetune.tracking.entries import Entry
from posetune.tracking.findings import best_metric

NOTE = "mlflow.note.content"
FOR_TRAINING = {"mlflow.experimentKind": "custom_model_development"}
"""Without this tag, an experiment opens on the pages for language models."""

_TRIALS_COMPARED = 50
_TEST_METRICS = ("test/rank1", "test/rank1_low", "test/rank1_high")


@dataclass(frozen=True)
class Group:
    """Runs of one kind, which are worth comparing."""

    kind: str
    title: str
    compared: Sequence[str]
    """Their ids."""
    metrics: Sequence[str]
    """The table's columns, as are `params` and `tags`. It is sorted by the first."""
    params: Sequence[str]
    tags: Sequence[str]


def groups_of(
    results: Results, entries: Sequence[Entry], run_ids: Mapping[str, str]
) -> list[Group]:
    def ids(kind: str) -> list[str]:
        return [run_ids[entry.key] for entry in entries if entry.tags["kind"] == kind]

    scored = [trial for trial in results.trials if trial.score is not None]
    scores = {trial.mlflow_run_id: trial.score or 0 for trial in scored if trial.mlflow_run_id}
    best = nlargest(_TRIALS_COMPARED, scores, scores.__getitem__)
    searched = sorted({short_key(key) for trial in scored for key in trial.params})
    gains = [*_TEST_METRICS, "difference/gain"]
    groups = [
        Group("variant", "Variants", ids("variant"), gains, [], ["verdict"]),
        Group("gallery", "Galleries", ids("gallery"), _TEST_METRICS, ["size"], ["poses"]),
        Group(
            "trial",
            "Trials",
            best,
            [best_metric(results), "epoch_of_best"],
            searched,
            ["state", "poses"],
        ),
    ]
    return [group for group in groups if group.compared]


def saved_views(groups: Sequence[Group]) -> dict[str, str]:
    """As the experiment's tags."""
    return {f"mlflow.sharedViewState.{group.kind}": _view(group) for group in groups}


def links(groups: Sequence[Group], experiment: str, parent: str) -> str:
    """In Markdown, on one line, as a run's page hides all but the first few."""

    def link(text: str, page: str, **query: str) -> str:
        return f"[{text}](#/{page}?{urlencode(query | {'workflowType': 'machine_learning'})})"

    runs = f"experiments/{experiment}/runs"
    parts = [link("Open the report", f"{runs}/{parent}/artifacts/{REPORT}")]
    for group in groups:
        compared = {"runs": json.dumps(group.compared), "experiments": json.dumps([experiment])}
        own = [
            link("table", runs, viewStateShareKey=group.kind),
            link("curves", runs, viewStateShareKey=group.kind, compareRunsMode="CHART"),
            link("parallel coordinates", "compare-runs", **compared),
        ]
        parts.append(f"{group.title}: {', '.join(own)}")
    return " · ".join(parts)


def _view(group: Group) -> str:
    named = {"metrics": group.metrics, "params": group.params, "tags": group.tags}
    columns = [f"{kind}.`{name}`" for kind, names in named.items() for name in names]
    state = {
        "searchFilter": f"tags.kind = '{group.kind}'",
        "orderByKey": columns[0],
        "orderByAsc": False,
        "selectedColumns": columns,
    }
    return json.dumps(
        {"name": group.title, "createdAt": int(time.time() * 1000), "state": json.dumps(state)}
    )
