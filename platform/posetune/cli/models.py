"""The commands that run a model over a face table."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from posetune.api import models as api
from posetune.cli.faces import Faces
from posetune.cli.output import Json, print_json

app = typer.Typer()

Model = Annotated[
    str,
    typer.Option(help="An ONNX recogniser, an iResNet's .pth file, or a finished study's folder."),
]
Only = Annotated[list[str] | None, typer.Option(help="Only faces with this label. Repeatable.")]
InputRange = Annotated[
    str | None,
    typer.Option(help="-1..1, 0..255, 0..1, imagenet or -128..127. Default: worked out."),
]
InputChannels = Annotated[str | None, typer.Option(help="rgb or bgr. Default: worked out.")]
InputLayout = Annotated[str | None, typer.Option(help="nchw or nhwc. Default: worked out.")]
Output = Annotated[str | None, typer.Option(help="The embedding's name, among several outputs.")]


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
    input_range: InputRange = None,
    input_channels: InputChannels = None,
    input_layout: InputLayout = None,
    output: Output = None,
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
        input_range=input_range,
        input_channels=input_channels,
        input_layout=input_layout,
        output=output,
    )
    print(f"Wrote {count} embeddings to {out}.")


@app.command()
def evaluate(
    faces: Faces,
    model: Model,
    captures: Annotated[
        str, typer.Option(help="`separate` takes gallery and probes from different captures.")
    ] = "shared",
    shrink_px: Annotated[
        int | None,
        typer.Option(help="See probes, and each pair's second face, as a crop this small."),
    ] = None,
    gallery_images: Annotated[
        int | None, typer.Option(help="Frontal faces a person, for P1 and the continuous bins.")
    ] = None,
    draws: Annotated[int | None, typer.Option(help="How many galleries P1 draws.")] = None,
    false_accept_rate: Annotated[
        list[float] | None, typer.Option(help="Where to read the true-accept rate. Repeatable.")
    ] = None,
    pose_edge_deg: Annotated[
        list[float] | None, typer.Option(help="A |yaw| that divides the pairs. Repeatable.")
    ] = None,
    yaw_probe_folds: Annotated[
        int | None, typer.Option(help="Groups of people that cross-validate the yaw probe.")
    ] = None,
    metric: Annotated[
        list[str] | None, typer.Option(help="A metric of your own, as module:name. Repeatable.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Seeds P1's draws.")] = 0,
    input_range: InputRange = None,
    input_channels: InputChannels = None,
    input_layout: InputLayout = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Measure rank-1 by yaw, verification on any pair lists, and the yaw left in the feature."""
    settings = {
        "gallery_images": gallery_images,
        "draws": draws,
        "false_accept_rates": false_accept_rate,
        "pose_edges_deg": pose_edge_deg,
        "yaw_probe_folds": yaw_probe_folds,
        "metrics": metric,
        "input_range": input_range,
        "input_channels": input_channels,
        "input_layout": input_layout,
        "output": output,
    }
    # What a user's metric prints must not end up in the JSON.
    with redirect_stdout(sys.stderr):
        found = api.evaluate(
            faces, model, captures=captures, shrink_px=shrink_px, seed=seed, **settings
        )
    if as_json:
        print_json(found)
        return
    from poseface.data.poses import YAWS_ARE_ESTIMATES
    from posetune.report.terminal import print_protocols

    if found["datasets"]:
        print(f"Data: {'; '.join(found['datasets'])}.\n")
    if found["yaw_estimated"]:
        print(f"{YAWS_ARE_ESTIMATES}\n")
    if tested := found.get("test_people"):
        print("The study's test people, whom this model never saw:\n")
        print_protocols(tested, found["synthetic"])
        print("The whole table. The model trained on everyone else, so this is no test:\n")
    print_protocols(found, found["synthetic"])
