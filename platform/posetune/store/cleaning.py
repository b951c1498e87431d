"""Finds and frees what no study in a storage uses."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from poseface.errors import InputError
from poseface.location import Location
from posetune.store.activity import read_activity
from posetune.store.stages import StageStore
from posetune.store.status import study_names

# Only what posetune named is ever deleted, whatever else the folder holds.
_STAGE_KEY = re.compile(r"[a-z-]+-[0-9a-f]{24}")
_DIGEST = re.compile(r"[0-9a-f]{64}")


@dataclass(frozen=True)
class Unused:
    place: Location
    what: str
    bytes: int


def find_unused(storage: Location) -> list[Unused]:
    if not (storage / "stages").exists():
        raise InputError(f"There are no stages in {storage}. Give the --storage that `run` had.")
    found = [Unused(place, what, sum(place.sizes().values())) for place, what in _unused(storage)]
    return [unused for unused in found if unused.bytes]


def free(storage: Location, shown: list[Unused]) -> list[Unused]:
    """Delete what was shown, unless a study has come to use it since."""
    still = {place for place, _ in _unused(storage)}
    freed = [unused for unused in shown if unused.place in still]
    for unused in freed:
        # What makes it visible goes first, so that nobody starts to read it half deleted.
        for marker in ("stage.json", "complete"):
            (unused.place / marker).delete()
        unused.place.delete()
    return freed


def _unused(storage: Location) -> Iterator[tuple[Location, str]]:
    # Listed before the studies are read: a study notes a stage before it writes any of it.
    stages, inputs = (storage / "stages").children(), (storage / "inputs").children()
    activities = [read_activity(storage / "studies" / name) for name in study_names(storage)]
    used = {key for activity in activities for key in (*activity.stages, *activity.inputs)}
    busy = {
        key for a in activities if a.state == "running" and not a.has_vanished for key in a.stages
    }
    for folder in inputs:
        if _DIGEST.fullmatch(folder.name) and folder.name not in used:
            yield folder, "an uploaded table or recogniser"
    for folder in filter(lambda folder: _STAGE_KEY.fullmatch(folder.name), stages):
        record = StageStore(storage).latest(folder.name)
        title = record.title if record else "an unfinished stage"
        if folder.name not in used:
            yield folder, title
        elif folder.name not in busy:
            for attempt in folder.children():
                if not attempt.is_file() and attempt.name != (record and record.attempt):
                    yield attempt, f"an abandoned attempt at {title}"
