"""The commands on a storage."""

import sys
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer

from posetune.api import storage as api
from posetune.api.places import DEFAULT_STORAGE
from posetune.cli.output import Json, print_json
from posetune.cli.studies import Storage

app = typer.Typer()


@app.command()
def status(
    name: Annotated[
        str | None, typer.Argument(help="A study's name. Default: every study.")
    ] = None,
    storage: Storage = DEFAULT_STORAGE,
    as_json: Json = False,
) -> None:
    """Show how far studies are, what happened to them, and how to go on."""
    studies = api.status(name, storage=storage)
    if as_json:
        print_json(studies[0] if name else studies)
    else:
        from posetune.report.status import status_text

        print("\n\n".join(map(status_text, studies)))


@app.command()
def clean(
    storage: Storage = DEFAULT_STORAGE,
    yes: Annotated[bool, typer.Option("--yes", help="Delete without asking.")] = False,
) -> None:
    """Show the stages that no study uses, then free them."""

    def confirm(unused: Sequence[Mapping[str, Any]]) -> bool:
        for each in unused:
            print(f"{_megabytes([each]):>11}  {each['what']}  ({each['place']})")
        if yes or sys.stdin.isatty():
            return yes or typer.confirm(f"Delete these {_megabytes(unused)}?")
        print(f"--yes deletes these {_megabytes(unused)}.")
        return False

    freed = api.clean(storage=storage, confirm=confirm)
    print(f"Freed {_megabytes(freed)}." if freed else "Nothing was deleted.")


def _megabytes(unused: Sequence[Mapping[str, Any]]) -> str:
    return f"{sum(each['bytes'] for each in unused) / 1e6:,.1f} MB"
