"""MXNet's RecordIO files, as InsightFace fills them.

The format has no checksums. What it allows is checked: each record must have its mark, and end
exactly where the index has the next one start, so that a cut or shifted file is never misread.
"""

import hashlib
import re
import struct
from dataclasses import replace
from itertools import pairwise

from poseface.data.importers.dataset import DataSet, Photo
from poseface.data.importers.files import MOST_PHOTO_BYTES, read_text
from poseface.errors import InputError
from poseface.location import Location

_MAGIC = struct.pack("<I", 0xCED7230A)
_FRAME = struct.Struct("<4sI")
_LENGTH_BITS = 29
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)
_HEADER = struct.Struct("<If16x")
_INDEX_LINE = re.compile(r"\s*([0-9]{1,18})\s+([0-9]{1,18})\s*")
_LARGEST_EXACT_LABEL = 2**24


def read_records(rec: Location, idx: Location) -> DataSet:
    records = _Records(rec, idx)
    keys = sorted(records.spans)
    records.read(records.last)
    if keys[0] and not records.read(key := next(iter(records.spans)))[1]:
        raise InputError(f"{rec} starts with a header, but {idx} gives it the key {key}, not 0.")
    if keys[0] == 0 and not (first := records.read(0))[1]:
        # A record without an image is the header. Keys from its first label on describe people.
        end = records.whole_number(0, first[0])
        keys = [key for key in keys if 0 < key < end]
        if len(keys) != end - 1:
            raise InputError(f"{rec} promises {end - 1} images, but {idx} lists {len(keys)}.")
    if not keys:
        raise InputError(f"{rec} holds no images.")

    def load(photo: Photo) -> tuple[Photo, bytes]:
        label, image = records.read(key := int(photo.source.rpartition("#")[2]))
        return replace(photo, identity=str(records.whole_number(key, label))), image

    photos = [Photo(f"{rec.name}#{key}", identity="") for key in keys]
    return DataSet(photos, load, f"{rec.name}, index sha256 {records.index_hash}", cropped=True)


class _Records:
    def __init__(self, rec: Location, idx: Location) -> None:
        if not rec.is_file():
            raise InputError(f"There is no file {rec}.")
        self._rec, self._file = rec, rec.open()
        text = read_text(idx)
        self.index_hash = hashlib.sha256(text.encode()).hexdigest()[:16]
        starts: dict[int, int] = {}
        for number, line in enumerate(text.splitlines(), start=1):
            if found := _INDEX_LINE.fullmatch(line):
                if starts.setdefault(int(found[1]), int(found[2])) != int(found[2]):
                    raise InputError(f"{idx}, line {number}: key {found[1]} has two offsets.")
            elif line.strip():
                raise InputError(f"{idx}, line {number}: expected a key and an offset.")
        order = sorted(starts, key=starts.__getitem__)
        if not order or starts[order[0]]:
            raise InputError(f"{idx} does not list the first record of {rec}.")
        size = self._file.size()
        edges = [min(starts[key], size) for key in order]
        self.spans = dict(zip(order, pairwise([*edges, size]), strict=True))
        self.last = [key for key in order if starts[key] < size or key == order[0]][-1]
        """The record in which the file ends."""
        if self.last != order[-1]:
            self.read(self.last)
            raise self._damaged(order[order.index(self.last) + 1], "lies past the file's end")

    def read(self, key: int) -> tuple[float, bytes]:
        """The record's first label, and what follows its labels."""
        data = self._joined(key)
        try:
            count, label = _HEADER.unpack_from(data)
            if count:
                label = struct.unpack_from(f"<{count}f", data, _HEADER.size)[0]
        except struct.error:
            raise self._damaged(key, "is too short for its labels") from None
        return label, data[_HEADER.size + 4 * count :]

    def whole_number(self, key: int, label: float) -> int:
        if not (0 <= label <= _LARGEST_EXACT_LABEL and label.is_integer()):
            raise self._damaged(key, f"has the label {label:g}, which is no whole number in range")
        return int(label)

    def _joined(self, key: int) -> bytes:
        """The writer cuts a record wherever its data holds the mark, and leaves that out."""
        start, end = self.spans[key]
        raw = self._file.read_at(min(end - start, MOST_PHOTO_BYTES), start)
        parts: list[bytes] = []
        at = 0
        while True:
            if len(raw) < at + _FRAME.size:
                raise self._damaged(key, "is cut short")
            mark, word = _FRAME.unpack_from(raw, at)
            kind, length = divmod(word, 1 << _LENGTH_BITS)
            if mark != _MAGIC or kind not in ((_MIDDLE, _LAST) if parts else (_WHOLE, _FIRST)):
                raise self._damaged(key, "does not start as a record does")
            parts.append(raw[at + _FRAME.size : at + _FRAME.size + length])
            at += _FRAME.size + length + -length % 4
            if kind in (_WHOLE, _LAST):
                break
        if at != end - start:
            unlisted = "is followed by data that the index does not list"
            raise self._damaged(key, "is cut short" if at > end - start else unlisted)
        return _MAGIC.join(parts)

    def _damaged(self, key: int, how: str) -> InputError:
        return InputError(f"Record {key} of {self._rec}, at byte {self.spans[key][0]}, {how}.")
