"""The commands that run a model over a face table."""

from typing import Annotated

import typer

from posetune.api import models as api
from posetune.cli.faces import Faces
from posetune.cli.output import Json, print_json

app = typer.Typer()

Model = Annotated[str, typer.Option(help="An ONNX recogniser, or a finished study's folder.")]
Only = Annotated[list[str] | None, typer.Option(help="Only faces with this label. Repeatable.")]


@app.command()
def embed(
    faces: Faces,
    model: Model,
    out: Annotated[str, typer.Option(help="The Parquet file to write.")],
    capture: Only = None,
    expression: Only = None,
    mirrors: Annotated[
        bool, typer.Option("--mirrors", help="Add each mirror image's embedding, for `poses`.")
    ] = False,
    shrink_px: Annotated[
        int | None, typer.Option(help="Keep only the detail of a crop this small, as from afar.")
    ] = None,
) -> None:
    """Write each face's labels and embedding."""
    count = api.embed(
        faces,
        model,
        out,
        capture=capture or (),
        expression=expression or (),
        mirrors=mirrors,
        shrink_px=shrink_px,
    )
    print(f"Wrote {count} embeddings to {out}.")


@app.command()
def evaluate(faces: Faces, model: Model, as_json: Json = False) -> None:
    """Measure rank-1 by yaw, and verification on any pair lists."""
    evaluation = api.evaluate(faces, model)
    from posetune.report.terminal import print_evaluation

    (print_json if as_json else print_evaluation)(evaluation)
