"""Gives a process the inputs of a stage as checked, local files, wherever they are stored."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import PurePath
from typing import Any

from poseface.location import Location
from posetune.errors import DamagedStageError, StudyError
from posetune.store.cache import local_copy
from posetune.store.stages import StageRecord, StageStore
from posetune.store.user_files import changed, copy, holds, watch
from posetune.study.stage import ByContent, Stage, resolve

_checked: set[Location] = set()
"""A warm worker checks each local output once, not once a trial."""


class Inputs(ExitStack):
    """The files stay in place until the block ends."""

    def __init__(self, store: StageStore) -> None:
        super().__init__()
        self._store = store
        self.attempts: dict[str, str | None] = {}
        """Of the stages that were read."""
        self._checks: dict[Location, Callable[[], None]] = {}

    def require_unchanged(self) -> None:
        """Of the user's files that are read where they lie. Call it before storing any result."""
        for check in self._checks.values():
            check()

    def resolve(self, arguments: Any) -> Any:
        return resolve(
            arguments, lambda a: self.output(a) if isinstance(a, Stage) else self._given(a)
        )

    def record(self, stage: Stage) -> StageRecord:
        if record := self._store.record(stage.key):
            return record
        raise _lost(stage)

    def output(self, stage: Stage) -> Location:
        record = self.record(stage)
        self.attempts[stage.key] = record.attempt
        folder = self._store.folder(stage.key) / str(record.attempt)
        if not folder.is_local:
            return self._fetch(stage.key, folder, partial(self._check, stage, record))
        if folder not in _checked:
            self._check(stage, record, folder)
            _checked.add(folder)
        return folder

    def hashes(self, stage: Stage, attempt: Location) -> dict[str, str]:
        """Of a new attempt's files. The copy that this fetches serves the stages that follow."""
        return _hashes(attempt if attempt.is_local else self._fetch(stage.key, attempt))

    def _fetch(
        self, key: str, folder: Location, check: Callable[[Location], None] = lambda fetched: None
    ) -> Location:
        return self.enter_context(local_copy(folder, f"{key}-{folder.name}", check))

    def _check(self, stage: Stage, record: StageRecord, folder: Location) -> None:
        if not record.files.items() <= _hashes(folder).items():
            self._store.discard(stage.key)
            raise _lost(stage)

    def _given(self, argument: ByContent) -> Any:
        """A face table, or settings that name files."""
        if isinstance(argument.value, Location):
            return self._user_file(argument.value, argument.content)
        files = {}
        for (key, url), (_, digest) in zip(argument.value, argument.content, strict=True):
            if url != digest:
                place, suffix = Location(url, self._store.storage.endpoint), PurePath(url).suffix
                files[key] = str(self._user_file(place, digest, suffix))
        return argument.value.model_copy(update=files)

    def _user_file(self, place: Location, digest: str, suffix: str = "") -> Location:
        shared = _shared(self._store.storage, digest)
        if place.is_local and (shared.is_local or not (shared / "complete").exists()):
            if place not in self._checks:
                self._checks[place] = watch(place, digest)
            return place

        def check(fetched: Location) -> None:
            if holds(fetched, digest):
                return
            if not place.is_local:
                raise changed(place)
            shared.delete()
            raise DamagedStageError(f"The uploaded copy of {place} is damaged.")

        source = shared / "content" if place.is_local else place
        return self.enter_context(local_copy(source, digest, check, suffix, copy))


def share(files: Iterable[tuple[Location, str]], storage: Location) -> None:
    """Upload those of these files, given with their digests, that only this machine can see."""
    for place, digest in files:
        shared = _shared(storage, digest)
        if place.is_local and not shared.is_local and not (shared / "complete").exists():
            require_unchanged = watch(place, digest)
            copy(place, shared / "content")
            try:
                require_unchanged()
            except StudyError:
                shared.delete()
                raise
            (shared / "complete").write_bytes(b"")


def _lost(stage: Stage) -> DamagedStageError:
    """Of two workers that meet one damaged stage, the second finds it gone."""
    return DamagedStageError(f"The stage '{stage.title}' is damaged or missing in the store.")


def _shared(storage: Location, digest: str) -> Location:
    return storage / "inputs" / digest


def _hashes(folder: Location) -> dict[str, str]:
    return {name: (folder / name).sha256() for name in sorted(folder.sizes())}
