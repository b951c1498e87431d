"""What the commands print."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from posetune.report.conclusion import MODEL_TITLES, interval
from posetune.study.space import show


def print_results(results: Mapping[str, Any]) -> None:
    models = {MODEL_TITLES[name]: value for name, value in results["test"]["models"].items()}
    print()
    print_accuracies(models, results["synthetic"], "Test rank-1")
    best = results["best"]
    print(
        f"Best trial: {best['number']}, at epoch {best['epoch']}. "
        f"Validation rank-1 {best['score']:.3f} (optimistic)."
    )
    for key, value in best["params"].items():
        print(f"  {key}={show(value, 3)}")
    print(f"\n{results['conclusion']}")


def print_accuracies(models: Mapping[str, Any], synthetic: bool, title: str) -> None:
    first = next(iter(models.values()))
    people = f"{first['mean']['gallery_people']} {'synthetic heads' if synthetic else 'people'}"
    print(f"{title} among {people}, with 95% intervals:")
    rows = {
        f"{end}°": [m["by_abs_yaw"][end] for m in models.values()] for end in first["by_abs_yaw"]
    }
    rows["mean"] = [model["mean"] for model in models.values()]
    print_table(
        ["|yaw|", "Probes", *models],
        [[name, str(cells[0]["probes"]), *map(interval, cells)] for name, cells in rows.items()],
    )


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]], width: int = 120) -> None:
    table = Table(*headings, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, highlight=False, width=width).print(table)
