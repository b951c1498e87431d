"""The commands that make face tables and check them, and the one that trains the regressor."""

from typing import Any

from typer import Argument, Option

from poseface.data.importers import FORMATS
from poseface.errors import InputError
from posetune.cli.deriving import Call, Commands, Json, print_json

app = Commands()


@app.derived("import", format=Argument(help=f"One of {', '.join(FORMATS)}."), detector=Option())
def import_faces(call: Call, out: str, as_json: Json = False) -> None:
    """Align a data set's photos into a face table. Run it again after an interruption."""
    _print_table(call(), out, as_json)


@app.derived()
def audit(call: Call, as_json: Json = False) -> None:
    """Show a table's poses, and find shared people and copied photos. Exits with 2 if any."""
    found = call()
    from poseface.data.audit.leaks import describe
    from posetune.report.tables import print_audit

    (print_json if as_json else print_audit)(found)
    if leaks := found["leaks"]:
        raise InputError(f"The audit found leaks. --json lists them all.\n{describe(leaks)}")


@app.derived(shape_model=Option())
def synthesize(call: Call, out: str, as_json: Json = False) -> None:
    """Turn near-frontal photos to other poses. Run it again after an interruption."""
    _print_table(call(), out, as_json)


@app.derived()
def render(call: Call, out: str, as_json: Json = False) -> None:
    """Render procedural heads, with the shape labels that the regressor learns from."""
    _print_table(call(), out, as_json)


@app.derived("train-regressor", out=Option())
def train_regressor(call: Call, out: str, as_json: Json = False) -> None:
    """Train the network that reads a face's shape. Run it again after an interruption."""
    record = call()
    from posetune.report.tables import print_regressor

    print_json(record) if as_json else print_regressor(record, out)


def _print_table(made: dict[str, Any], out: str, as_json: bool) -> None:
    from posetune.report.tables import print_written

    print_json(made) if as_json else print_written(made, out)
