"""The commands on a storage."""

import sys
from functools import partial
from typing import Annotated

import typer

from posetune.api.storage import Listing
from posetune.cli.deriving import Call, Commands, Json, print_json
from posetune.cli.studies import STORAGE
from posetune.errors import StudyError

app = Commands()
Yes = Annotated[bool, typer.Option("--yes", help="Delete without asking.")]


@app.derived(storage=STORAGE)
def status(call: Call, name: str | None, as_json: Json = False) -> None:
    """Show each study's progress, any failure, and how to resume it."""
    studies = call()
    if as_json:
        print_json(studies[0] if name else studies)
    else:
        from posetune.report.status import status_text

        print("\n\n".join(map(status_text, studies)))


@app.derived(storage=STORAGE)
def check(call: Call, as_json: Json = False) -> None:
    """Test the GPUs, the network, the storage and MLflow, and say what to fix."""
    found = call()
    if as_json:
        print_json(found)
    for each in () if as_json else found:
        print(f"{'ok' if each['ok'] else 'FAILED':8}{each['check']}")
        print(*(f"{'':8}{each[key]}\n" for key in ("fault", "fix") if each[key]), sep="", end="")
    if failed := sum(not each["ok"] for each in found):
        raise StudyError(f"{failed} of {len(found)} checks failed.")


@app.derived(storage=STORAGE, confirm=None)
def clean(call: Call, yes: Yes = False) -> None:
    """List the stored stages that no study uses, and offer to delete them."""
    freed = call(confirm=partial(_confirm, yes))
    print(f"Freed {_megabytes(freed)}." if freed else "Nothing was deleted.")


@app.derived(storage=STORAGE, confirm=None)
def delete(call: Call, name: str, yes: Yes = False) -> None:
    """List all that is stored for a study, in MLflow too, and offer to delete it."""
    if found := call(confirm=partial(_confirm, yes)):
        left = " What is marked above stays." * any(each["stays"] for each in found)
        print(f"Erased {name}, {_megabytes(found)}.{left}")
    else:
        print("Nothing was deleted.")


def _confirm(yes: bool, found: Listing) -> bool:
    for each in sorted(found, key=lambda each: bool(each.get("stays"))):
        line, stays = f"{each['what']}  ({each['place']})", each.get("stays")
        print(f"{'stays':>11}  {line}  {stays}" if stays else f"{_megabytes([each]):>11}  {line}")
    if yes or sys.stdin.isatty():
        return yes or typer.confirm(f"Delete these {_megabytes(found)}?")
    print(f"--yes deletes these {_megabytes(found)}.")
    return False


def _megabytes(found: Listing) -> str:
    return f"{sum(each['bytes'] for each in found if not each.get('stays')) / 1e6:,.1f} MB"
