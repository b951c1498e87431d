"""The commands on face tables."""

from typing import Annotated

import typer

from posetune.api import faces as api
from posetune.cli.output import Json, print_json

app = typer.Typer()

Faces = Annotated[str, typer.Argument(help="A face table.")]
Model = Annotated[str, typer.Option(help="An ONNX recogniser, or a finished study's folder.")]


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

    (print_json if as_json else print_evaluation)(evaluation)
