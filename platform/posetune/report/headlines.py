"""The protocols' main figures by name, for tables and for MLflow."""

from collections.abc import Iterator, Mapping
from typing import Any

from posetune.report.schema import TEST_PEOPLE


def headlines(by_table: Mapping[str, Mapping[str, Any]]) -> dict[str, float]:
    """From what `measure` found on the test people, and on each table that is only tested."""
    return {
        name if table == TEST_PEOPLE else f"{table}: {name}": value
        for table, found in by_table.items()
        for name, value in _figures(found)
        if value is not None
    }


def _figures(found: Mapping[str, Any]) -> Iterator[tuple[str, float | None]]:
    for key, title in (("accuracies", "P2"), ("p1", "P1"), ("continuous", "Continuous")):
        if key in found:
            yield f"{title} rank-1", found[key]["mean"]["rank1"]
    for name, own in found.get("verification", {}).items():
        yield f"{name} accuracy", own["accuracy"]
        yield f"{name} AUC", own["auc"]
        yield f"{name} EER", own["eer"]
        for rate, at in own["at_false_accept_rate"].items():
            yield f"{name} true accepts at {rate}", at["true_accept_rate"]
    for key, title in (("yaw", "Yaw"), ("abs_yaw", "Unsigned yaw")):
        if probe := found.get("yaw_probe", {}).get(key):
            yield f"{title} read from the feature, R2", probe["r2"]
    for name, value in found.get("metrics", {}).items():
        own = value if isinstance(value, Mapping) else {"": value}
        yield from ((f"{name} {key}".strip(), figure) for key, figure in own.items())
