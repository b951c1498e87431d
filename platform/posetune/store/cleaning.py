"""Finds and frees what no study in a storage uses."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

from poseface.errors import InputError
from poseface.location import Location
from posetune.store.activity import Activity, may_be_writing, read_activity
from posetune.store.records import read_if_whole
from posetune.store.stages import StageStore
from posetune.store.studies import study_names

# Only what posetune named is ever deleted, whatever else the folder holds.
_STAGE_KEY = re.compile(r"[a-z-]+-[0-9a-f]{24}")
_DIGEST = re.compile(r"[0-9a-f]{64}")


@dataclass(frozen=True)
class Found:
    place: str
    what: str
    bytes: int = 0
    erase: Callable[[], None] = lambda: None
    stays: str | None = None
    """Why it is not erased."""

    @classmethod
    def at(
        cls, place: Location, what: str, erase: Callable[[], None], stays: str | None = None
    ) -> Self:
        return cls(str(place), what, sum(place.sizes().values()), erase, stays)


def find_unused(storage: Location) -> list[Found]:
    if not (storage / "stages").exists():
        raise InputError(f"There are no stages in {storage}. Give the --storage that `run` had.")
    found = [Found.at(place, what, partial(remove, place)) for place, what in _unused(storage)]
    return [unused for unused in found if unused.bytes]


def free(storage: Location, shown: list[Found]) -> list[Found]:
    """Delete what was shown, unless a study has come to use it since."""
    still = {str(place) for place, _ in _unused(storage)}
    for unused in (freed := [unused for unused in shown if unused.place in still]):
        unused.erase()
    return freed


def remove(place: Location) -> None:
    # What makes it visible goes first, so that nobody starts to read it half deleted.
    for marker in ("stage.json", "complete"):
        (place / marker).delete()
    place.delete()


def stored(storage: Location) -> dict[Location, str]:
    """The uploaded inputs and the stages, with what each is.

    Call it before `users_of`: a study notes a stage before it writes any of it.
    """
    inputs = (each for each in (storage / "inputs").children() if _DIGEST.fullmatch(each.name))
    found = dict.fromkeys(inputs, "an uploaded table or recogniser")
    for folder in (storage / "stages").children():
        if _STAGE_KEY.fullmatch(folder.name):
            record = StageStore(storage).latest(folder.name)
            found[folder] = record.title if record else "an unfinished stage"
    return found


def users_of(storage: Location, but: str | None = None) -> dict[str, list[str]]:
    """The studies that use each stage and input, by its key or digest."""
    users = defaultdict(list)
    for name in filter(lambda name: name != but, study_names(storage)):
        activity = read_if_whole(file := storage / "studies" / name / "activity.json", Activity)
        if not activity or activity.partial:
            raise InputError(
                f"{file} is missing, damaged or not yet whole again, so nothing says which stages "
                f"{name} uses. Run that study to its end, or run `posetune delete {name}`."
            )
        for key in (*activity.stages, *activity.inputs):
            users[key].append(name)
    return dict(users)


def _unused(storage: Location) -> Iterator[tuple[Location, str]]:
    places, users = stored(storage), users_of(storage)
    busy = {name for name in study_names(storage) if may_be_writing(storage / "studies" / name)}
    finished = {
        name
        for name in study_names(storage)
        if read_activity(storage / "studies" / name).state == "finished"
    }
    for folder, title in places.items():
        if folder.name not in users:
            yield folder, title
        elif _STAGE_KEY.fullmatch(folder.name) and busy.isdisjoint(users[folder.name]):
            attempts = [child for child in folder.children() if not child.is_file()]
            record = StageStore(storage).record(folder.name)
            for attempt in attempts:
                if attempt.name != (record and record.attempt):
                    yield attempt, f"an abandoned attempt at {title}"
            if finished.issuperset(users[folder.name]):
                for checkpoint in folder.children(".pt"):
                    yield checkpoint, f"the checkpoint of a pruned {title}"
