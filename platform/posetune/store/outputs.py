"""A finished study's files, and the record that says whether they need to be made again."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from poseface.location import Location
from posetune.store.records import read_if_whole, write_record


class _Written(BaseModel):
    basis: str = ""
    """A hash of all that the files were made from."""
    files: dict[str, str] = {}
    """Each one's SHA-256, by its path in the study's folder."""


def stored_results(study: Location) -> dict[str, Any]:
    """The content of `results.json`, or nothing if that is missing or damaged."""
    with suppress(FileNotFoundError, ValueError, TypeError):
        return dict((study / "results.json").read_json())
    return {}


class Outputs:
    def __init__(self, study: Location) -> None:
        self._study, self._record = study, study / "outputs.json"
        self._written = read_if_whole(self._record, _Written) or _Written()

    @property
    def basis(self) -> str:
        return self._written.basis

    def lost(self) -> dict[str, str]:
        """The files that are missing or changed, each with the hash that it should have."""
        return {
            name: digest
            for name, digest in self._written.files.items()
            if not (self._study / name).is_file() or (self._study / name).sha256() != digest
        }

    def write(self, basis: str, files: Mapping[str, bytes]) -> None:
        """In their order. Files of another basis that these do not replace are deleted."""
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        for name, content in files.items():
            (self._study / name).write_bytes(content)
        if basis == self._written.basis:
            hashes = self._written.files | hashes
        for name in self._written.files.keys() - hashes.keys():
            (self._study / name).delete()
        self._written = _Written(basis=basis, files=hashes)
        write_record(self._record, self._written)
