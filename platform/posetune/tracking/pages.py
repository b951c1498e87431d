"""Leads a reader through MLflow's UI: saved views of the runs, and links to them.

MLflow documents neither its pages' addresses nor the tags of its views. A browser test guards them.
"""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from posetune.report.conclusion import short_key
from posetune.report.outputs import REPORT
from posetune.report.schema import Results
from posetune.tracking.entries import Entry
from posetune.tracking.findings import WINNER, best_metric, ranked_trials

NOTE = "mlflow.note.content"
FOR_TRAINING = {"mlflow.experimentKind": "custom_model_development"}
"""Without this tag, an experiment opens on the pages for language models."""

TRIALS_COMPARED = 50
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

    trials = {trial.number: trial for trial in results.trials if trial.mlflow_run_id}
    best = [trials[number] for number in ranked_trials(results) if number in trials]
    # Trials of another method lack the winner's settings, and would turn its axes into lists.
    alike = [trial for trial in best if trial.params.keys() == best[0].params.keys()]
    compared = [str(trial.mlflow_run_id) for trial in (alike if len(alike) > 1 else best)]
    searched = sorted({short_key(key) for trial in best for key in trial.params})
    changed = sorted({key for variant in results.variants.values() for key in variant.changes})
    gains = ["place", "difference/gain", "difference/low", "difference/high", *_TEST_METRICS]
    of_trials = ["place", best_metric(results), "epoch_of_best"]
    groups = [
        Group("variant", "Variants", ids("variant"), gains, changed, [WINNER, "verdict"]),
        Group("gallery", "Galleries", ids("gallery"), _TEST_METRICS, ["size"], ["poses"]),
        Group(
            "trial",
            "Trials",
            compared[:TRIALS_COMPARED],
            of_trials,
            searched,
            [WINNER, "state", *["poses"] * bool(results.training)],
        ),
    ]
    return [group for group in groups if group.compared]


def saved_views(groups: Sequence[Group]) -> dict[str, str]:
    """As the experiment's tags."""
    return {f"mlflow.sharedViewState.{group.kind}": _view(group) for group in groups}


def page_of(experiment: str, run: str) -> str:
    """Without the query, a first visit lands on the pages for language models."""
    return f"#/experiments/{experiment}/runs/{run}?workflowType=machine_learning"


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
        "orderByAsc": group.metrics[0] == "place",
        "selectedColumns": columns,
    }
    return json.dumps(
        {"name": group.title, "createdAt": int(time.time() * 1000), "state": json.dumps(state)}
    )
