"""The commands that make face tables and check them, and the one that trains the regressor."""

from typing import Any

from typer import Argument, Option

from poseface.data.importers import FORMATS
from poseface.errors import InputError
from posetune.cli.deriving import Call, Commands, Json, print_json

app = Commands()


@app.derived(
    "import",
    format=Argument(help=f"The data set's format: one of {', '.join(FORMATS)}."),
    detector=Option(),
)
def import_faces(call: Call, out: str, as_json: Json = False) -> None:
    """Align a data set's photos into a face table.

    If it is interrupted, run it again to resume.
    """
    _print_table(call(), out, as_json)


@app.derived()
def audit(call: Call, as_json: Json = False) -> None:
    """Count a face table's poses, and check it for leaks.

    A leak is a person or a duplicate photo on both sides of a split, or in both tables. The exit
    status is 2 if there are any.
    """
    found = call()
    from poseface.data.audit.leaks import describe
    from posetune.report.tables import print_audit

    (print_json if as_json else print_audit)(found)
    if leaks := found["leaks"]:
        raise InputError(f"The audit found leaks. --json lists them all.\n{describe(leaks)}")


@app.derived(shape_model=Option())
def synthesize(call: Call, out: str, as_json: Json = False) -> None:
    """Render near-frontal photos at other poses.

    If it is interrupted, run it again to resume.
    """
    _print_table(call(), out, as_json)


@app.derived()
def render(call: Call, out: str, as_json: Json = False) -> None:
    """Render synthetic 3D heads, with shape labels for train-regressor."""
    _print_table(call(), out, as_json)


@app.derived("train-regressor", out=Option())
def train_regressor(call: Call, out: str, as_json: Json = False) -> None:
    """Train the network that predicts a face's 3D shape.

    If it is interrupted, run it again to resume.
    """
    record = call()
    from posetune.report.tables import print_regressor

    print_json(record) if as_json else print_regressor(record, out)


def _print_table(made: dict[str, Any], out: str, as_json: bool) -> None:
    from posetune.report.tables import print_written

    print_json(made) if as_json else print_written(made, out)
