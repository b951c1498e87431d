"""Files and folders, on disk or on S3, behind one small interface over `pyarrow.fs`."""

import glob
import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from posixpath import normpath
from typing import Any, Self

import pyarrow as pa
from pyarrow import fs

from poseface.errors import InputError

_S3 = "s3://"
_S3_ATTEMPTS = 10
"""With botocore's back-off, this rides out about a minute without S3."""


def _endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


@cache
def _s3(endpoint: str | None, attempts: int = _S3_ATTEMPTS) -> Any:
    import s3fs

    return s3fs.S3FileSystem(
        endpoint_url=endpoint,
        config_kwargs={"retries": {"mode": "standard", "total_max_attempts": attempts}},
        # Other processes write to the same folders, so a remembered listing would be wrong.
        use_listings_cache=False,
        # By default, reading a table's labels would fetch the 50 MB of images that follow them.
        default_block_size=2**20,
        # Larger reads would otherwise go in parallel blocks, of which a broken one is not retried.
        max_concurrency=1,
    )


@dataclass(frozen=True, order=True)
class Location:
    """An absolute path or an `s3://` URL. It can be sent to workers, and holds no credential.

    Whatever goes wrong with the disk or with S3 is an `OSError` that names the place.
    """

    url: str
    endpoint: str | None = field(default=None, compare=False)
    """A custom S3 endpoint. It travels with the URL, so that no worker falls back to AWS."""

    @classmethod
    def of(cls, where: "str | os.PathLike[str] | Location") -> "Location":
        """The location that a user means by a path or URL. S3 is asked at once, to fail early."""
        if isinstance(where, Location):
            return where
        text = os.fspath(where)
        if re.search(r"[\ud800-\udfff]", text):
            raise InputError(f"The name {text!a} is not UTF-8 text. Rename it.")
        if "://" not in text:
            path = Path(text).expanduser()
            # A link to a file keeps its own name, which says its format, as in a model cache.
            return cls(str(path.parent.resolve() / path.name if path.is_file() else path.resolve()))
        if re.match(r"\w+://[^/]*(:.*)?@", text):
            raise InputError(
                "A URL must not hold credentials. Set AWS_ACCESS_KEY_ID and its secret."
            )
        if not text.startswith(_S3):
            raise InputError(f"{text} is neither a path nor an s3:// URL.")
        location = cls(text.rstrip("/"), _endpoint())
        try:
            with suppress(FileNotFoundError):
                _s3(location.endpoint, attempts=2).info(location.path)
        except Exception as error:
            raise InputError(f"{text} cannot be reached: {error}") from None
        return location

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> Self:
        return replace(self, url=f"{self.url}/{name}")

    @property
    def is_in_a_job(self) -> bool:
        """Whether it is in the copy of a working folder that a cluster's job runs from."""
        return "/runtime_resources/working_dir_files/" in self.url

    @property
    def is_local(self) -> bool:
        return not self.url.startswith(_S3)

    @property
    def filesystem(self) -> fs.FileSystem:
        if self.is_local:
            return fs.LocalFileSystem()
        return fs.PyFileSystem(fs.FSSpecHandler(_s3(self.endpoint)))

    @property
    def path(self) -> str:
        """The path within `filesystem`."""
        return self.url.removeprefix(_S3)

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return replace(self, url=self.url.rpartition("/")[0])

    def resolve(self, path: str) -> Self:
        """What a file in this folder means by a path or URL."""
        if path.startswith(_S3):
            return replace(self, url=path, endpoint=_endpoint())
        if path.startswith("/"):
            return replace(self, url=path)
        return replace(self, url=self.url.removesuffix(self.path) + normpath(f"{self.path}/{path}"))

    def exists(self) -> bool:
        return bool(self._info(self.path).type != fs.FileType.NotFound)

    def is_file(self) -> bool:
        return bool(self._info(self.path).type == fs.FileType.File)

    def children(self, suffix: str = "") -> list[Self]:
        """What this folder holds, by name, without hidden files. An absent folder holds nothing."""
        names = []
        if self.is_local:  # pyarrow passes over a dangling link, and fails on a Latin-1 name.
            with suppress(FileNotFoundError), self._failing_as_os_error():
                names = [child.name for child in Path(self.path).iterdir()]
        else:
            found = self._info(fs.FileSelector(self.path, allow_not_found=True))
            names = [info.base_name for info in found]
        return [self / name for name in sorted(names) if name.endswith(suffix) and name[0] != "."]

    def sizes(self) -> dict[str, int]:
        """The bytes of every file under this folder, by its path from here."""
        found = self._info(fs.FileSelector(self.path, allow_not_found=True, recursive=True))
        with self._failing_as_os_error():
            return {i.path.removeprefix(f"{self.path}/"): i.size for i in found if i.is_file}

    def open(self) -> pa.NativeFile:
        """A seekable reader. Local files are mapped, so that large ones take no private memory."""
        with self._failing_as_os_error():
            if self.is_local:
                return pa.memory_map(self.path)
            # pyarrow's own way reports an outage or a refusal as a file that is not there.
            return pa.PythonFile(_s3(self.endpoint).open(self.path), "r")

    def read_bytes(self) -> bytes:
        with self._failing_as_os_error():
            if self.is_local:
                return Path(self.path).read_bytes()
            return bytes(_s3(self.endpoint).cat_file(self.path))

    def size(self) -> int | None:
        """In bytes. `None` if this is no file."""
        size: int | None = self._info(self.path).size
        return size

    def read_json(self) -> Any:
        return json.loads(self.read_bytes())

    def sha256(self) -> str:
        with self.open() as file:
            return hashlib.sha256(file.read_buffer()).hexdigest()

    def write_bytes(self, data: bytes | pa.Buffer, *, exclusive: bool = False) -> None:
        """Write the file, and any missing folders. Readers see all of it or none.

        Of several `exclusive` writers, all but the first get `FileExistsError`.
        """
        with self._failing_as_os_error():
            if not self.is_local:
                # A stream that failed half way would still commit what it had; this does not.
                mode = "create" if exclusive else "overwrite"
                try:
                    _s3(self.endpoint).pipe_file(self.path, bytes(data), mode=mode)
                except OSError as error:
                    if exclusive and self.exists():
                        raise FileExistsError("File exists") from error
                    raise
                return
            file = Path(self.path)
            file.parent.mkdir(parents=True, exist_ok=True)
            draft = file.with_name(f".{uuid.uuid4().hex}")
            try:
                draft.write_bytes(data)
                (os.link if exclusive else os.replace)(draft, file)
            finally:
                draft.unlink(missing_ok=True)

    def write_json(self, value: object, *, exclusive: bool = False) -> None:
        text = json.dumps(value, indent=1, allow_nan=False)
        self.write_bytes(f"{text}\n".encode(), exclusive=exclusive)

    def copy_to(self, other: "Location") -> None:
        """Copy this file, or this folder and all in it."""
        if self.is_file():
            other.write_bytes(self.read_bytes())
            return
        for name in self.sizes():
            (other / name).write_bytes((self / name).read_bytes())

    def delete(self) -> None:
        """Remove this file or folder, if it is there."""
        with suppress(FileNotFoundError), self._failing_as_os_error():
            if not self.is_file():
                # s3fs takes the path for a pattern, so run[1] would delete run1.
                self.filesystem.delete_dir(self.path if self.is_local else glob.escape(self.path))
            elif self.is_local:
                Path(self.path).unlink()
            else:
                _s3(self.endpoint).rm_file(self.path)

    def _info(self, what: str | fs.FileSelector) -> Any:
        with self._failing_as_os_error():
            # On S3, a folder that appears while it is being listed is taken for a file, once.
            with suppress(NotADirectoryError):
                return self.filesystem.get_file_info(what)
            return self.filesystem.get_file_info(what)

    @contextmanager
    def _failing_as_os_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise type(error)(f"{self}: {error.strerror or error}") from error
        except MemoryError:
            raise
        except Exception as error:  # botocore's errors are not OSErrors.
            raise OSError(f"{self}: {error}") from error
