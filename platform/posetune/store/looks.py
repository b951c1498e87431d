"""Counts how often test people have been used, by any study of a storage.

Each use is a chance to keep a lucky result, whatever the study that took it is called.
"""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from pydantic import BaseModel

from posetune.store.outputs import stored_results
from posetune.store.records import read_if_whole, write_record
from posetune.store.studies import StudyStore, study_names
from posetune.study.data import Source, is_same_table


class _Look(BaseModel):
    trial: int | None = None
    time: float = 0
    people: list[str] = []
    table: dict[str, Any] = {}
    """The first release recorded neither, and its results say both."""


def note_look(
    records: StudyStore, key: str, winner: int | None, people: Sequence[str], table: Source
) -> None:
    """Count a use of the test people, before it is made. The same test counts once."""
    if not (file := records.folder / "looks" / f"{key}.json").exists():
        look = _Look(trial=winner, time=time.time(), people=[*people], table=asdict(table))
        write_record(file, look)
    records.keep_look_keys()


def count_looks(records: StudyStore, people: Sequence[str], table: Source) -> dict[str, Any]:
    """The most uses of any of these people, up to this study's latest, and who else made any."""
    own = _looks_of(records, people, asdict(table))
    latest, ours = max((look.time for look in own.values()), default=0), set(people)
    tests, others = {key: ours.intersection(look.people) for key, look in own.items()}, set()
    for name in set(study_names(records.storage)) - {records.name}:
        for key, look in _looks_of(StudyStore(records.storage, name)).items():
            applies = look.time <= latest and look.table and is_same_table(look.table, table)
            if applies and key not in own and (shared := ours.intersection(look.people)):
                tests[key] = shared
                others.add(name)
    uses = Counter(person for tested in tests.values() for person in tested)
    return {"looks": max(uses.values(), default=0), "also_used_by": sorted(others)}


def _looks_of(
    records: StudyStore, people: Sequence[str] = (), table: dict[str, Any] | None = None
) -> dict[str, _Look]:
    """Any whose record does not say whom it tested are taken to be of these people."""
    files = {key: records.folder / "looks" / f"{key}.json" for key in records.look_keys()}
    looks = {key: read_if_whole(file, _Look) or _Look() for key, file in files.items()}
    if bare := [look for look in looks.values() if not look.people]:
        if not people and (results := stored_results(records.folder)).get("data"):
            people, table = results.get("test", {}).get("people", []), results["data"][-1]
        for look in bare:
            look.people, look.table = [*people], table or {}
    return looks
