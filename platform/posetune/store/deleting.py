"""Finds and erases all that a storage and this machine hold of one study."""

import re
from dataclasses import dataclass
from functools import partial

from poseface.errors import InputError
from posetune.store.activity import Activity, is_running
from posetune.store.cache import copies_of, drop
from posetune.store.cleaning import Found, remove, stored, users_of
from posetune.store.lease import LEASES, taken
from posetune.store.records import read_if_whole
from posetune.store.studies import IDENTITY_FILES, StudyStore


@dataclass(frozen=True)
class Holdings:
    """In the order in which they go. The study's folder is last, as it says what the rest are."""

    records: StudyStore

    def refuse_unfit(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*", self.records.name):
            raise InputError(f"{self.records.name!r} is no study's name. Give it without a folder.")
        if is_running(self.records.folder):
            raise taken(self.records.folder)

    def find(self) -> list[Found]:
        storage, folder = self.records.storage, self.records.folder
        places = stored(storage)
        users = users_of(storage, but=self.records.name)
        activity = read_if_whole(folder / "activity.json", Activity) or Activity(remade=True)
        own = {*activity.stages, *activity.inputs}
        # Without its whole record, anything that no study claims may have come from it.
        own |= {place.name for place in places if activity.remade and place.name not in users}
        found = [
            Found.at(copy, "this machine's cached copy", partial(drop, copy))
            for copy in copies_of(own - users.keys())
        ]
        for place, what in places.items():
            if place.name in own:
                others = ", ".join(users.get(place.name, ()))
                stays = f"It is also used by {others}." if others else None
                found.append(Found.at(place, what, partial(remove, place), stays))
        if folder.exists():
            found.append(Found.at(folder, "the study's records and results", self._empty))
        return found

    def _empty(self) -> None:
        last = ("activity.json", *IDENTITY_FILES)
        for child in sorted(self.records.folder.children(), key=lambda child: child.name in last):
            if child.name != LEASES:
                child.delete()
