"""A manifest's angles, boxes and landmarks."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from poseface.data.alignment import Box, Points
from poseface.data.importers.manifest.headings import ANGLES, BOX_BY_CORNERS, BOX_BY_SIZE
from poseface.data.importers.manifest.numbers import (
    UNKNOWN,
    read_numbers,
    refuse_doubtful_thousands,
)
from poseface.data.importers.manifest.sheet import Sheet
from poseface.errors import InputError

_COORDINATES = (10, 136)
_BRACKETS = str.maketrans("[]();|", "      ")
_LARGEST_IN_RADIANS = 3.2


def read_angles(sheet: Sheet, unit: str | None) -> list[list[float | None]]:
    """Yaw, pitch and roll, in degrees."""
    if unit not in (None, "degrees", "radians"):
        raise InputError(f"--angles must be degrees or radians, not {unit}.")
    angles = np.stack([read_numbers(sheet, name) for name in ANGLES])
    # A small pitch or roll is usual. So they are judged only where no face is turned.
    judged = np.nan_to_num(angles[0] if np.nan_to_num(angles[0]).any() else angles)
    if (
        unit is None
        and (largest := np.abs(judged).max()) <= _LARGEST_IN_RADIANS
        and (judged % 1).any()
    ):
        raise InputError(
            f"The angles in {sheet.file} look like radians: none is beyond ±{largest:g}. "
            "Give --angles radians, or --angles degrees if they really are that small."
        )
    degrees = np.degrees(angles) if unit == "radians" else angles
    for column, row in np.argwhere(np.abs(degrees.round(2)) > 180)[:1]:
        raise sheet.error(
            row, f"{ANGLES[column]} must lie between -180 and 180, not {degrees[column, row]:g}"
        )
    return [
        [None if math.isnan(v) else v for v in each] for each in degrees.clip(-180, 180).tolist()
    ]


def read_boxes(sheet: Sheet) -> Iterator[Box | None]:
    forms = [form for form in (BOX_BY_SIZE, BOX_BY_CORNERS) if set(form) <= sheet.columns.keys()]
    if not forms:
        if any(name.startswith("box_") for name in sheet.columns):
            whole = ", or ".join(" ".join(form) for form in (BOX_BY_SIZE, BOX_BY_CORNERS))
            raise InputError(f"{sheet.file} has part of a box. It needs the columns {whole}.")
        yield from [None] * len(sheet.numbers)
        return
    refuse_doubtful_thousands(sheet, forms[0])
    boxes = np.stack([read_numbers(sheet, name) for name in forms[0]], axis=1)
    if forms[0] == BOX_BY_CORNERS:
        boxes[:, 2:] -= boxes[:, :2]
    for row, (left, top, width, height) in enumerate(boxes.tolist()):
        if (
            not (unknown := sum(map(math.isnan, (left, top, width, height))))
            and min(width, height) > 1
        ):
            yield Box(left + width / 2, top + height / 2, width, height)
        elif unknown == 4:
            yield None
        else:
            raise sheet.error(row, "a box must be four numbers in pixels, and over a pixel wide")


def read_landmarks(sheet: Sheet) -> Iterator[Points | None]:
    for row, cell in enumerate(sheet.columns.get("landmarks", [""] * len(sheet.numbers))):
        if isinstance(cell, str) and cell.lower() in UNKNOWN:
            yield None
        elif (points := _points(cell)) is None:
            raise sheet.error(row, "landmarks must be 5 or 68 points, as x y x y …")
        elif np.ptp(points, axis=0).max() <= 1:
            raise sheet.error(row, "landmarks must be in pixels, not in fractions of the photo")
        else:
            yield points


def _points(cell: Any) -> Points | None:
    """A comma may part two numbers or mark decimals. Only one reading gives the right count."""
    readings: list[Any]
    if isinstance(cell, str):
        text = cell.translate(_BRACKETS)
        readings = [re.findall(r"[^\s,]+", text), text.replace(",", ".").split()]
    else:
        readings = [np.stack(cell) if cell.dtype == object and len(cell) else cell]
    for reading in readings:
        with suppress(ValueError, TypeError):
            values = np.asarray(reading, np.float32)
            if values.size in _COORDINATES and len(values) != 2 and np.isfinite(values).all():
                return values.reshape(-1, 2)
    return None
