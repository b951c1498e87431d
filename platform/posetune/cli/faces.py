"""The commands that make face tables, and check them."""

from typing import Annotated

import typer

from poseface.data.importers import FORMATS
from poseface.errors import InputError
from posetune.api import faces as api
from posetune.cli.output import Json, print_json
from posetune.cli.synthesis import NewTable, ShapeModel

app = typer.Typer()

Faces = Annotated[str, typer.Argument(help="A face table.")]


@app.command("import")
def import_faces(
    format: Annotated[str, typer.Argument(help=f"One of {', '.join(FORMATS)}.")],
    source: Annotated[str, typer.Argument(help="The data set's folder, pack or manifest.")],
    out: NewTable,
    detector: Annotated[
        str | None, typer.Option(help="YuNet's ONNX file, `yunet`, or hf://OWNER/MODEL/FILE.")
    ] = None,
    cropped: Annotated[
        bool, typer.Option("--cropped", help="The photos are aligned crops already.")
    ] = False,
    negate_yaw: Annotated[
        bool, typer.Option("--negate-yaw", help="For when the audit's sheet shows the wrong sign.")
    ] = False,
    negate_pitch: Annotated[bool, typer.Option("--negate-pitch", help="Likewise.")] = False,
    angles: Annotated[str | None, typer.Option(help="manifest: degrees or radians.")] = None,
    neutral_light: Annotated[
        int | None, typer.Option(help="multipie: the shot to label neutral. Default: 7.")
    ] = None,
    pairs: Annotated[
        str | None, typer.Option(help="lfw: pairs.txt, if it is not in or beside the folder.")
    ] = None,
    estimate_pose: Annotated[
        bool, typer.Option("--estimate-pose", help="Fit a pose to each face that has no yaw.")
    ] = False,
    shape_model: ShapeModel = None,
    as_json: Json = False,
) -> None:
    """Align a data set's photos into a face table. Run it again after an interruption."""
    imported = api.import_faces(
        format,
        source,
        out,
        detector,
        cropped=cropped,
        negate_yaw=negate_yaw,
        negate_pitch=negate_pitch,
        angles=angles,
        neutral_light=neutral_light,
        pairs=pairs,
        estimate_pose=estimate_pose,
        shape_model=shape_model,
    )
    from posetune.report.tables import print_written

    print_json(imported) if as_json else print_written(imported, out)


@app.command()
def audit(
    faces: Faces,
    other: Annotated[
        str | None, typer.Argument(help="A second table, such as one to train on.")
    ] = None,
    sheet: Annotated[
        str | None, typer.Option(help="The PNG to draw. Default: FACES-sheet.png.")
    ] = None,
    namesakes: Annotated[
        str, typer.Option(help="Whether one name in both tables is the same person, or different.")
    ] = "same",
    as_json: Json = False,
) -> None:
    """Show a table's poses, and find shared people and copied photos. Exits with 2 if any."""
    found = api.audit(faces, other, sheet=sheet, namesakes=namesakes)
    from poseface.data.audit.leaks import describe
    from posetune.report.tables import print_audit

    (print_json if as_json else print_audit)(found)
    if found["leaks"]:
        raise InputError(
            f"The audit found leaks. --json lists them all.\n{describe(found['leaks'])}"
        )
