"""The commands that make synthetic faces, and the one that trains the shape regressor."""

from typing import Annotated

import typer

from posetune.api import synthesis as api
from posetune.cli.output import Json, print_json

app = typer.Typer()

NewTable = Annotated[str, typer.Argument(help="A new folder for the face table.")]
ShapeModel = Annotated[
    str | None,
    typer.Option(help="ICT-FaceKit's folder, or an npz file. Default: the procedural head."),
]
Seed = Annotated[int | None, typer.Option(help="Default: 0.")]


@app.command()
def synthesize(
    faces: Annotated[str, typer.Argument(help="A face table with near-frontal photos.")],
    out: NewTable,
    shape_model: ShapeModel = None,
    regressor: Annotated[
        str | None, typer.Option(help="A trained regressor's folder, in place of the fit.")
    ] = None,
    max_yaw_deg: Annotated[float | None, typer.Option(help="To each side. Default: 90.")] = None,
    step_deg: Annotated[float | None, typer.Option(help="Between yaws. Default: 5.")] = None,
    max_pitch_deg: Annotated[float | None, typer.Option(help="Up and down. Default: 0.")] = None,
    pitch_step_deg: Annotated[
        float | None, typer.Option(help="Between pitches. Default: 15.")
    ] = None,
    frontal_deg: Annotated[
        float | None, typer.Option(help="Skip photos that are turned further. Default: 15.")
    ] = None,
    max_fit_error: Annotated[
        float | None, typer.Option(help="Skip photos that fit worse. Default: 0.1.")
    ] = None,
    jitter: Annotated[
        float | None, typer.Option(help="Framing error, in multiples of a detector's. Default: 1.")
    ] = None,
    seed: Seed = None,
    sheet: Annotated[
        str | None, typer.Option(help="The PNG to draw. Default: OUT-sheet.png.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Turn near-frontal photos to other poses. Run it again after an interruption."""
    made = api.synthesize(
        faces,
        out,
        shape_model,
        regressor=regressor,
        sheet=sheet,
        max_yaw_deg=max_yaw_deg,
        step_deg=step_deg,
        max_pitch_deg=max_pitch_deg,
        pitch_step_deg=pitch_step_deg,
        frontal_deg=frontal_deg,
        max_fit_error=max_fit_error,
        jitter=jitter,
        seed=seed,
    )
    from posetune.report.tables import print_written

    print_json(made) if as_json else print_written(made, out)


@app.command()
def render(
    out: NewTable,
    people: Annotated[int | None, typer.Option(help="Default: 80.")] = None,
    frontal_views: Annotated[int | None, typer.Option(help="Of each. Default: 4.")] = None,
    turned_views: Annotated[int | None, typer.Option(help="Of each. Default: 12.")] = None,
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Render procedural heads, with the shape labels that the regressor learns from."""
    made = api.render(
        out, people=people, frontal_views=frontal_views, turned_views=turned_views, seed=seed
    )
    from posetune.report.tables import print_written

    print_json(made) if as_json else print_written(made, out)


@app.command()
def train_regressor(
    faces: Annotated[list[str], typer.Argument(help="Face tables with shape labels.")],
    out: Annotated[str, typer.Option(help="A new folder for the regressor.")],
    width: Annotated[float | None, typer.Option(help="Of VGG16's. Default: 1.")] = None,
    pretrained: Annotated[
        bool, typer.Option("--pretrained", help="Start from ImageNet weights.")
    ] = False,
    image_size: Annotated[int | None, typer.Option(help="In pixels. Default: 112.")] = None,
    epochs: Annotated[int | None, typer.Option(help="Default: 20.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Over all workers. Default: 64.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="Default: 0.001.")] = None,
    validation: Annotated[
        float | None, typer.Option(help="The share of people held out. Default: 0.1.")
    ] = None,
    seed: Seed = None,
    workers: Annotated[int | None, typer.Option(help="Ray Train workers. Default: 1.")] = None,
    cpus: Annotated[int | None, typer.Option(help="A worker. Default: all, shared.")] = None,
    gpus: Annotated[float | None, typer.Option(help="A worker. Default: 1 if any.")] = None,
    as_json: Json = False,
) -> None:
    """Train the network that reads a face's shape. Run it again after an interruption."""
    record = api.train_regressor(
        faces,
        out,
        workers=workers,
        cpus=cpus,
        gpus=gpus,
        width=width,
        pretrained=pretrained,
        image_size=image_size,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        validation=validation,
        seed=seed,
    )
    from posetune.report.tables import print_regressor

    print_json(record) if as_json else print_regressor(record, out)
