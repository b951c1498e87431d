"""Writes a data set's faces to a table, in parallel, and on from where an earlier try stopped."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from poseface.data.importers.cropping import Cropper
from poseface.data.importers.dataset import DataSet, Photo, UnreadableError
from poseface.data.pair_lists import PAIRS_FILE, encode_pairs
from poseface.data.threads import CORES, in_threads
from poseface.data.writing import ROWS_PER_FILE, Row, TableWriter, left_out_file, to_row
from poseface.errors import InputError
from poseface.location import Location

_THREADS_ON_S3 = 32


def import_table(
    cropper: Cropper,
    source: Location,
    writer: TableWriter,
    on_progress: Callable[[int], None] = lambda photos_done: None,
) -> list[str]:
    """Gives the files that were left out, each with the reason."""
    dataset = cropper.dataset
    paired = {name for pair in dataset.pairs for name in (pair.first, pair.second)}
    convert = partial(_convert, cropper, paired)
    read_again = partial(_read_again, dataset, paired)
    threads = CORES if source.is_local else _THREADS_ON_S3
    detector, estimator = cropper.detector, cropper.estimator
    recipe: list[Any] = [source, dataset.name, cropper.options]
    recipe += [detector and detector.sha256, estimator and estimator.name]
    unreadable: list[str] = []
    for start in range(0, len(dataset.photos), ROWS_PER_FILE):
        photos = dataset.photos[start : start + ROWS_PER_FILE]
        note = writer.earlier_note()
        if note and note["stamp"] == _stamp(recipe, in_threads(read_again, photos, threads)):
            writer.keep()
        else:
            rows: list[Row] = []
            hashes, note = [], {"unreadable": []}
            for done, (read, result) in enumerate(in_threads(convert, photos, threads), start + 1):
                hashes.append(read)
                if isinstance(result, str):
                    note["unreadable"].append(result)
                else:
                    rows.append(result)
                on_progress(done)
            if not rows and not start:
                raise InputError(
                    f"None of the first {len(photos)} photos can be read. {note['unreadable'][0]}."
                )
            writer.add(rows, note | {"stamp": _stamp(recipe, hashes)})
        unreadable += note["unreadable"]
        on_progress(start + len(photos))

    left_out = [*unreadable, *dataset.left_out]
    extras = {PAIRS_FILE: encode_pairs(dataset.pairs)} if dataset.pairs else {}
    writer.finish(extras | left_out_file(left_out))
    return left_out


def _convert(cropper: Cropper, paired: set[str], photo: Photo) -> tuple[bytes, Row | str]:
    """The hash of what was read, and the photo's row or why it has none."""
    loaded = photo, b""
    try:
        loaded = cropper.dataset.load(photo)
        # The row must come from the very bytes that are hashed.
        cropper = replace(cropper, dataset=replace(cropper.dataset, load=lambda _: loaded))
        return _hash(*loaded, paired), to_row(cropper.face(photo))
    except UnreadableError as error:
        if needs := _what_needs(photo, paired):
            raise InputError(
                f"{needs} needs {photo.source}, but {error}. Once that is mended, the same "
                "command goes on from here."
            ) from None
        return _hash(*loaded, paired), f"{photo.source}: {error}"


def _what_needs(photo: Photo, paired: set[str]) -> str | None:
    """A protocol that would become easier without this photo."""
    if photo.source in paired:
        return "A pair list"
    if photo.split in ("validation", "test"):
        return f"The {photo.split} split"
    return f"The {photo.role} set" if photo.role else None


def _read_again(dataset: DataSet, paired: set[str], photo: Photo) -> bytes:
    """Neither a file's size nor its time shows every change, so only its bytes are trusted."""
    try:
        return _hash(*dataset.load(photo), paired)
    except UnreadableError:
        return _hash(photo, b"", paired)


def _hash(photo: Photo, file: bytes, paired: set[str]) -> bytes:
    digest = hashlib.sha256(file)
    labels = (getattr(photo, name) for name in Photo.__dataclass_fields__)
    for value in (*labels, photo.source in paired):
        digest.update(value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode())
    return digest.digest()


def _stamp(recipe: list[Any], hashes: Iterable[bytes]) -> str:
    """A hash of all that decides these photos' rows."""
    return hashlib.sha256(repr(recipe).encode() + b"".join(hashes)).hexdigest()
