"""The commands that help to write a study."""

import shlex
from typing import Annotated, Literal

import typer

from posetune.api import study_files as api
from posetune.cli.faces import Faces
from posetune.cli.output import print_json

app = typer.Typer()


@app.command()
def init(
    faces: Faces,
    out: Annotated[
        str | None, typer.Argument(help="A new YAML file. Default: TABLE-KIND.yaml.")
    ] = None,
    kind: Annotated[
        Literal["search", "ablation", "poses"],
        typer.Option(help="The best weights, the parts that matter, or the fewest poses."),
    ] = "search",
    recogniser: Annotated[
        str | None, typer.Option(help="Your own, as an .onnx file or an iResNet's .pth file.")
    ] = None,
) -> None:
    """Write a commented study that suits a face table."""
    file = shlex.quote(api.init(faces, out, kind=kind, recogniser=recogniser))
    print(f"Wrote {file}. Read it, and then:\n  posetune plan {file}\n  posetune run {file}")


@app.command()
def schema() -> None:
    """Print the JSON Schema of study files, for editors."""
    print_json(api.schema())
