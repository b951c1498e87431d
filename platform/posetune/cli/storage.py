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

_ADVICE = {
    "interrupted": "Running the same command again resumes it.",
    "failed": "Once the cause is gone, running the same command again resumes it.",
    "vanished": "Its driver has stopped without a word. Running the same command again resumes it.",
}


@app.command()
def status(
    name: Annotated[
        str | None, typer.Argument(help="A study's name. Default: every study.")
    ] = None,
    storage: Storage = DEFAULT_STORAGE,
    as_json: Json = False,
) -> None:
    """Show studies' progress, from their storage alone."""
    studies = api.status(name, storage=storage)
    if as_json:
        print_json(studies[0] if name else studies)
    else:
        print("\n\n".join("\n  ".join(_status_lines(study)) for study in studies))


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


def _status_lines(study: Mapping[str, Any]) -> list[str]:
    trials, stages, best = study["trials"], study["stages"], study["best"]
    ended = trials["complete"] + trials["pruned"] + trials["failed"]
    training = [stage for stage in stages if stage["epoch"] and not stage["stored"]]
    synthetic = ", synthetic" if study["synthetic"] else ""
    lines = [
        f"{study['name']}: {study['state']}, last heard from at {study['last_heard']}",
        study["error"],
        f"Stages: {sum(stage['stored'] for stage in stages)} of {len(stages)} stored",
        *(f"  {stage['title']}: epoch {stage['epoch']} of {stage['epochs']}" for stage in training),
        "Trials: {ended} of {budget}; {pruned} pruned, {failed} failed".format(
            ended=ended, **trials
        ),
        study["first_failure"] and f"First failure: {study['first_failure']}",
        best
        and f"Best: trial {best['number']}, rank-1 {best['score']:.3f} (optimistic{synthetic})",
        _ADVICE.get(study["state"]),
    ]
    return [line for line in lines if line]


def _megabytes(unused: Sequence[Mapping[str, Any]]) -> str:
    return f"{sum(each['bytes'] for each in unused) / 1e6:,.1f} MB"
