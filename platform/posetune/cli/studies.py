"""The commands on studies."""

import glob
import os
import shlex
from typing import Annotated

from typer import Argument, Option

from posetune.api.finished import FinishedStudy
from posetune.cli.deriving import Call, Commands, Json, print_json

app = Commands()


def _studies(incomplete: str) -> list[str]:
    """The shipped studies, and the files and folders, that begin so."""
    from posetune.study.shipped import shipped_studies

    begun = glob.escape(incomplete)
    paths = (path for end in ("/", ".yaml", ".yml") for path in glob.glob(f"{begun}*{end}"))  # noqa: PTH207
    return sorted([*shipped_studies(), *paths])


STORAGE = Option(
    envvar="POSETUNE_STORAGE",
    help="The folder or s3:// URL that holds studies and their cached work.",
)
_STUDY = Argument(
    help="A study file, or the name of a built-in study, such as demo.", autocompletion=_studies
)
_OVERRIDES = Argument(
    metavar="[KEY=VALUE]...",
    help="Settings that override the study file's, such as search.trials=8.",
)
Unpaired = Annotated[
    bool,
    Option(
        "--unpaired", help="List studies that have different test sets, without comparing them."
    ),
]


@app.derived()
def init(call: Call) -> None:
    """Write a commented study file that suits a face table.

    There are four kinds of study: `search` tunes hyperparameters, `adapt` fine-tunes your
    recogniser for low-resolution probes, `ablation` measures which parts of a method matter, and
    `poses` finds the fewest poses to photograph.
    """
    file = shlex.quote(call())
    print(f"Wrote {file}. Read it, and then:\n  posetune plan {file}\n  posetune run {file}")


@app.derived()
def schema(call: Call) -> None:
    """Print the JSON Schema of study files, for editors."""
    print_json(call())


@app.derived(study=_STUDY, overrides=_OVERRIDES, storage=STORAGE)
def plan(call: Call, as_json: Json = False) -> None:
    """Check a study, and show what would run, where, and for how long."""
    planned = call()
    from posetune.report.plan.terminal import print_plan

    (print_json if as_json else print_plan)(planned)


@app.derived(study=_STUDY, overrides=_OVERRIDES, storage=STORAGE)
def run(call: Call, storage: str, as_json: Json = False) -> None:
    """Run a study, or resume it."""
    _print_finished(call(), storage, as_json)


@app.derived(storage=STORAGE)
def finish(call: Call, name: str, storage: str, as_json: Json = False) -> None:
    """End a search early, with the trials that it has."""
    if finished := call():
        _print_finished(finished, storage, as_json)
    elif as_json:
        print_json({"name": name, "state": "finishing"})
    else:
        print(f"{name} is running. It will end its search, and go on to its test and its report.")


def _print_finished(finished: FinishedStudy, storage: str, as_json: bool) -> None:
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


@app.derived(storage=STORAGE)
def export(call: Call, as_json: Json = False) -> None:
    """Export a study's model, or any trial's, as ONNX and as safetensors."""
    files = call()
    if as_json:
        print_json(files)
    else:
        print(*(f"{file['path']}\n  {file['load']}" for file in files.values()), sep="\n")


@app.derived(storage=STORAGE, paired=None)
def compare(call: Call, unpaired: Unpaired = False, as_json: Json = False) -> None:
    """Compare finished studies, or models on --faces, with paired differences."""
    found = call(paired=not unpaired)
    if as_json:
        print_json(found)
        return
    from posetune.report.schema import Results
    from posetune.report.terminal import print_comparison, print_results

    print_comparison(found) if "table" in found else print_results(Results.model_validate(found))


@app.derived(storage=STORAGE, port=Option(min=1, max=65535))
def ui(call: Call) -> None:
    """Start the MLflow UI on this machine's loopback address."""
    call()
