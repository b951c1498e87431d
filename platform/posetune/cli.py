"""The `posetune` command: it parses, calls `posetune.api`, and prints."""

import json
import os
import shlex
import signal
import sys
from typing import Annotated, Any

import typer

from poseface.errors import InputError
from posetune import api
from posetune.errors import StudyError

app = typer.Typer(
    help="Hyperparameter search for pose-invariant face recognition.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Study = Annotated[
    str, typer.Argument(help="A study file, or a shipped study: demo, reconstruction.")
]
Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Such as search.trials=8.")
]
Storage = Annotated[
    str,
    typer.Option(envvar="POSETUNE_STORAGE", help="A folder or s3:// URL for stages and studies."),
]
Faces = Annotated[str, typer.Argument(help="A face table.")]
Model = Annotated[str, typer.Option(help="An ONNX recogniser, or a finished study's folder.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]


@app.command("import")
def import_faces(
    format: Annotated[str, typer.Argument(help="london or pointing04.")],
    source: Annotated[str, typer.Argument(help="The data set's folder.")],
    out: Annotated[str, typer.Argument(help="A new folder for the face table.")],
    detector: Annotated[str | None, typer.Option(help="YuNet's ONNX file.")] = None,
) -> None:
    """Align a data set's photos into a face table."""
    counts = api.import_faces(format, source, out, detector)
    aligned = ", ".join(f"{count} by {method}" for method, count in counts["alignment"].items())
    print(
        f"Wrote {counts['faces']} faces of {counts['people']} people to {out}. Aligned: {aligned}."
    )


@app.command()
def plan(
    study: Study,
    overrides: Overrides = None,
    storage: Storage = api.DEFAULT_STORAGE,
    as_json: Json = False,
) -> None:
    """Check a study, and show what would run."""
    planned = api.plan(study, *overrides or (), storage=storage)
    from posetune.report.terminal import print_plan

    (_print_json if as_json else print_plan)(planned)


@app.command()
def run(
    study: Study,
    overrides: Overrides = None,
    storage: Storage = api.DEFAULT_STORAGE,
    as_json: Json = False,
) -> None:
    """Run a study, or resume it."""
    results = api.run(study, *overrides or (), storage=storage)
    if as_json:
        _print_json(results)
        return
    from posetune.report.terminal import print_results

    print_results(results)
    print(f"\nFiles:  {storage.rstrip('/')}/studies/{results['name']}/ (open report.html)")
    if results["mlflow_run_id"] and "MLFLOW_TRACKING_URI" not in os.environ:
        print(f"MLflow: posetune ui --storage {shlex.quote(storage)}")


@app.command()
def embed(
    faces: Faces, model: Model, out: Annotated[str, typer.Option(help="The Parquet file to write.")]
) -> None:
    """Write each face's labels and embedding."""
    print(f"Wrote {api.embed(faces, model, out)} embeddings to {out}.")


@app.command()
def evaluate(faces: Faces, model: Model, as_json: Json = False) -> None:
    """Measure rank-1 by yaw against a gallery of all near-frontal faces."""
    evaluation = api.evaluate(faces, model)
    from posetune.report.terminal import print_evaluation

    (_print_json if as_json else print_evaluation)(evaluation)


@app.command()
def ui(
    storage: Storage = api.DEFAULT_STORAGE,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 5000,
) -> None:
    """Start the MLflow UI on this machine's loopback address."""
    api.ui(storage, port)


def _print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


def main() -> None:
    # `ray job stop` and Kubernetes end a study as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="posetune")
    except (InputError, StudyError, OSError) as error:
        print(f"posetune: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
