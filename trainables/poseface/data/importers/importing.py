"""Writes a data set's faces to a table, in parallel, and on from where an earlier try stopped."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from poseface.data.importers.cropping import Cropper
from poseface.data.importers.dataset import Photo, UnreadableError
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
    """Gives the photos that were left out, each with the reason."""
    dataset = cropper.dataset
    paired = {name for pair in dataset.pairs for name in (pair.first, pair.second)}
    convert = partial(_convert, cropper, paired)
    threads = CORES if source.is_local else _THREADS_ON_S3
    detector, estimator = cropper.detector, cropper.estimator
    recipe: list[Any] = [source, dataset.name, cropper.options]
    recipe += [detector and detector.sha256, estimator and estimator.name]
    unreadable: list[str] = []
    for start in range(0, len(dataset.photos), ROWS_PER_FILE):
        photos = dataset.photos[start : start + ROWS_PER_FILE]
        stamp = _stamp(recipe, photos)
        if (note := writer.earlier_note()) and note["stamp"] == stamp:
            writer.keep()
        else:
            rows: list[Row] = []
            note = {"stamp": stamp, "unreadable": []}
            for done, result in enumerate(in_threads(convert, photos, threads), start=start + 1):
                if isinstance(result, str):
                    note["unreadable"].append(result)
                else:
                    rows.append(result)
                on_progress(done)
            if not rows and not start:
                raise InputError(
                    f"None of the first {len(photos)} photos can be read. {note['unreadable'][0]}."
                )
            writer.add(rows, note)
        unreadable += note["unreadable"]
        on_progress(start + len(photos))

    left_out = [*dataset.left_out, *unreadable]
    extras = {PAIRS_FILE: encode_pairs(dataset.pairs)} if dataset.pairs else {}
    writer.finish(extras | left_out_file(left_out))
    return left_out


def _convert(cropper: Cropper, paired: set[str], photo: Photo) -> Row | str:
    """The photo's row, or why it has none."""
    try:
        return to_row(cropper.face(photo))
    except UnreadableError as error:
        if photo.source in paired or photo.split in ("validation", "test"):
            needs = "A pair list" if photo.source in paired else f"The {photo.split} split"
            raise InputError(
                f"{needs} needs {photo.source}, but {error}. Once that is mended, the same "
                "command goes on from here."
            ) from None
        return f"{photo.source}: {error}"


def _stamp(recipe: list[Any], photos: Sequence[Photo]) -> str:
    """A hash of all that decides these photos' rows, short of reading their files."""
    digest = hashlib.sha256(repr(recipe).encode())
    for photo in photos:
        for name in Photo.__dataclass_fields__:
            value = getattr(photo, name)
            digest.update(value.tobytes() if hasattr(value, "tobytes") else repr(value).encode())
    return digest.hexdigest()
