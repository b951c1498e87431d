"""A place whose writes are seen as they happen."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pyarrow as pa

from poseface.location import Location


@dataclass(frozen=True)
class Watched(Location):
    """The places under it share its sets of URLs."""

    before_writing: Callable[[], None] = field(default=lambda: None, compare=False)
    written: set[str] = field(default_factory=set, compare=False)
    deleted: set[str] = field(default_factory=set, compare=False)

    def write_bytes(self, data: bytes | pa.Buffer, *, exclusive: bool = False) -> None:
        self.before_writing()
        super().write_bytes(data, exclusive=exclusive)
        self.written.add(self.url)
        self.deleted.discard(self.url)

    def delete(self) -> None:
        super().delete()
        self.deleted.add(self.url)
