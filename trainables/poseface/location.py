"""Files and folders, on disk or on S3, behind one small interface over `pyarrow.fs`."""

import hashlib
import json
import os
import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
from pyarrow import fs

from poseface.errors import InputError

_S3 = "s3://"


@cache
def _s3() -> fs.FileSystem:
    import s3fs

    # Other processes write to the same folders, so a remembered listing would be wrong.
    return fs.PyFileSystem(fs.FSSpecHandler(s3fs.S3FileSystem(use_listings_cache=False)))


@dataclass(frozen=True, order=True)
class Location:
    """An absolute path or an `s3://` URL. It holds no connection, so it can be sent to workers."""

    url: str

    @classmethod
    def of(cls, where: "str | os.PathLike[str] | Location") -> Self:
        """The location that a user means by a path or URL. S3 is asked at once, to fail early."""
        text = str(where)
        if text.startswith(_S3):
            location = cls(text.rstrip("/"))
            try:
                location.exists()
            except Exception as error:  # botocore's errors are not OSErrors.
                raise InputError(f"{text} cannot be reached: {error}") from None
            return location
        if "://" in text:
            raise InputError(f"{text} is neither a path nor an s3:// URL.")
        return cls(str(Path(text).expanduser().resolve()))

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self.url}/{name}")

    @property
    def is_local(self) -> bool:
        return not self.url.startswith(_S3)

    @property
    def filesystem(self) -> fs.FileSystem:
        return fs.LocalFileSystem() if self.is_local else _s3()

    @property
    def path(self) -> str:
        """The path within `filesystem`."""
        return self.url.removeprefix(_S3)

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def exists(self) -> bool:
        return bool(self.filesystem.get_file_info(self.path).type != fs.FileType.NotFound)

    def is_file(self) -> bool:
        return bool(self.filesystem.get_file_info(self.path).type == fs.FileType.File)

    def children(self, suffix: str = "") -> list[Self]:
        """What this folder holds, by name, without hidden files. An absent folder holds nothing."""
        found = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        names = sorted(info.base_name for info in found)
        return [self / name for name in names if name.endswith(suffix) and name[0] != "."]

    def open(self) -> pa.NativeFile:
        """A seekable reader. Local files are mapped, so that large ones take no private memory."""
        if self.is_local:
            return pa.memory_map(self.path)
        return self.filesystem.open_input_file(self.path)

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return bytes(file.read())

    def read_json(self) -> Any:
        return json.loads(self.read_bytes())

    def sha256(self) -> str:
        return hashlib.sha256(self.read_bytes()).hexdigest()

    def write_bytes(self, data: bytes | pa.Buffer) -> None:
        """Write the file, and any missing folders. Readers see all of it or none."""
        folder = self.path.rpartition("/")[0]
        # An S3 object appears only once it is whole; on disk, that takes a rename.
        draft = f"{folder}/.{uuid.uuid4().hex}" if self.is_local else self.path
        if self.is_local:
            self.filesystem.create_dir(folder)
        with self.filesystem.open_output_stream(draft, compression=None) as file:
            file.write(data)
        if self.is_local:
            self.filesystem.move(draft, self.path)

    def write_json(self, value: object) -> None:
        self.write_bytes(json.dumps(value, indent=1, allow_nan=False).encode() + b"\n")

    def delete(self) -> None:
        """Remove this file or folder, if it is there."""
        with suppress(FileNotFoundError):
            if self.is_file():
                self.filesystem.delete_file(self.path)
            else:
                self.filesystem.delete_dir(self.path)
