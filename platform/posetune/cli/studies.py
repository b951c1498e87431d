"""The commands on studies."""

import glob
import os
import shlex
from typing import Annotated

import typer

from posetune.api import studies as api
from posetune.api.locations import DEFAULT_STORAGE
from posetune.cli.output import Json, print_json

app = typer.Typer()


def _studies(incomplete: str) -> list[str]:
    """The shipped studies, and the files and folders, that begin so."""
    from posetune.study.shipped import shipped_studies

    begun = glob.escape(incomplete)
    paths = (path for end in ("/", ".yaml", ".yml") for path in glob.glob(f"{begun}*{end}"))  # noqa: PTH207
    return sorted([*shipped_studies(), *paths])


Study = Annotated[
    str,
    typer.Argument(
        help="A study file, or a shipped study's name, such as demo.", autocompletion=_studies
    ),
]
Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Such as search.trials=8.")
]
Storage = Annotated[
    str,
    typer.Option(envvar="POSETUNE_STORAGE", help="A folder or s3:// URL for stages and studies."),
]


@app.command()
def plan(
    study: Study,
    overrides: Overrides = None,
    storage: Storage = DEFAULT_STORAGE,
    as_json: Json = False,
) -> None:
    """Check a study, and show what would run, where, and for how long."""
    planned = api.plan(study, *overrides or (), storage=storage)
    from posetune.report.plan.terminal import print_plan

    (print_json if as_json else print_plan)(planned)


@app.command()
def run(
    study: Study,
    overrides: Overrides = None,
    storage: Storage = DEFAULT_STORAGE,
    as_json: Json = False,
) -> None:
    """Run a study, or resume it."""
    finished = api.run(study, *overrides or (), storage=storage)
    results = finished.results
    if as_json:
        print_json(results)
        return
    from posetune.report.schema import Results
    from posetune.report.terminal import print_results

    print_results(Results.model_validate(results))
    print(f"\nReport: {finished.report}\nFiles:  {finished.folder}")
    if results["mlflow_run_id"] and "MLFLOW_TRACKING_URI" not in os.environ:
        print(f"MLflow: posetune ui --storage {shlex.quote(storage)}")


@app.command()
def compare(
    studies: Annotated[list[str], typer.Argument(help="Finished studies, by name or by folder.")],
    baseline: Annotated[
        str | None, typer.Option(help="A study, or STUDY/VARIANT. Default: the first.")
    ] = None,
    unpaired: Annotated[
        bool, typer.Option("--unpaired", help="Show studies with different tests, uncompared.")
    ] = False,
    storage: Storage = DEFAULT_STORAGE,
    as_json: Json = False,
) -> None:
    """Put finished studies side by side, with their paired differences."""
    found = api.compare(*studies, storage=storage, baseline=baseline, paired=not unpaired)
    if as_json:
        print_json(found)
        return
    from posetune.report.schema import Results
    from posetune.report.terminal import print_results

    print_results(Results.model_validate(found))


@app.command()
def ui(
    storage: Storage = DEFAULT_STORAGE,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 5000,
) -> None:
    """Start the MLflow UI on this machine's loopback address."""
    api.ui(storage, port)
