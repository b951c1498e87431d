"""Which column of a manifest is which."""

import difflib
import re
from collections.abc import Sequence

from poseface.errors import InputError

ANGLES = ("yaw_deg", "pitch_deg", "roll_deg")
BOX_BY_SIZE = ("box_x", "box_y", "box_width", "box_height")
BOX_BY_CORNERS = ("box_left", "box_top", "box_right", "box_bottom")
_OTHER_NAMES = {
    "path": ("file", "filename", "filepath", "image", "imagepath"),
    "identity": ("person", "personid", "subject", "subjectid"),
    **{name: tuple(name[:-4] + unit for unit in ("", "degree", "degrees")) for name in ANGLES},
    "capture": (),
    "expression": (),
    "light": ("illumination",),
    "split": (),
    "role": (),
    "landmarks": (),
    **dict.fromkeys(BOX_BY_SIZE + BOX_BY_CORNERS, ()),
}
_BARE_BOXES = {
    ("x", "y", "width", "height"): BOX_BY_SIZE,
    ("x", "y", "w", "h"): BOX_BY_SIZE,
    ("boxx", "boxy", "boxw", "boxh"): BOX_BY_SIZE,
    ("left", "top", "width", "height"): BOX_BY_SIZE,
    ("left", "top", "right", "bottom"): BOX_BY_CORNERS,
    ("xmin", "ymin", "xmax", "ymax"): BOX_BY_CORNERS,
    ("x1", "y1", "x2", "y2"): BOX_BY_CORNERS,
}
"""Names that mean a box only when all four are there. Alone, `width` may be the photo's."""
_STEMS: dict[str, tuple[str, ...]] = {
    "yaw": ("yaw_deg",),
    "pitch": ("pitch_deg",),
    "landmark": ("landmarks",),
    "split": ("split",),
    "box": BOX_BY_SIZE + BOX_BY_CORNERS,
}


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def is_header(cells: Sequence[str]) -> bool:
    names = set(map(_plain, cells))
    return all(names & {name, *_OTHER_NAMES[name]} for name in ("path", "identity"))


def find_columns(headings: Sequence[str], where: str) -> dict[str, int]:
    """The place of each column that posetune reads. Others are ignored, unless they look meant."""
    names = list(map(_plain, headings))
    places: dict[str, int] = {}
    for column, others in _OTHER_NAMES.items():
        exact = [place for place, name in enumerate(names) if name == _plain(column)]
        found = exact or [place for place, name in enumerate(names) if name in others]
        if len(found) > 1:
            rivals = " and ".join(repr(headings[place]) for place in found)
            raise InputError(f"{where}: {rivals} could each be the {column}. Rename one.")
        if found:
            places[column] = found[0]
    for bare, box in _BARE_BOXES.items():
        if set(bare) <= set(names) and "x3" not in names and not set(box) <= places.keys():
            places |= dict(zip(box, map(names.index, bare), strict=True))
    for place, name in enumerate(names):
        if place not in places.values() and (meant := _meant(name, places)):
            raise InputError(
                f"{where}: does the column {headings[place]!r} mean {meant}? Name it so, or else "
                "remove it."
            )
    return places


def _meant(name: str, found: dict[str, int]) -> str | None:
    """A label that would be lost in silence, if this heading were ignored."""
    for stem, columns in _STEMS.items():
        if stem in name and not any(column in found for column in columns):
            return ", ".join(columns[:4])
    absent = {
        spelling: column
        for column in ("yaw_deg", "pitch_deg", "capture", "split")
        for spelling in (_plain(column), *_OTHER_NAMES[column])
        if column not in found
    }
    near = difflib.get_close_matches(name, absent, n=1, cutoff=0.8)
    return absent[near[0]] if near else None
